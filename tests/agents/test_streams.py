"""What each client's lines mean: the events that they give, and how the run ended."""

import json
import time

import pytest

from ues.agents.clients.claude_stream import ClaudeReader
from ues.agents.events import Said, SkillLoaded, ToolCalled, ToolReturned
from ues.agents.recording import read_recording
from ues.agents.registry import stream_readers
from ues.agents.transcript import MAX_NAMES, Failure, Transcript
from ues.models.endpoint_usage import Usage

SKILL = ".claude/skills/minutes/SKILL.md"
CHAT = {"input_tokens": 10, "output_tokens": 2}
MODEL = {"inputTokens": 10, "outputTokens": 2}
INIT = {"type": "system", "subtype": "init"}


class Read:
    def __init__(self, agent, *lines):
        self.events = []
        self.transcript = Transcript(self.events.append)
        reader = stream_readers()[agent](self.transcript)
        for line in lines:
            reader.feed(json.dumps(line).encode())
        self.receipt = self.transcript.receipt(agent=agent, source="recorded", output_digest="")

    @property
    def told(self):
        return [each for each in self.events if isinstance(each, Said | ToolCalled | ToolReturned)]

    @property
    def ending(self):
        return self.receipt.status, self.receipt.usage_coverage


def says(*content, **more):
    return {"type": "assistant", "message": {"content": content}, **more}


def calls(name, id="t", **arguments):
    return says({"type": "tool_use", "id": id, "name": name, "input": arguments})


def returns(id="t", details=None, **block):
    content = [{"type": "tool_result", "tool_use_id": id, **block}]
    return {"type": "user", "message": {"content": content}, "tool_use_result": details}


def result(**more):
    return {"type": "result", "usage": CHAT, **more}


def step(**part):
    whole = {"reason": "stop", "tokens": {"input": 10, "output": 2}, **part}
    return {"type": "step_finish", "part": whole}


def tool(name, status="completed", output="", **arguments):
    state = {"status": status, "input": arguments, "output": output}
    return {"type": "tool_use", "part": {"tool": name, "callID": "t", "id": "p", "state": state}}


def item(kind, phase="completed", **more):
    return {"type": f"item.{phase}", "item": {"id": "t", "type": kind, **more}}


TURN = {"type": "turn.completed", "usage": CHAT}
RUNS = {
    "claude": lambda name: [each | {"session_id": name} for each in (INIT, says(), result())],
    "opencode": lambda name: [
        each | {"sessionID": name} for each in ({"type": "step_start"}, tool("bash"), step())
    ],
    "codex": lambda name: [
        {"type": "thread.started", "thread_id": name},
        {"type": "turn.started"},
        TURN,
    ],
}


@pytest.mark.parametrize("agent", RUNS)
def test_a_stream_holds_one_whole_run(agent):
    one, other = RUNS[agent]("one"), RUNS[agent]("other")
    assert Read(agent, *one).ending == ("completed", "COMPLETE")
    assert Read(agent, *one[:-1]).receipt.status == "error"
    interleaved = [line for pair in zip(one, other, strict=True) for line in pair]
    for lines in (
        one + other,
        one[:-1] + other,
        one + one,
        one + one[:1],
        one[:-1] + other[:1],
        interleaved,
    ):
        read = Read(agent, *lines)
        assert read.receipt.usage_coverage != "COMPLETE"
        assert "second run" in read.receipt.error


@pytest.mark.parametrize(
    ("agent", "more"),
    [
        ("claude", INIT),
        ("claude", says()),
        ("opencode", {"type": "step_start"}),
        ("codex", {"type": "turn.started"}),
        ("codex", TURN),
    ],
)
def test_an_ending_does_not_cover_what_follows_it(agent, more):
    assert Read(agent, *RUNS[agent]("one"), more).ending == ("error", "PARTIAL")


def test_claude_may_go_on_after_a_result_but_not_in_another_session():
    one, other = RUNS["claude"]("one"), RUNS["claude"]("other")
    assert Read("claude", *one, *one[1:], result()).ending == ("completed", "COMPLETE")
    assert Read("claude", *one[:-1], other[-1]).receipt.status == "error"


def test_calls_without_an_id_or_arguments_are_all_read():
    nameless = [{"type": "tool_use", "name": "Skill", "input": {"skill": name}} for name in "ab"]
    receipt = Read(
        "claude", says(*nameless, {"type": "tool_use", "name": "Skill"}), result()
    ).receipt
    assert (receipt.status, receipt.skills_loaded) == ("completed", ["a", "b"])


def test_a_dated_event_that_is_written_twice_counts_once():
    first, second = (tool("bash") | {"timestamp": time} for time in (1, 2))
    assert Read("opencode", first, first, second).receipt.tool_calls == 2
    assert Read("opencode", tool("bash"), tool("bash")).receipt.tool_calls == 2


def test_notices_are_no_second_run():
    hook = {"type": "system", "subtype": "hook_started", "session_id": "earlier"}
    first, *rest = RUNS["claude"]("one")
    read = Read("claude", hook, first, first, *rest, hook, {"type": "new"}, [1])
    assert (read.ending, read.transcript.retrying) == (("completed", "COMPLETE"), None)


def test_claudes_events():
    words = {"type": "text", "text": "mine"}
    read = Read(
        "claude",
        says({"type": "thinking"}, words),
        says({**words, "text": "a subagent's"}, parent_tool_use_id="t"),
        {"type": "assistant", "message": {"model": "<synthetic>", "content": "the client's"}},
        {"type": "user", "message": {"content": "a prompt"}},
        calls("Bash", command="ls"),
        returns(content=[words, words], details="text"),
        returns("u", content="no", is_error=True),
        returns("v", details={"success": False}),
        result(),
    )
    assert read.told == [
        Said("mine"),
        ToolCalled("t", "Bash", {"command": "ls"}),
        ToolReturned("t", True, "mine\nmine"),
        ToolReturned("u", False, "no"),
        ToolReturned("v", False, ""),
    ]
    assert (read.receipt.status, read.transcript.text) == ("completed", "mine")
    assert Read("claude", says(words), result(result="last")).transcript.text == "last"


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ({"is_error": True, "result": "gone"}, "gone"),
        ({"api_error_status": 500}, "marked as an error"),
        ({"subtype": "error_max_turns", "errors": ["one", "two"]}, "one; two"),
        ({"terminal_reason": "aborted"}, "cut short: aborted"),
        ({"stop_reason": "max_tokens"}, "cut short"),
        ({"permission_denials": [{"tool_name": "Skill"}]}, "permission to use Skill"),
    ],
)
def test_each_sign_of_failure_in_claudes_result_is_enough(ending, cause):
    assert cause in Read("claude", result(**ending)).receipt.error


@pytest.mark.parametrize("mark", ["is_api_error_message", "error"])
def test_a_later_success_does_not_undo_an_api_error(mark):
    message = {"model": "<synthetic>", "content": "refused"}
    assert (
        Read("claude", {"type": "assistant", "message": message, mark: 1}, result()).receipt.error
        == "refused"
    )


@pytest.mark.parametrize(
    ("lines", "total", "coverage", "cost"),
    [
        ([result(modelUsage={"a": MODEL, "b": MODEL}, total_cost_usd=1)], 24, "COMPLETE", 1),
        ([result(modelUsage={"a": MODEL, "b": {}}, total_cost_usd=0)], 12, "PARTIAL", None),
        ([calls("Agent"), calls("Read"), result()], 12, "PARTIAL", None),
        ([calls("Read"), result()], 12, "COMPLETE", None),
        ([calls("Task"), result(modelUsage={"a": MODEL})], 12, "COMPLETE", None),
        ([{**says(), "message": {"usage": CHAT}}] * 2 + [result(usage=None)], 24, "PARTIAL", None),
        (
            [
                result(total_cost_usd=1),
                result(total_cost_usd=2, modelUsage={"a": {**MODEL, "costBasis": "unknown"}}),
            ],
            12,
            "COMPLETE",
            None,
        ),
    ],
)
def test_claudes_totals(lines, total, coverage, cost):
    receipt = Read("claude", *lines).receipt
    got = receipt.usage.total_tokens, receipt.usage_coverage, receipt.cost_usd
    assert (receipt.status, got) == ("completed", (total, coverage, cost))


@pytest.mark.parametrize(
    ("agent", "lines", "loaded"),
    [
        ("claude", [calls("Skill", skill="/minutes"), returns()], True),
        ("claude", [calls("Skill", skill="minutes"), result(), result()], True),
        ("claude", [calls("Other", skill="minutes"), returns()], False),
        ("claude", [calls("Read", file_path=SKILL.replace("/", "\\")), returns()], True),
        ("claude", [calls("Read", file_path="minutes/SKILL.md"), result()], False),
        ("claude", [calls("Bash", command=f"cat {SKILL}"), returns()], True),
        ("claude", [calls("Bash", command=f"cat {SKILL}"), returns(is_error=True)], False),
        ("claude", [calls("Bash", command="cat minutes/SKILL.md"), returns()], False),
        ("opencode", [tool("read", filePath=SKILL)], True),
        ("opencode", [tool("read", path=SKILL)], True),
        ("opencode", [tool("skill", id="minutes")], True),
        ("opencode", [tool("write", path=SKILL, id="minutes")], False),
        ("opencode", [tool("shell", command=f"head notes/a {SKILL}")], True),
        ("opencode", [tool("bash", command="cat minutes/SKILL.md")], False),
        (
            "opencode",
            [tool("bash", output="name: minutes", command="cat .claude/skills/*/SKILL.md")],
            True,
        ),
        ("opencode", [tool("bash", output="name: other", command=f"cat {SKILL}")], True),
    ],
)
def test_what_loads_a_skill(agent, lines, loaded):
    events = Read(agent, *lines).events
    assert [each.name for each in events if isinstance(each, SkillLoaded)] == ["minutes"] * loaded


@pytest.mark.parametrize("offered", [["minutes"], []])
def test_a_skill_that_opens_the_prompt_is_loaded_if_claude_offers_it(offered):
    events = []
    reader = ClaudeReader(Transcript(events.append), "minutes")
    reader.feed(json.dumps({**INIT, "slash_commands": offered}).encode())
    assert events == [SkillLoaded(name) for name in offered]


def test_a_flood_of_unanswered_loads_is_an_error():
    loads = (calls("Skill", str(n), skill=str(n)) for n in range(MAX_NAMES + 5))
    assert "different skills" in Read("claude", *loads, result()).receipt.error


@pytest.mark.parametrize(
    ("agent", "notice"),
    [
        ("claude", {"type": "system", "subtype": "api_retry", "error": "x", "error_status": 429}),
        ("codex", {"type": "error", "message": "status 429"}),
    ],
)
def test_a_retry_is_known_and_is_no_failure(agent, notice):
    assert Read(agent, notice).transcript.retrying.kind == "RATE_LIMIT"
    assert Read(agent, notice, *RUNS[agent]("one")).receipt.status == "completed"


def test_opencodes_events():
    failed = {"tool": "bash", "id": "u", "state": {"status": "error", "error": "no"}}
    read = Read(
        "opencode",
        {"type": "text", "part": {"text": "mine"}},
        tool("bash", output="a", command="ls"),
        tool("invalid"),
        {"type": "tool_use", "part": failed},
        step(reason=None),
    )
    assert read.told == [
        Said("mine"),
        *(ToolCalled("t", "bash", {"command": "ls"}), ToolReturned("t", True, "a")),
        *(ToolCalled("t", "invalid", {}), ToolReturned("t", False, "")),
        *(ToolCalled("u", "bash", {}), ToolReturned("u", False, "no")),
    ]
    assert read.ending == ("completed", "COMPLETE")


def test_a_step_without_tokens_is_unmeasured():
    assert Read("opencode", step(tokens=None)).ending == ("completed", "UNAVAILABLE")


def test_opencodes_steps_are_summed_once_each():
    tokens = {"input": 10.0, "output": 2, "reasoning": 3, "cache": {"read": 5, "write": 1}}
    first, second = (step(id=name, tokens=tokens, cost=0.25) for name in "ab")
    receipt = Read("opencode", first, first, second).receipt
    assert (receipt.usage, receipt.cost_usd) == (Usage(32, 10, 10, 2, 6), 0.5)


@pytest.mark.parametrize("bad", [{"output": None}, {"reasoning": "3"}, {"input": 2**53}])
def test_one_bad_count_spoils_a_step_and_its_cost(bad):
    receipt = Read("opencode", step(tokens={"input": 1, "output": 1, **bad}, cost=1)).receipt
    assert (receipt.status, receipt.usage, receipt.cost_usd) == ("completed", None, None)


@pytest.mark.parametrize("cost", [True, "1", -1, 2**53])
def test_what_is_no_price_is_no_cost(cost):
    receipt = Read("opencode", step(cost=cost)).receipt
    assert (receipt.status, receipt.cost_usd) == ("completed", None)


@pytest.mark.parametrize(
    ("event", "error", "coverage"),
    [
        ({"error": "gone"}, "error: gone", "PARTIAL"),
        ({"message": "gone"}, "error: gone", "PARTIAL"),
        ({"error": {"name": "Api", "data": {"statusCode": 500}}}, "Api: (HTTP 500)", "COMPLETE"),
        ({"error": {"type": "api", "status": 500}}, "api: (HTTP 500)", "COMPLETE"),
    ],
)
def test_only_a_refused_request_is_known_to_cost_nothing(event, error, coverage):
    receipt = Read("opencode", step(reason="tool-calls"), {"type": "error", **event}).receipt
    assert (receipt.error, receipt.usage_coverage) == (error, coverage)


@pytest.mark.parametrize(
    ("agent", "starts", "ends"),
    [
        ("opencode", {"type": "step_start"}, step()),
        ("claude", calls("Bash"), returns()),
        ("codex", item("command_execution", "started"), item("command_execution")),
    ],
)
def test_a_running_tool_is_progress(agent, starts, ends, monkeypatch):
    running, done = Read(agent, starts).transcript, Read(agent, starts, ends).transcript
    later = time.monotonic() + 100
    monkeypatch.setattr("ues.agents.transcript.time.monotonic", lambda: later)
    assert done.last_progress() < running.last_progress() == later


def test_codexs_events():
    read = Read(
        "codex",
        item("agent_message", "started", text="half"),
        item("agent_message", text="mine"),
        item("reasoning"),
        item("command_execution", "started", command="ls"),
        item("command_execution", command="ls", exit_code=1, aggregated_output="no"),
        item("mcp_tool_call", tool="ping", arguments={"a": 1}, status="failed"),
        item("collab_tool_call"),
        TURN,
    )
    assert read.told == [
        Said("mine"),
        *(ToolCalled("t", "command_execution", {"command": "ls"}), ToolReturned("t", False, "no")),
        *(ToolCalled("t", "ping", {"a": 1}), ToolReturned("t", False, "")),
        *(ToolCalled("t", "collab_tool_call", {}), ToolReturned("t", True, "")),
    ]
    assert read.ending == ("completed", "PARTIAL")


def test_codexs_endings():
    assert Read("codex", {"type": "turn.completed"}).ending == ("completed", "UNAVAILABLE")
    assert Read("codex", {"type": "turn.failed"}, TURN).transcript.failure == Failure(
        "the turn failed", "OTHER"
    )
    assert Read("codex", {"type": "error", "message": "gone"}).receipt.error == "gone"


def test_a_refused_call_voids_only_a_recording_that_ends_on_it(tmp_path):
    refused = result(permission_denials=[{"tool_name": "Bash"}])
    assert Read("claude", refused).receipt.status == "completed"
    (tmp_path / "run.jsonl").write_text(json.dumps(refused))
    assert "permission to use Bash" in read_recording(tmp_path / "run.jsonl", "claude").error


def test_a_late_background_turn_adds_to_the_answer():
    late = result(result="No news.", origin={"kind": "task-notification"})
    read = Read("claude", result(result="42 entries."), late)
    assert read.transcript.text == "42 entries.\n\nNo news."
