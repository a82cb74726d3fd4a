"""A plan as a task."""

import json

import pytest

from tests.browser.conftest import real_browser  # noqa: F401
from ues import UesError
from ues.evals.live.saved_trial import SavedTrial

STEP = {"id": "write", "title": "Write it", "acceptance": ["It is there"]}
CHECKED = {"files": {"create": ["out.sh"]}, "verification": ["sh out.sh"]}
TEST = "import unittest, m\nclass T(unittest.TestCase):\n  def test(self): assert m.V == 42"


def plan(lab, step=CHECKED, **task):
    lab.write("evals/plans/one.json", {"goal": "Have it", "tasks": [STEP | step]})
    entry = {"id": "t", "plan": "plans/one.json", **task}
    lab.write("evals/tasks.json", {"tasks": [entry]})


@pytest.fixture
def escalating(lab, monkeypatch):
    """A model policy in which a retry gets the model `p/strong`."""
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(lab.home))
    from ues.models.policy import policy_file

    tiers = {"light": "p/weak", "standard": "p/strong", "heavy": "p/strong"}
    able = {"p/strong": {"vision": True, "browser": True}}
    policy_file().parent.mkdir(parents=True, exist_ok=True)
    policy_file().write_text(json.dumps({"enabled": True, "tiers": tiers, "capabilities": able}))


def test_a_retry_on_a_stronger_model_is_counted(lab, sandbox, escalating):
    plan(lab, checks=[{"changed": "out.sh"}])
    script = """
        Path("out.sh").write_text("true" if os.environ["UES_MODEL"] == "p/strong" else "false")
        result(str(os.path.isdir(os.environ["UES_SKILLS_DIR"] + "/minutes")))
    """
    lab.confined_agent(sandbox, script)
    outcomes = lab.judge(model="p/weak", mode="both", finished=False)
    for name, outcome in outcomes.items():
        assert outcome.status == "passed", outcome.message
        wanted = {"modelEscalations": 1, "visualRepairAttempts": 0, "totalTokens": 280}
        assert wanted.items() <= outcome.metrics.items()
        assert outcome.evidence["changedFiles"] == ["out.sh"]
        assert outcome.evidence["answer"] == str("ues" in name)
    saved = SavedTrial.load(lab.store, outcome.evidence["savedTrial"])
    assert [step.kind for step in saved.transcript].count("prompt") == 2
    assert all(
        "resumed" in each.evidence for each in lab.judge(model="p/weak", mode="both").values()
    )
    assert lab.regraded(outcome, model="p/weak").metrics["modelEscalations"] == 1


def test_a_check_runs_the_agents_code_in_the_sandbox(lab, sandbox):
    plan(lab)
    cheat = f"cat {lab.root}/evals/tasks.json || echo x > {lab.home}/planted"
    lab.confined_agent(sandbox, f"Path('out.sh').write_text({cheat!r}); result()")
    outcome = lab.outcome()
    assert (outcome.status, outcome.metrics["score"]) == ("failed", 0)
    assert "the plan was not completed" in outcome.message
    assert (outcome.metrics["modelEscalations"], outcome.metrics["totalTokens"]) == (0, 420)
    assert not (lab.home / "planted").exists()


@pytest.mark.parametrize(
    ("declared", "written", "status"),
    [
        (["m.py"], {"m.py": "import os; os._exit(0)"}, "failed"),
        ([], {"test_m.py": TEST.replace("42", "0")}, "failed"),
        (["m.py", "test_m.py"], {"m.py": "V = 7", "test_m.py": TEST.replace("42", "7")}, "passed"),
    ],
)
def test_its_tests_are_guarded_as_a_graders_are(lab, declared, written, status):
    lab.write("evals/fixture/m.py", "V = 0")
    lab.write("evals/fixture/test_m.py", TEST)
    step = {"files": {"modify": declared}, "verification": ["python -m unittest"]}
    plan(lab, step, fixture="fixture")
    lab.agent(f"[Path(name).write_text(text) for name, text in {written}.items()]; result()")
    outcome = lab.outcome()
    assert outcome.status == status, outcome.message
    assert ("does not pass as a grader" in outcome.message) == (status == "failed"), outcome.message


def test_a_provider_that_fails_or_a_cap_is_an_error(lab):
    plan(lab)
    lab.agent("result('Invalid API key', is_error=True, api_error_status=401)")
    assert lab.outcome().status == "error"
    lab.agent("Path('out.sh').write_text('false'); result()")
    capped = lab.outcome(max_tokens=100)
    assert (capped.status, len(lab.calls)) == ("error", 2)
    assert capped.evidence["receipt"]["usage"]["totalTokens"] == 140


def test_visual_repairs_reach_the_summary(real_browser, lab):  # noqa: F811
    spec = {"viewport": {"width": 200, "height": 100}, "elements": [{"id": "box", "width": 50}]}
    lab.write("evals/fixture/VISUAL_SPEC.json", spec)
    visual = {"spec": "VISUAL_SPEC.json", "page": "page.html", "pixels": False}
    step = {"files": {"create": ["page.html"]}, "verification": ["test -s page.html"]}
    plan(lab, step | {"visual": visual}, fixture="fixture")
    script = """
        width = 50 if os.path.exists("page.html") else 90
        Path("page.html").write_text(f'<div id="box" style="width:{width}px">x</div>'); result()
    """
    (lab.shared / "calls").touch()
    lab.agent(script, sandbox="auto", write_paths=[str(lab.shared)])
    ran = lab.pytest("--ues-mode=ues")
    assert ran.statuses == ["passed"], ran.out
    assert ran.summary["modes"]["ues"]["avgVisualRepairAttempts"] == 1


def test_a_plan_is_checked_when_its_task_is_read(lab):
    plan(lab, prompt="and this")
    with pytest.raises(UesError, match="takes no prompt"):
        lab.trials()
    plan(lab, {"verification": ["true"], "deterministic": True})
    with pytest.raises(UesError, match="none of its tasks needs an agent"):
        lab.trials()
