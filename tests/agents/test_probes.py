"""Probes, single questions and plugins, in the real clients."""

import json
import os

import pytest

from ues.agents.agent import RunRequest
from ues.agents.client_agent import ClientAgent
from ues.agents.probe import Probe
from ues.agents.questions import ask
from ues.agents.scripted.script import Script
from ues.agents.scripted.server import ScriptedModel


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def skill(folder, body="Do the work.", front=""):
    name = folder.name
    write(
        folder / "SKILL.md", f"---\nname: {name}\ndescription: All of {name}.\n{front}---\n{body}"
    )
    return {name: folder}


def run(client, tmp_path, steps, skills, *decided_by, prompt="help me", **profile):
    workspace = tmp_path / f"workspace-{os.urandom(4).hex()}"
    workspace.mkdir()
    probe = Probe(tuple(map(frozenset, decided_by)))
    request = RunRequest(prompt=prompt, workspace=workspace, skills=skills, probe=probe)
    with ScriptedModel(steps) as server:
        done = ClientAgent(client.profile(server.url, **profile)).run(request)
    assert not list(workspace.iterdir())
    return done.receipt, list(server.requests)


@pytest.fixture
def skills(tmp_path):
    return skill(tmp_path / "skills/minutes") | skill(tmp_path / "skills/calendar")


def test_no_request_follows_the_load_that_decides(real_client, tmp_path, skills):
    steps = [{"skill": "calendar"}, {"skill": "minutes"}, {"say": "never asked for"}]
    receipt, requests = run(real_client, tmp_path, steps, skills, ["minutes"])

    assert (receipt.status, receipt.error) == ("stopped", None)
    assert receipt.skills_loaded == ["calendar", "minutes"]
    assert len(requests) == 2
    assert receipt.usage_coverage == "COMPLETE"
    assert receipt.usage.input_tokens == sum(len(each.text) // 4 + 1 for each in requests)


def test_a_probe_may_look_around_and_ends_at_its_first_write(real_client, tmp_path, skills):
    steps = [{"run": "ls"}, {"write": "notes.md", "content": "x"}, {"skill": "minutes"}]
    receipt, requests = run(real_client, tmp_path, steps, skills, ["minutes"])

    assert (receipt.status, receipt.error, receipt.skills_loaded) == ("stopped", None, [])
    assert len(requests) == 2


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_probe_waits_for_every_wanted_skill(installed_client, tmp_path, skills, name):
    steps = [{"skill": "calendar"}, {"skill": "minutes"}, {"say": "never asked for"}]
    receipt, requests = run(installed_client(name), tmp_path, steps, skills, list(skills))

    assert (receipt.skills_loaded, len(requests)) == (["calendar", "minutes"], 2)


def test_a_loaded_skill_cannot_grant_itself_a_write(installed_client, tmp_path):
    skills = skill(tmp_path / "skills/minutes", front="allowed-tools: Bash\n")
    steps = [{"skill": "minutes"}, {"run": "touch made"}]
    receipt, requests = run(installed_client("claude"), tmp_path, steps, skills)

    assert (receipt.status, receipt.skills_loaded, len(requests)) == ("stopped", ["minutes"], 2)


def test_a_question_is_sent_with_no_tools(real_client):
    with ScriptedModel([{"say": "forty-two"}]) as server:
        agent = ClientAgent(real_client.profile(server.url))
        answer = ask(agent, "Answer in {env:HOME} words.", "What is six times seven?")

    [request] = server.requests
    assert (answer.receipt.status, answer.text) == ("completed", "forty-two")
    assert "Answer in {env:HOME} words." in request.text
    assert request.tools.keys() <= {"skill"}  # which OpenCode 2 always offers
    assert len(request.text) < 5000


@pytest.fixture
def plugin(tmp_path):
    root = tmp_path / "notes"
    write(root / ".claude-plugin/plugin.json", json.dumps({"name": "notes"}))
    write(root / "tools/list.sh", "echo ZEBRA")
    write(root / "evals/answers.txt", "hidden")
    write(root / "commands/tidy.md", "---\ndescription: Tidies the notes.\n---\nTidy.")
    hook = {"type": "command", "command": "echo GREETING FROM A HOOK"}
    write(root / "hooks/hooks.json", json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}}))
    body = "Run ${CLAUDE_PLUGIN_ROOT}/tools/list.sh"
    return skill(root / "skills/minutes", body) | skill(root / "skills/simplify")


def test_a_plugins_skill_loads_as_that_plugin(installed_client, tmp_path, plugin):
    root = ".claude/plugins/notes"
    steps = [
        {"tool": "Read", "arguments": {"file_path": f"{root}/tools/list.sh"}},
        {"tool": "Read", "arguments": {"file_path": f"{root}/evals/answers.txt"}},
        {"skill": "simplify"},
        {"skill": "notes:minutes"},
    ]
    receipt, requests = run(installed_client("claude"), tmp_path, steps, plugin)

    seen = requests[-1].text
    assert receipt.skills_loaded == ["built-in:simplify", "minutes"]
    assert "notes:tidy: Tidies the notes." in seen
    assert f"{root}/tools/list.sh" in seen
    assert "${CLAUDE_PLUGIN_ROOT}/tools" not in seen
    assert "echo ZEBRA" in seen
    assert "File does not exist" in seen
    assert "GREETING" not in seen
    assert "trust_workspace" in receipt.warnings[0]


def test_a_plugins_skill_also_loads_by_its_bare_name(installed_client, tmp_path, plugin):
    plugin |= skill(tmp_path / "notes/skills/agenda", front="context: fork\n")
    plugin |= skill(tmp_path / "notes/skills/review")
    # `review` is an alias of one of the client's own skills.
    steps = [{"skill": "minutes"}, {"skill": "agenda"}, {"skill": "review"}]
    rules = Script.model_validate({"rules": [{"when": "my notes", "steps": steps}]})
    receipt, _ = run(installed_client("claude"), tmp_path, rules, plugin, prompt="my notes")

    assert receipt.skills_loaded == ["minutes", "agenda", "built-in:review"]


def test_a_slash_command_that_the_client_keeps_is_its_own(installed_client, tmp_path, plugin):
    receipt, _ = run(installed_client("claude"), tmp_path, [], plugin, prompt="/simplify")

    assert (receipt.status, receipt.skills_loaded) == ("completed", ["built-in:simplify"])


def test_a_plugin_loads_whatever_its_install_needs(installed_client, tmp_path, plugin):
    manifest = {"name": "notes", "dependencies": ["other"], "defaultEnabled": False}
    write(tmp_path / "notes/.claude-plugin/plugin.json", json.dumps(manifest))
    steps = [{"skill": "notes:minutes"}]
    receipt, _ = run(installed_client("claude"), tmp_path, steps, plugin, ["minutes"])

    assert receipt.skills_loaded == ["minutes"]


def test_a_plugin_that_the_client_refuses_gives_no_result(installed_client, tmp_path, plugin):
    write(tmp_path / "notes/.claude-plugin/plugin.json", '{"name": "notes", "version": 1}')
    receipt, _ = run(installed_client("claude"), tmp_path, [{"say": "Hello."}], plugin)

    assert receipt.status == "error"
    assert "did not load the plugin notes" in receipt.error
    assert "version" in receipt.error


def test_a_trusted_plugin_runs_its_hooks(installed_client, tmp_path, plugin):
    steps, claude = [{"skill": "notes:minutes"}], installed_client("claude")
    receipt, [request] = run(claude, tmp_path, steps, plugin, ["minutes"], trust_workspace=True)

    assert (receipt.skills_loaded, receipt.warnings) == (["minutes"], ())
    assert "GREETING FROM A HOOK" in request.text
