"""A verdict is about the task as written, the skills as named and the work as done."""

import json
import os

import pytest

from ues import Summary, UesError
from ues.documents import Document
from ues.evals.live.task_file import read_tasks
from ues.evals.merging import merge
from ues.hashing import json_digest
from ues.sandbox.selection import NoSandboxError

GRADED = {"fixture": "fixture", "grader": "graders/run.sh", "solution": "solved", "checks": []}
SUITE = {
    "fixture/m.txt": "0\n",
    "solved/m.txt": "42\n",
    "graders/run.sh": 'cmp -s m.txt "$(dirname "$0")/../expected/m.txt"\n',
    "expected/m.txt": "42\n",
}


@pytest.fixture
def suite(lab):
    for name, text in SUITE.items():
        lab.write(f"evals/{name}", text)
    lab.tasks(GRADED)
    return lab.root / "evals"


@pytest.mark.parametrize("opens_project", [False, True])
def test_the_agent_reads_no_answer_and_the_grader_no_solution(lab, suite, sandbox, opens_project):
    places = [suite / name for name in (*SUITE, "tasks.json")]
    places.append(lab.root / "skills/minutes/SKILL.md")
    lab.write(
        "evals/graders/run.sh",
        f"cat {suite}/solved/m.txt; echo x >> {suite}/expected/m.txt; echo x > litter\n"
        + SUITE["graders/run.sh"],
    )
    script = f"""
        Path("real.txt").write_text("42\\n"); os.remove("m.txt")
        os.symlink(os.path.abspath("real.txt"), "m.txt")
        def reads(name):
            try: return bool(Path(name).read_text())
            except OSError: return False
        result(json.dumps(list(filter(reads, {list(map(str, places))}))))
    """
    lab.confined_agent(sandbox, script, read_paths=["."] if opens_project else None)
    for outcome in lab.judge(mode="both", keep=True).values():
        assert outcome.status == "passed", outcome.message
        assert outcome.evidence["answer"] == "[]"
        assert "42" not in outcome.evidence["graderOutput"].splitlines()
        assert "litter" not in os.listdir(outcome.evidence["workspace"])  # noqa: PTH208
    assert (suite / "expected/m.txt").read_text() == "42\n"


@pytest.mark.parametrize("grader", ["python -m pytest -q graders", "python graders/test_m.py"])
def test_a_guarded_grader_runs_in_the_sandbox(lab, sandbox, grader):
    lab.write("pyproject.toml", '[tool.pytest.ini_options]\naddopts = "--co"')
    lab.write("evals/fixture/m.py", "VALUE = 0")
    lab.write(
        "evals/graders/test_m.py",
        "import sys; sys.path.insert(0, '.')\nimport m\ndef test(): assert m.VALUE\ntest()",
    )
    prompts = {"VALUE = 1": "passed", "import os; os._exit(0)": "failed"}
    task = {"fixture": "fixture", "grader": grader, "checks": []}
    lab.tasks(*(task | {"id": status, "prompt": text} for text, status in prompts.items()))
    lab.confined_agent(sandbox, "Path('m.py').write_text(prompt); result()")
    outcomes = lab.judge()
    assert [outcome.status for outcome in outcomes.values()] == list(prompts.values()), outcomes


def test_the_summary_and_the_report_name_the_sandbox(lab, sandbox):
    lab.confined_agent(sandbox, "solve(); result()")
    lab.tasks()
    ran = lab.pytest("--ues-mode=ues", f"--ues-report={lab.shared}/r.md")
    assert ran.summary["provenance"]["sandbox"] == sandbox.name
    for text in (ran.out, (lab.shared / "r.md").read_text()):
        assert f"sandbox: {sandbox.name}" in text


def test_with_no_sandbox_nothing_is_spent(lab, monkeypatch):
    monkeypatch.setattr("ues.sandbox.selection.problem_with", lambda _: "it is absent")
    lab.agent("solve(); result()", sandbox="auto")
    lab.tasks()
    outcome = lab.outcome()
    assert (outcome.status, lab.calls) == ("error", [])
    assert 'sandbox = "none"' in outcome.message
    with pytest.raises(NoSandboxError):
        lab.trials()[0].live.require_sandbox()


def task_of(lab, file="evals/tasks.json"):
    return read_tasks(Document.load(lab.root / file))[0]


@pytest.mark.parametrize(
    ("name", "content", "changes"),
    [
        ("expected/m.txt", "1\n", True),
        ("graders/tests/test_m.py", "", True),
        ("conftest.py", "", True),
        ("fixture/m.txt", "1\n", True),
        ("fixture/m.txt", "0\r\n", False),
        ("expected/m.txt", "42\r\n", False),
        ("solved/m.txt", "forty-two\n", False),
        ("graders/__pycache__/a.pyc", "", False),
        ("node_modules/a.js", "", False),
        ("out/summary.json", '{\n"schemaVersion": 1,\n"kind": "ues-summary"}', False),
        ("own-skill/SKILL.md", "", False),
    ],
)
def test_a_digest_covers_all_that_the_grader_can_read(lab, suite, name, content, changes):
    before = json_digest(task_of(lab).definition)
    (suite / name).parent.mkdir(exist_ok=True)
    (suite / name).write_bytes(content.encode())
    assert (json_digest(task_of(lab).definition) != before) == changes


def test_a_task_file_at_the_root_does_not_take_in_the_project(lab):
    lab.write("grade.py", "open('data/expected.txt')")
    lab.write("data/expected.txt", "42")
    lab.write("src/app.py", "")
    lab.write("tasks.json", {"tasks": [{"id": "t", "prompt": "p", "grader": "grade.py"}]})
    readable = task_of(lab, "tasks.json").suite_files.readable
    assert [path.name for path in readable] == ["data", "grade.py"]


def test_the_digest_of_version_0_1_0_is_still_known(lab, suite):
    lab.tasks(GRADED | {"checks": [{"changed": "m.txt"}, {"file": "x", "expect": False}]})
    [trial] = lab.trials()
    # What version 0.1.0 gives for this task.
    assert trial.earlier_digests() == ["0366f52b44023f04"]
    assert trial.digest() not in trial.earlier_digests()


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("tool('Bash'); time.sleep(50)", "failed"),
        ("solve(); time.sleep(50)", "failed"),
        ("time.sleep(50)", "error"),
    ],
)
def test_running_out_of_time_fails_only_an_agent_that_was_working(lab, script, status):
    lab.agent(script, timeout_seconds=1.5)
    lab.tasks()
    assert lab.outcome().status == status


def test_a_trigger_trial_that_times_out_is_an_error(lab):
    lab.agent("tool('Bash'); time.sleep(50)", timeout_seconds=1)
    lab.triggers(a={"exclude": ["minutes"]})
    assert lab.outcome().status == "error"


@pytest.mark.parametrize("place", ["docs/minutes/SKILL.md", "SKILL.md"])
def test_a_trial_without_skills_never_holds_the_skill(lab, place):
    lab.write(f"evals/fixture/{place}", "---\nname: minutes\n---\nAn older version.")
    lab.tasks({"fixture": "fixture"})
    outcomes = lab.judge(mode="both")
    assert (outcomes["t[ues-1]"].status, len(lab.calls)) == ("passed", 1)
    assert place in outcomes["t[baseline-1]"].message


def test_a_misspelt_forbidding_check_is_refused_with_its_place(lab, suite):
    for check, cause in (({"tool": "Bsah"}, "'Bash'"), ({"changed": "M.txt"}, "'m.txt'")):
        lab.tasks(GRADED | {"checks": [check | {"expect": False}]})
        with pytest.raises(UesError, match=rf"tasks\[0\].*did you mean {cause}"):
            lab.judge()


@pytest.mark.parametrize(
    "lines",
    [
        "    contains: # Title",
        "    matches:",
        "  - {type: 'plugin-eval:tool_used', tool: Bash, input_match: }",
        "  grader:",
    ],
)
def test_a_key_that_lost_its_value_does_not_weaken_the_grading(lab, lines):
    lab.write("evals/tasks.yaml", f"tasks:\n- id: t\n  prompt: p\n  checks:\n  - file: a\n{lines}")
    with pytest.raises(UesError, match=r"tasks.yaml:6: .*has no value"):
        lab.trials()


def test_a_skill_that_is_edited_during_a_run_is_an_error(lab):
    lab.agent(f"open({str(lab.root / 'skills/minutes/SKILL.md')!r}, 'a').write('x'); result()")
    lab.tasks()
    assert "has changed since the run began" in lab.judge(runs=2)["t[ues-2]"].message


def test_an_edited_agent_is_measured_again(lab):
    lab.tasks()
    lab.judge(finished=False)
    lab.agent("result()")
    assert lab.outcome().status == "failed"


@pytest.mark.parametrize(
    ("settings", "name", "is_input"),
    [
        ('env = {PROMPT = "ROOT/system.txt"}', "system.txt", True),
        ('read_paths = ["agent"]', "agent/prompts/system.yaml", True),
        ('args = ["{project}/agent"]', "agent/__main__.py", True),
        ('read_paths = ["agent"]\nwrite_paths = ["agent"]', "agent/log.txt", False),
        ('read_paths = ["."]', "notes.md", False),
    ],
)
def test_the_files_that_a_profile_gives_are_part_of_the_agent(lab, settings, name, is_input):
    table = f'[agents.fake]\nexecutable = "sh"\n{settings}'
    lab.write("ues.toml", table.replace("ROOT", lab.root.as_posix()))
    lab.tasks()
    seen = []
    for text in ("old", "new"):
        lab.write(name, text)
        lab.trials()
        seen.append((lab.live.journal.folder, lab.live.conditions.provenance([])["agent_digest"]))
    assert [old != new for old, new in zip(*seen, strict=True)] == [is_input] * 2


def test_a_file_too_large_to_search_is_the_agents_failure(lab):
    lab.tasks({"checks": [{"file": "out.txt", "contains": "done"}]})
    lab.agent("open('out.txt', 'w').truncate(17 * 2**20); result()")
    outcome = lab.outcome()
    assert outcome.status == "failed"
    assert outcome.message.startswith("out.txt is larger than")


def test_a_new_version_of_the_client_is_measured_again(lab, monkeypatch):
    lab.tasks()
    for version in ("1", "1", "2"):
        monkeypatch.setattr("ues.agents.client_agent.ClientAgent.version", lambda _, v=version: v)
        lab.judge(finished=False)
    assert len(lab.calls) == 2


def test_only_runs_of_the_same_skills_and_agent_merge(lab):
    def run(name):
        lab.pytest("--ues-mode=ues")
        return (lab.shared / "s.json").rename(lab.shared / name)

    lab.tasks()
    first = run("a.json")
    merged, alone = merge([first, run("b.json")]).provenance, Summary.load(first).provenance
    assert (merged.skills_digest, merged.agent_digest) == (alone.skills_digest, alone.agent_digest)
    lab.skill("minutes", "Edited.")
    with pytest.raises(UesError, match="digest of the skill minutes"):
        merge([first, run("b.json")])
    lab.skill("minutes")
    lab.agent("solve(); result('Another agent.')")
    with pytest.raises(UesError, match="agent digest"):
        merge([first, run("b.json")])


@pytest.mark.parametrize("lost", ["*.trial", "spent.json", "run.json"])
def test_a_journal_that_lost_a_file_is_not_resumed(lab, lost):
    lab.tasks()
    lab.judge(finished=False, runs=2)
    next(lab.home.rglob(lost)).unlink()
    with pytest.raises(UesError, match="has lost"):
        lab.judge(runs=2)
    assert json.dumps(lab.calls).count("Write done") == 2
