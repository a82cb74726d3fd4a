"""Partial credit: weights, thresholds and graders that print a score."""

import pytest

from ues import Summary, UesError
from ues.agents.scripted.server import ScriptedModel
from ues.evals.ablation.check import Rules
from ues.evals.ablation.gate import ablate
from ues.evals.live.figures import LiveFigures

A, B, FORBIDDEN = {"file": "a", "weight": 3}, {"file": "b"}, {"file": "x", "expect": False}
SCORING = """
    import sys
    sys.path.insert(0, ".")
    import work
    print("score:", work.VALUE)
"""


def touching(lab, *names):
    lab.agent(f"[Path(name).touch() for name in {names}]; result()")


@pytest.mark.parametrize(
    ("task", "made", "status", "score"),
    [
        ({"checks": [B, {"file": "a"}]}, "a", "failed", 0),
        ({"checks": [B, {"file": "a"}]}, "ab", "passed", 1),
        ({"checks": [A, B]}, "a", "failed", 0.75),
        ({"checks": [A, B], "threshold": 0.75}, "a", "passed", 0.75),
        ({"checks": [A, B], "threshold": 0.75}, "b", "failed", 0.25),
        ({"checks": [A, B | {"required": True}], "threshold": 0.5}, "a", "failed", 0),
        ({"checks": [A, B, FORBIDDEN], "threshold": 0.5}, "", "failed", 0),
        ({"checks": [A, B, FORBIDDEN], "threshold": 0.5}, "abx", "failed", 0),
        ({"checks": [A, B, FORBIDDEN | {"weight": 1}], "threshold": 0.5}, "abx", "passed", 0.8),
        ({"checks": [A, {"skill": "minutes"}], "threshold": 0.5}, "a", "failed", 0),
        ({"checks": [B, FORBIDDEN | {"weight": 1}], "threshold": 0.5}, "b", "error", None),
    ],
)
def test_weights_and_a_threshold_decide(lab, task, made, status, score):
    lab.tasks(task)
    touching(lab, *made)
    outcome = lab.outcome()
    assert (outcome.status, outcome.metrics["score"]) == (status, score), outcome.message


@pytest.mark.parametrize(
    ("code", "status", "score"),
    [
        ("VALUE = 0.8", "passed", 0.8),
        ("VALUE = 0.4", "failed", 0.4),
        ("VALUE = 80", "error", None),
        ("VALUE = 'nan'", "error", None),
        ("VALUE = 0.1; import atexit; atexit.register(print, 'score: 1')", "failed", 0),
        ("VALUE = 0.8; print('score: 7 points')", "passed", 0.8),
        ("print('score: 1'); import io, sys; VALUE, sys.stdout = 0, io.StringIO()", "failed", 0),
        ("print('score: 0.9'); raise SystemExit(0)", "failed", 0),
        ("print('{\"score\": 0.9}'); raise ValueError", "failed", 0),
    ],
)
def test_only_the_graders_own_score_counts(lab, code, status, score):
    lab.write("evals/grade.py", SCORING)
    lab.write("evals/fixture/work.py", "VALUE = 0")
    task = {"fixture": "fixture", "grader": "grade.py", "checks": [], "threshold": 0.8}
    lab.tasks(task | {"scored": True})
    lab.agent(f"Path('work.py').write_text({code!r}); result()")
    outcome = lab.outcome()
    assert (outcome.status, outcome.metrics["score"]) == (status, score), outcome.message
    lab.tasks(task)
    assert "add scored: true" in lab.outcome().message


def test_the_judge_is_asked_whenever_it_can_add_to_the_score(lab, monkeypatch):
    reply = '{"verdicts": [{"number": 1, "met": true}, {"number": 2, "met": false}]}'
    lab.tasks({"checks": [B], "expectations": ["one", "two"], "threshold": 0.25})
    with ScriptedModel([{"say": reply}]) as server:
        monkeypatch.setenv("UES_BASE_URL", server.url)
        outcome = lab.outcome(judge="j")
    assert (outcome.status, outcome.metrics["score"]) == ("passed", 0.25)


def test_a_threshold_needs_a_weight(lab):
    lab.tasks({"checks": [B | {"weight": 0}], "threshold": 0.5})
    with pytest.raises(UesError, match=r"threshold: no grader has a weight"):
        lab.trials()


def test_the_summary_and_the_report_carry_the_score(lab):
    lab.tasks({"id": "part", "checks": [A, B]}, {"id": "crash", "prompt": "crash", "checks": [A]})
    lab.agent("assert prompt != 'crash'; Path('a').touch(); result()")
    ran = lab.pytest("--ues-mode=ues", f"--ues-report={lab.shared}/r.md")
    assert ran.summary["modes"]["ues"]["avgScore"] == 0.75
    assert ran.summary["modes"]["ues"]["telemetryCoverage"]["score"] == 0.5
    assert ran.summary["live"]["tasks"]["ues"]["meanScore"] == 0.375
    assert LiveFigures.model_validate(ran.summary["live"]).tasks["ues"].pass_rate == 0
    assert "mean score 0.38" in ran.out
    summary = Summary.load(lab.shared / "s.json")
    rules = Rules(pass_rate_only=True, minimums={"score": 0.5})
    [limit] = [row for row in ablate(summary, summary, rules).checks if row.key == "metricLimits"]
    assert (limit.candidate, limit.verdict) == (0.375, "FAIL")
    assert "score" in (lab.shared / "r.md").read_text()
