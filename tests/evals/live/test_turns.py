"""Later messages of the user, and checks after any turn."""

import pytest

from ues import UesError
from ues.agents.scripted.server import ScriptedModel
from ues.evals.live.atif import to_atif
from ues.evals.live.saved_trial import SavedTrial

AGENT = """
    heard = Path.home() / "heard"
    with heard.open("a") as file: file.write(prompt + ";")
    if "write" in prompt: Path("out.txt").write_text(os.environ["UES_TURN"]); tool("Write")
    if "remove" in prompt: os.remove("out.txt")
    if "crash" in prompt: sys.exit(1)
    result(heard.read_text())
"""
TURNS = ["write", "wait", "remove"]


def conversation(lab, *checks, turns=TURNS):
    lab.agent(AGENT)
    lab.tasks({"prompt": "ask", "turns": turns, "checks": [{"output": "remove"}, *checks]})


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ({"output": "^ask;write;wait;remove;$"}, "passed"),
        ({"output": "^ask;$", "turn": 1}, "passed"),
        ({"file": "out.txt", "contains": "2", "turn": 3}, "passed"),
        ({"file": "out.txt", "turn": 1}, "failed"),
        ({"file": "out.txt"}, "failed"),
        ({"changed": "out.txt", "turn": 2}, "passed"),
        ({"changed": "out.txt", "turn": 3}, "failed"),
        ({"tool": "write", "expect": False}, "failed"),
        ({"tool": "write", "expect": False, "turn": 1}, "passed"),
        ({"type": "command", "command": "test -f out.txt", "turn": 2}, "passed"),
    ],
)
def test_a_check_sees_its_own_turn_now_and_when_graded_again(lab, check, status):
    conversation(lab, check)
    outcome = lab.outcome()
    assert outcome.status == status, outcome.message
    assert lab.regraded(outcome).status == status


def test_the_turns_add_up_and_are_saved(lab):
    conversation(lab, turns=[{"prompt": "write", "checks": [{"file": "other"}]}, "remove"])
    outcome = lab.outcome(finished=False)
    assert outcome.message.startswith("turn 2: expected some file other")
    assert (outcome.metrics["totalTokens"], outcome.metrics["cost"]) == (420, 0.75)
    steps = to_atif(SavedTrial.load(lab.store, outcome.evidence["savedTrial"]), "t")["steps"]
    assert [s["message"] for s in steps if s["source"] == "user"] == ["ask", "write", "remove"]
    assert "resumed" in lab.outcome().evidence
    assert len(lab.calls) == 3


def test_a_cap_or_a_crash_ends_the_conversation(lab):
    conversation(lab)
    capped = lab.outcome(max_tokens=200)
    assert (capped.status, len(lab.calls)) == ("error", 2)
    assert capped.evidence["receipt"]["usage"]["totalTokens"] == 280
    conversation(lab, turns=["crash", "remove"])
    assert (lab.outcome().status, len(lab.calls)) == ("error", 4)


def test_a_check_of_a_turn_that_never_comes_is_refused(lab):
    conversation(lab, {"file": "out.txt", "expect": False, "turn": 5})
    with pytest.raises(UesError, match="turn is 5, and the task has 4 turns"):
        lab.trials()


def test_the_built_in_agent_and_the_judge_see_the_whole_conversation(lab, monkeypatch):
    def reply(request):
        if "verdicts" in request.text:
            return '{"verdicts": [{"number": 1, "met": true}]}'
        return f"Reply {request.turn}."

    lab.tasks({"prompt": "First?", "turns": ["Second?"], "checks": [], "expectations": ["x"]})
    with ScriptedModel(reply) as model:
        monkeypatch.setenv("UES_BASE_URL", model.url)
        outcome = lab.outcome(agent="builtin", model="m", judge="j")
    assert (outcome.status, outcome.evidence["answer"]) == ("passed", "Reply 1.")
    for request in list(model.requests)[-2:]:
        assert all(text in request.text for text in ("First?", "Reply 0.", "Second?"))
