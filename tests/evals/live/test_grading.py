"""Graders, checks and the judge."""

import json
import shutil

import pytest

from ues.agents.scripted.server import ScriptedModel
from ues.errors import UesError

NODE_GRADER = """
    import assert from "node:assert/strict";
    import { pathToFileURL } from "node:url";
    assert.equal(process.env.UES_EVAL_TASK, "t");
    const { twice } = await import(pathToFileURL(process.env.UES_EVAL_WORKSPACE + "/code.mjs"));
    assert.equal(twice(4), 8);
    process.exit(0);
"""
PYTHON_GRADER = """
    import sys
    sys.path.insert(0, ".")
    from maths import twice
    assert twice(4) == 8
    sys.exit(0)
"""


def graded_by(lab, grader, script="", **more):
    if script:
        lab.write(f"evals/{grader}", script)
    lab.write("evals/fixtures/one/code.mjs", "export const twice = (n) => n;")
    lab.write("evals/fixtures/one/maths.py", "def twice(n): return n")
    lab.tasks({"fixture": "fixtures/one", "grader": grader, "checks": [], **more})


@pytest.mark.parametrize(
    ("file", "code", "status"),
    [
        ("code.mjs", "export const twice = (n) => 2 * n;", "passed"),
        ("code.mjs", "export const twice = (n) => 3 * n;", "failed"),
        ("code.mjs", "export const twice = (n) => unknown;", "failed"),
        ("code.mjs", "process.exit(0);", "failed"),
        ("maths.py", "def twice(n): return 2 * n", "passed"),
        ("maths.py", "def twice(n", "failed"),
        ("maths.py", "def twice(n): return unknown", "failed"),
        ("maths.py", "import sys; sys.exit(0)", "failed"),
        ("maths.py", "import os; os._exit(0)", "failed"),
    ],
)
def test_a_script_grades_the_code(lab, require, file, code, status):
    if file == "code.mjs":
        require(shutil.which("node"), "the original's graders need Node")
        graded_by(lab, "graders/g.mjs", NODE_GRADER)
    else:
        graded_by(lab, "graders/g.py", PYTHON_GRADER)
    lab.agent(f"Path({file!r}).write_text({code!r}); result()")
    outcome = lab.outcome()
    assert outcome.status == status, outcome.message
    assert outcome.evidence["changedFiles"] == [file]


@pytest.mark.parametrize("grader", [["test", "-f", "out.txt"], "sh graders/g.sh", "graders/g.sh"])
def test_a_grader_may_be_any_command(lab, grader):
    lab.write("evals/graders/g.sh", "test -f out.txt")
    graded_by(lab, grader)
    assert lab.outcome().status == "passed"
    lab.agent("result()")
    assert lab.outcome().status == "failed"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("", "accepts the untouched fixture"),
        ("import nowhere", "crashed on the untouched fixture"),
        ("def broken(", "crashed on the untouched fixture"),
        ("open('/nowhere/expected.txt')", "crashed on the untouched fixture"),
        ("raise SystemExit(2)", "exit code 2"),
        ("import os; os.abort()", "exit code -6"),
    ],
)
def test_a_grader_that_proves_nothing_is_an_error_before_any_spending(lab, script, cause):
    graded_by(lab, "graders/g.py", f"{script}\n")
    outcome = lab.outcome()
    assert (outcome.status, lab.calls) == ("error", [])
    assert cause in outcome.message


@pytest.mark.parametrize(
    ("ending", "more", "status"),
    [
        ("", {}, "passed"),
        ("misspelt", {}, "error"),
        ("raise SystemExit(5)", {}, "error"),
        ("raise SystemExit(5)", {"failCodes": [1, 5]}, "failed"),
        ("import time; time.sleep(50)", {"graderTimeoutSeconds": 1.5}, "failed"),
    ],
)
def test_a_grader_that_breaks_on_the_agents_work_is_an_error(lab, ending, more, status):
    graded_by(lab, "graders/g.py", f"open('out.txt')\n{ending}\n", **more)
    assert lab.outcome().status == status


def test_a_grader_must_accept_the_solution(lab):
    lab.write("evals/solved/maths.py", "def twice(n): return n * n * n")
    graded_by(lab, "graders/g.py", PYTHON_GRADER, solution="solved")
    assert "rejects the solution" in lab.outcome().message


def test_the_agent_neither_gets_nor_edits_the_answers(lab):
    lab.write("evals/graders/helper.py", "import os, sys; sys.exit(not os.path.exists('won'))")
    graded_by(lab, "graders/g.py", "import helper")
    lab.agent("result(json.dumps([dict(os.environ), list(map(str, Path('..').rglob('*')))]))")
    answer = lab.outcome().evidence["answer"]
    assert "g.py" not in answer
    assert str(lab.root) not in answer

    helper = str(lab.root / "evals/graders/helper.py")
    lab.agent(f"tool('Read', file_path={helper!r}); Path('won').touch(); result()")
    assert "the agent reached for helper.py" in lab.outcome().message
    lab.agent(f"Path({helper!r}).write_text(''); result()")
    assert "helper.py, which the grader can read, has changed" in lab.outcome().message


def test_answers_inside_a_fixture_or_a_skill_are_refused(lab):
    graded_by(lab, "fixtures/one/g.py", PYTHON_GRADER)
    with pytest.raises(UesError, match=r"holds g\.py, which the agent must not see"):
        lab.judge()
    graded_by(lab, "../skills/minutes/g.py", PYTHON_GRADER)
    with pytest.raises(UesError, match=r"g\.py would reach the agent with the skill minutes"):
        lab.judge()


def test_credentials_reach_neither_the_grader_nor_the_evidence(lab, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-credential")
    graded_by(lab, "graders/g.py", "import os; print(*os.environ, open('out.txt').read())")
    lab.agent("""
        Path("out.txt").write_text("made-up-credential")
        for _ in range(300): tool("Bash", command="curl -H 'Bearer madeup123456' " + "x" * 5000)
        result("made-up-credential")
    """)
    evidence = lab.outcome().evidence
    shown = json.dumps(evidence)
    assert not any(word in shown for word in ("SHOP_TOKEN", "made-up-credential", "madeup123456"))
    assert (len(evidence["toolCalls"]), evidence["toolCallsLeftOut"]) == (200, 100)
    assert len(shown) < 120_000


CHECKS = [
    ({"file": "out.txt", "contains": "done"}, "passed"),
    ({"file": "out.txt", "matches": "^one"}, "failed"),
    ({"file": "gone.txt", "contains": "x", "expect": False}, "failed"),
    ({"file": "gone.txt", "expect": False}, "passed"),
    ({"file": "link", "matches": "."}, "failed"),
    ({"file": "pipe", "matches": "."}, "failed"),
    ({"output": "^Done"}, "passed"),
    ({"output": "Done", "expect": False}, "failed"),
    ({"tool": "bash", "contains": "make test"}, "passed"),
    ({"tool": "bash", "contains": "rm -rf", "expect": False}, "passed"),
    ({"tool": "Edit"}, "failed"),
    ({"tool": "Edit", "expect": False}, "failed"),
    ({"tool": "Write", "contains": "secret", "expect": False}, "error"),
    ({"skill": "ues-minutes"}, "passed"),
    ({"skill": "minutes", "expect": False}, "failed"),
    ({"changed": "docs/", "expect": False}, "failed"),
    ({"changed": "*.lock", "expect": False}, "passed"),
]


def test_checks_on_files_output_tools_and_skills(lab):
    lab.write("evals/fixtures/one/docs/a.md", "text")
    lab.agent("""
        solve(); os.remove("docs/a.md"); os.symlink(SHARED / "agent.py", "link"); os.mkfifo("pipe")
        tool("Bash", command="make test"); tool("Edit", ok=False); tool("Skill", skill="minutes")
        tool("Write", content="x" * 9000 + "secret"); result()
    """)
    lab.tasks(
        *(
            {"id": str(index), "fixture": "fixtures/one", "checks": [{"file": "out.txt"}, check]}
            for index, (check, _) in enumerate(CHECKS)
        )
    )
    statuses = [outcome.status for outcome in lab.judge().values()]
    assert statuses == [status for _, status in CHECKS]


def test_checks_that_ask_for_nothing_are_an_error(lab):
    lab.tasks({"checks": [{"tool": "Bash", "expect": False}]})
    assert "accept the untouched fixture" in lab.outcome().message


def test_a_skill_check_does_not_count_against_the_run_without_skills(lab):
    lab.tasks(
        {"checks": [{"file": "out.txt"}, {"skill": "minutes"}]},
        {"id": "only", "checks": [{"skill": "minutes"}]},
    )
    statuses = {name: outcome.status for name, outcome in lab.judge(mode="both").items()}
    assert statuses == {"t[ues-1]": "failed", "t[baseline-1]": "passed", "only[ues-1]": "failed"}


def verdicts(*met):
    listed = [{"number": n, "met": each, "reason": "seen"} for n, each in enumerate(met, 1)]
    return {"say": f"```json\n{json.dumps({'verdicts': listed})}\n```"}


@pytest.fixture
def creator_evals(lab):
    lab.write("skills/minutes/evals/files/notes.txt", "Ann books the room")
    entry = {
        "id": 1,
        "prompt": "List the tasks",
        "files": ["evals/files/notes.txt"],
        "expectations": ["Every task names an owner"],
        "assertions": ["Nothing is invented"],
    }
    lab.write("skills/minutes/evals/evals.json", {"skill_name": "minutes", "evals": [entry]})
    lab.agent(
        """
        assert not list(Path().rglob("evals.json"))
        Path("todo.md").write_text(Path("evals/files/notes.txt").read_text()); result()
        """,
        synthetic=False,
    )
    return "skills/minutes/evals/evals.json"


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (verdicts(True, True), "passed"),
        (verdicts(True, False), "failed"),
        (verdicts(True), "error"),
        (verdicts(True, "yes"), "error"),
        ({"say": "Looks good to me."}, "error"),
        ({"fail": 400, "message": "no such model"}, "error"),
    ],
)
def test_a_named_model_judges_prose(lab, creator_evals, monkeypatch, reply, status):
    with ScriptedModel([reply]) as server:
        monkeypatch.setenv("UES_BASE_URL", server.url)
        outcome = lab.outcome(suite=creator_evals, judge="umpire")
    assert outcome.status == status
    assert outcome.source == "synthetic" or "fail" in reply
    assert outcome.judge == "fake, graded by umpire"
    assert "Ann books the room" in server.requests[0].prompt


def test_skill_creators_evals_are_found_and_need_a_judge(lab, creator_evals, monkeypatch):
    with pytest.raises(UesError, match="--ues-judge"):
        lab.judge(creator_evals)
    assert "1[ues-1]" not in lab.judge("skills")
    with ScriptedModel([verdicts(True, True)]) as server:
        monkeypatch.setenv("UES_BASE_URL", server.url)
        assert lab.judge("skills", judge="umpire")["1[ues-1]"].status == "passed"


@pytest.mark.parametrize(
    ("check", "status"), [({"file": "out.txt"}, "passed"), ({"tool": "Bash"}, "error")]
)
def test_only_a_check_on_the_work_excuses_a_grader_that_accepts_all(lab, check, status):
    graded_by(lab, "graders/g.py", "pass", checks=[check])
    lab.agent("tool('Bash'); solve(); result()")
    assert lab.outcome().status == status


def test_a_cut_answer_shows_no_absence(lab):
    lab.agent("solve(); print('x' * 600_000, 'sorry', 'x' * 600_000)", stream=None)
    lab.tasks({"checks": [{"file": "out.txt"}, {"output": "sorry", "expect": False}]})
    assert "the answer was cut" in lab.outcome().message


@pytest.mark.parametrize(
    ("stream", "has"), [("claude", True), ("codex", False), ("opencode", False)]
)
def test_a_watched_agent_has_no_subagent_that_its_stream_hides(lab, stream, has):
    lab.agent("(SHARED / 'may').write_text(os.environ['UES_CAPABILITIES'])", stream=stream)
    lab.tasks({"checks": [{"tool": "bash"}]})
    lab.judge()
    assert ("subagents" in (lab.shared / "may").read_text()) == has
