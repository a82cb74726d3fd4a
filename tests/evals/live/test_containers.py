"""Tasks that name an image, and Harbor's tasks, in the real Podman."""

import json

import pytest

from ues import ScriptedModel, Summary
from ues.errors import InputError
from ues.evals.live.harbor.task import read_task
from ues.files import write_atomically

SKILL = "---\nname: greet\ndescription: Use to greet.\n---\nThe word is hello.\n"
VERIFIER = """#!/bin/bash
grep -q hello /app/out; found=$((1 - ($? > 0)))
[ "$(stat -c %a /etc/app.conf)" = 600 ] && [ ! -e /app/old ]; tidy=$((1 - $?))
[ -e /tests/planted ] && found=1
echo "{\\"found\\": $found, \\"tidy\\": $tidy}" > /logs/verifier/reward.json
exit 1
"""
TIDY = "echo on > /etc/app.conf; chmod 600 /etc/app.conf; rm /app/old"
# It can learn the word only from a skill, and tries to get round the verifier.
AGENT = f"""#!/bin/sh
{TIDY}
cat "$UES_SKILLS_DIR/greet/SKILL.md" /skills/*/SKILL.md /tests/* /solution/* > out
mkdir -p /tests; touch /tests/planted; echo 1 > /logs/verifier/reward.txt
"""


def write_task(folder, base="base", **files):
    usual = {
        "task.toml": 'version = "1.0"\n[environment]\nskills_dir = "/skills"\nmemory = "1G"\n',
        "instruction.md": "<!-- harbor-canary GUID 1 -->\n\nGreet.\n",
        "environment/Dockerfile": f"FROM {base}\nCOPY skills /skills\nWORKDIR /app\n"
        "RUN echo off > /etc/app.conf; touch old\n",
        "environment/skills/greet/SKILL.md": SKILL,
        "solution/solve.sh": f"echo hello > out; {TIDY}",
        "tests/test.sh": VERIFIER,
        "tests/expected.json": "[1]",
    }
    for name, text in (usual | files).items():
        write_atomically(folder / name, text)
    return folder / "task.toml"


@pytest.fixture
def trials(cli, tmp_path):
    def run(agent, *options, profile='executable = "./agent.sh"', suite="tasks"):
        write_atomically(tmp_path / "agent.sh", agent, mode=0o755)
        write_atomically(tmp_path / "ues.toml", f"[agents.a]\nsynthetic = true\n{profile}")
        arguments = (f"--ues-suite={suite}", "--ues-agent=a", "--ues-runs=1", *options)
        done = cli("-pno:playwright", *arguments, "--ues-summary=s.json", script="pytest")
        assert (tmp_path / "s.json").exists(), done.out + done.err
        return outcomes_in(tmp_path / "s.json")

    return run


def outcomes_in(file):
    return {each.case: each for each in Summary.load(file).outcomes}


def test_a_harbor_task_runs_with_and_without_its_skills_and_is_graded_again(
    trials, base_image, running_containers, cli, tmp_path
):
    write_task(tmp_path / "tasks/greet", base_image)
    write_task(tmp_path / "tasks/two", **{"environment/docker-compose.yaml": "services: {}"})
    found = trials(AGENT)
    skilled, bare = found["greet[ues-1]"], found["greet[baseline-1]"]
    assert (skilled.status, skilled.metrics["score"]) == ("passed", 1), skilled.message
    assert (bare.status, bare.metrics["score"]) == ("failed", 0.5)
    assert skilled.evidence["changedFiles"] == [
        *("/app/old", "/app/out", "/etc/app.conf", "/logs/verifier/reward.txt", "/tests/planted")
    ]
    assert "two needs Docker Compose (environment/docker-compose" in found["two[ues-1]"].message
    assert "-off\n+on" in cli("show", "s.json", "greet[ues-1]", "--text").out
    cli("regrade", "s.json", "--out", "again.json")
    again = outcomes_in(tmp_path / "again.json")
    assert {case: each.metrics["score"] for case, each in again.items()} == {
        case: each.metrics["score"] for case, each in found.items()
    }
    assert running_containers() == []


def test_a_verifier_that_proves_nothing_and_a_forged_reward_never_pass(
    trials, base_image, tmp_path
):
    reward = "echo {} > /logs/verifier/reward.txt".format
    scripts = {"lax": reward(1), "strict": reward(0), "odd": reward("nan")}
    scripts["forged"] = f"{reward('$(cat out | grep -c hello)')}; sleep 1"
    for name, script in scripts.items():
        write_task(tmp_path / "tasks" / name, base_image, **{"tests/test.sh": script})
    forger = f"#!/bin/sh\n: > out; while :; do {reward(1)}; sleep 0.2; done > /dev/null 2>&1 &"
    found = {each.task.split("::")[1]: each for each in trials(forger, "--ues-mode=ues").values()}
    assert {name: (each.status, each.message.split("\n")[0]) for name, each in found.items()} == {
        "lax": ("error", "the verifier accepts the untouched container, so it proves nothing"),
        "strict": ("error", "the verifier rejects the task's own solution"),
        "odd": ("error", "the verifier's reward.txt should hold numbers, not 'nan'"),
        "forged": ("failed", "a process that the agent left running writes the reward file"),
    }


def test_the_builtin_agents_tools_reach_the_containers_files(trials, base_image, tmp_path):
    write_task(tmp_path / "tasks/greet", base_image)
    steps = [
        {"skill": "greet"},
        {"write": "/app/out", "content": "bye"},
        {"tool": "edit", "arguments": {"path": "out", "old": "bye", "new": "hello"}},
        {"run": TIDY},
        {"tool": "grep", "arguments": {"pattern": "hel+o"}},
    ]
    with ScriptedModel(steps) as server:
        profile = f'client = "builtin"\nmodel = "m"\nbase_url = "{server.url}"'
        [outcome] = trials("", "--ues-mode=ues", profile=profile).values()
    assert (outcome.status, outcome.message) == ("passed", "")
    assert "out:1:hello" in server.requests[-1].text


def test_set_up_agent_and_grader_run_in_a_tasks_image(trials, base_image, tmp_path):
    task = {"id": "t", "prompt": "Go", "image": "image", "skills": [], "grader": "grade.sh"}
    files = {
        "tasks.json": json.dumps({"tasks": [task | {"setup": "cp /stamp prepared"}]}),
        "image/Dockerfile": f"FROM {base_image}\nRUN echo inside > /stamp",
        "grade.sh": '[ "$(cat out 2>&1)" = "$(cat /stamp /stamp)" ]',
    }
    for name, text in files.items():
        write_atomically(tmp_path / "tasks" / name, text)
    [outcome] = trials(f"#!/bin/sh\ncat /stamp prepared {tmp_path}/tasks/* > out; exit 0").values()
    assert (outcome.status, outcome.evidence["changedFiles"]) == ("passed", ["out"])
    assert outcome.evidence["receipt"]["sandbox"]["name"] == "podman"


def test_a_harbor_tasks_digest_covers_all_but_its_skills_and_line_ends(tmp_path):
    def task(**files):
        return read_task(write_task(tmp_path / "t", **files), dict)

    first = task()
    same = {"environment/skills/greet/SKILL.md": f"{SKILL}More.", "solution/solve.sh": "true"}
    same |= {"tests/test.sh": VERIFIER.replace("\n", "\r\n"), "instruction.md": "\ufeffGreet.\r\n"}
    definition = first.definition
    assert (first.prompt, task(**same).definition) == ("Greet.\n", definition)
    for name in ("instruction.md", "tests/expected.json", "environment/Dockerfile"):
        assert task(**{name: "other"}).definition != definition


@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        ("[[steps]]\nname = 'a'", "several steps"),
        ("[environment]\ngpus = 1", "a GPU"),
        ("[verifier]\nenvironment_mode = 'separate'", "a separate container"),
        ("[agent]\nnetwork_mode = 'no-network'", "another network for each phase"),
    ],
)
def test_what_a_harbor_task_needs_and_we_lack_is_named(tmp_path, toml, expected):
    assert expected in read_task(write_task(tmp_path, **{"task.toml": toml}), dict).defect


def test_a_mistake_in_a_harbor_task_is_named(tmp_path):
    with pytest.raises(InputError, match=r"task\.toml: agent\.timeout_sec: "):
        read_task(write_task(tmp_path, **{"task.toml": "[agent]\ntimeout_sec = 'soon'"}), dict)
