import json
from dataclasses import asdict

from ues.agents.loop_guard import MAX_TRACKED_CALLS, LoopGuard


def codes(loops):
    return [loop and loop.code for loop in loops]


def test_the_fourth_identical_call_is_a_loop_whatever_lies_between():
    guard, seen = LoopGuard(), []
    for index in range(4):
        guard.before("read", {"path": f"other-{index}"})
        keys = ("path", "limit") if index % 2 else ("limit", "path")
        seen.append(guard.before("read", dict.fromkeys(keys, 1)))
    assert codes(seen) == [None, None, None, "UES_DUPLICATE_TOOL"]


def test_six_equal_results_in_a_row_are_a_loop_until_one_differs():
    guard = LoopGuard()
    assert codes(guard.after("no match") for _ in range(6)) == [None] * 5 + ["UES_LOOP_DETECTED"]
    assert guard.before("grep", {"pattern": "new"}).code == "UES_LOOP_DETECTED"
    assert guard.after("a.py:1: found") is None


def test_a_reset_or_a_changed_workspace_clears_both_counts():
    for clear, workspace in ((LoopGuard.reset, "a"), (lambda _: None, "b")):
        guard = LoopGuard()
        for _ in range(6):
            guard.before("read", {}, "a")
            guard.after("same")
        clear(guard)
        assert guard.before("read", {}, workspace) is None
        assert guard.after("same") is None


def test_the_state_is_bounded_json_that_holds_no_text():
    guard = LoopGuard()
    for index in range(MAX_TRACKED_CALLS + 50):
        guard.before("read", {"path": index})
    for _ in range(3):
        guard.before("read", {"path": "private"})
        guard.after("private")
    saved = json.dumps(asdict(guard))
    assert "private" not in saved
    assert len(guard.calls) == MAX_TRACKED_CALLS
    assert LoopGuard(**json.loads(saved)).before("read", {"path": "private"})
