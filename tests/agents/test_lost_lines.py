import json

import pytest

from ues.agents.recording import read_recording

USAGE = {"input_tokens": 10, "output_tokens": 2}


def opencode_step(message, reason, kind, **part):
    finish = {"reason": reason, "tokens": {"input": 10, "output": 2}}
    parts = ("step_start", {}), (kind, part), ("step_finish", finish)
    return [{"type": name, "part": {"messageID": message, **more}} for name, more in parts]


def claude_message(role, **block):
    return {"type": role, "message": {"content": [block]}}


def codex_item(phase, number, kind, **more):
    return {"type": f"item.{phase}", "item": {"id": f"item_{number}", "type": kind, **more}}


STREAMS = {
    "opencode": [
        *opencode_step("m1", "tool-calls", "tool_use", tool="ls", state={"status": "completed"}),
        *opencode_step("m2", "stop", "text", text="Done"),
    ],
    "claude": [
        {"type": "system", "subtype": "init"},
        claude_message("assistant", type="tool_use", id="t", name="Bash"),
        claude_message("user", type="tool_result", tool_use_id="t"),
        claude_message("assistant", type="text", text="Done"),
        {"type": "result", "result": "Done", "num_turns": 2, "usage": USAGE},
    ],
    "codex": [
        {"type": "thread.started"},
        {"type": "turn.started"},
        codex_item("started", 0, "command_execution"),
        codex_item("completed", 0, "command_execution"),
        codex_item("completed", 1, "agent_message", text="Done"),
        {"type": "turn.completed", "usage": USAGE},
    ],
}
LOSSES = {
    "opencode": [(0,), (1,), (2,), (3,), (0, 1), (2, 3), (0, 1, 2, 3, 4)],
    "claude": [(0,), (1,), (2,), (3,), (1, 2), (0, 1, 2, 3)],
    "codex": [(0,), (1,), (3,), (2, 3), (0, 1, 2, 3, 4)],
}


def receipt_of(folder, agent, events):
    (folder / "run.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    return read_recording(folder / "run.jsonl", agent)


@pytest.mark.parametrize("agent", STREAMS)
def test_a_stream_that_lost_lines_is_not_whole(tmp_path, agent):
    whole = receipt_of(tmp_path, agent, STREAMS[agent])
    assert (whole.status, whole.usage_coverage) == ("completed", "COMPLETE")
    for lost in LOSSES[agent]:
        rest = [event for index, event in enumerate(STREAMS[agent]) if index not in lost]
        receipt = receipt_of(tmp_path, agent, rest)
        coverage = "COMPLETE" if (agent, lost) == ("opencode", (1,)) else "PARTIAL"
        assert (receipt.status, receipt.usage_coverage) == ("error", coverage), lost
        assert "lost lines" in receipt.error


def test_a_request_that_is_tried_again_is_no_loss(tmp_path):
    events = STREAMS["opencode"]
    assert receipt_of(tmp_path, "opencode", [events[0], *events]).status == "completed"
