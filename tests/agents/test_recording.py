import hashlib
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ues.agents.recording import read_recording
from ues.agents.registry import stream_readers
from ues.agents.transcript import Transcript
from ues.errors import InputError

# What the server that these were recorded against had reported: input, cached, output.
TOTALS = {
    "tool": (6000, 2400, 300),
    "skill": (3000, 1200, 150),
    "subagent": (4000, 1600, 200),
    "error-midrun": (1000, 400, 50),
    "real-smollm2": (1963, 960, 64),
}
FAILURES = {"500": "PROVIDER_5XX", "429": "RATE_LIMIT", "401": "AUTH", "midrun": "OTHER"}
RESULT = {"type": "result", "subtype": "success", "is_error": False}


def step(reason="stop", **tokens):
    tokens = {"input": 10, "output": 2, "cache": {"read": 5, "write": 0}, **tokens}
    return {"type": "step_finish", "part": {"reason": reason, "tokens": tokens}}


def message(*content, output=1):
    usage = {"input_tokens": 100, "output_tokens": output}
    return {"type": "assistant", "message": {"id": "m1", "usage": usage, "content": content}}


def with_openings(agent, events):
    """Adds the events that open a run or a step, which these tests are not about."""
    if agent == "claude":
        yield {"type": "system", "subtype": "init"}
    if agent == "codex":
        yield from ({"type": "thread.started"}, {"type": "turn.started"})
    is_open = agent != "opencode"
    for event in events:
        kind = event.get("type") if isinstance(event, dict) else None
        if not is_open and kind in ("text", "tool_use", "step_finish"):
            yield {"type": "step_start"}
            is_open = True
        if kind == "step_finish":
            if event["part"].get("reason") == "tool-calls":
                yield {"type": "tool_use", "part": {"tool": "ls", "state": {"status": "completed"}}}
            is_open = agent != "opencode"
        yield event


@pytest.fixture
def read(tmp_path):
    def run(agent, *events):
        events = list(with_openings(agent, events))
        lines = [event if isinstance(event, str) else json.dumps(event) for event in events]
        (tmp_path / "run.jsonl").write_text("\n".join(lines), encoding="utf-8")
        return read_recording(tmp_path / "run.jsonl", agent)

    return run


def test_recorded_streams_give_their_totals_or_say_that_they_do_not(shared_data):
    files = sorted((shared_data / "agent-streams").glob("*.jsonl"))
    assert len(files) >= 31
    for file in files:
        client, _, case = file.stem.replace("claude-code", "claude").partition("-")
        receipt = read_recording(file, client.rstrip("12"))
        usage = receipt.usage
        got = usage and (usage.input_tokens, usage.cached_input_tokens, usage.output_tokens)
        expected = TOTALS.get(case), "COMPLETE"
        if case not in TOTALS or file.stem == "codex-error-midrun":
            expected = None, "UNAVAILABLE"
        elif case == "subagent" and client != "claude":
            expected = (3000, 1200, 150), "PARTIAL"
        assert (got, receipt.usage_coverage) == expected, file.name
        assert receipt.failure_class == FAILURES.get(case.removeprefix("error-")), file.name
        assert receipt.status == ("error" if "error" in case else "completed"), file.name
        assert receipt.skills_loaded == ["greeting-style"] * (case == "skill"), file.name
        assert receipt.tool_calls == {"tool": 2, "skill": 1}.get(case, receipt.tool_calls)
        assert receipt.cost_usd is None, file.name


def test_repeated_usage_counts_once(read):
    result = {**RESULT, "usage": {"input_tokens": 100, "output_tokens": 40}}
    whole = read("claude", message(), message(), message(), result)
    assert (whole.usage.input_tokens, whole.usage.output_tokens) == (100, 40)
    assert (whole.usage_coverage, whole.usage.cached_input_tokens) == ("COMPLETE", None)
    cut = read("claude", message(), message(), message(output=7))
    assert (cut.usage.total_tokens, cut.usage_coverage, cut.status) == (107, "PARTIAL", "error")


@pytest.mark.parametrize("bad", [-1, 1.5, "10", True, None, float("nan")])
def test_a_step_without_valid_usage_makes_the_sum_partial(read, bad):
    receipt = read("opencode", step("tool-calls", input=bad), step())
    assert (receipt.usage.total_tokens, receipt.usage_coverage) == (17, "PARTIAL")
    assert receipt.first_input_tokens is None


@pytest.mark.parametrize("reason", ["tool-calls", "length", "unknown"])
def test_a_last_step_that_did_not_stop_is_an_error(read, reason):
    assert reason in read("opencode", step(reason)).error


def test_noise_is_skipped_and_a_damaged_event_is_not(read):
    lines = "\ufeff" + json.dumps({"type": "step_start"}), json.dumps(step()) + "\r"
    clean = read("opencode", *lines, "", "warning: x", "{ a: 1 }")
    assert (clean.status, clean.usage_coverage) == ("completed", "COMPLETE")
    for damaged in (json.dumps(step())[:30], '{"ty', "oops" + json.dumps(step())):
        receipt = read("opencode", damaged, step())
        assert (receipt.error, receipt.usage_coverage) == (
            ("line 1 of the stream is unreadable", "PARTIAL")
        )


def test_half_an_emoji_is_no_damage(read):
    assert read("opencode", {"type": "text", "part": {"text": "\ud83d"}}, step()).error is None


def test_a_failed_load_is_no_load(read):
    call = {"type": "tool_use", "id": "t", "name": "Skill", "input": {"skill": "minutes"}}
    refusal = {"type": "tool_result", "tool_use_id": "t", "is_error": True}
    refused = {"type": "user", "message": {"content": [refusal]}}
    assert read("claude", message(call), refused, RESULT).skills_loaded == []
    assert read("claude", message(call), RESULT).skills_loaded == ["minutes"]
    part = {"tool": "skill", "state": {"status": "error", "input": {"name": "minutes"}}}
    assert read("opencode", {"type": "tool_use", "part": part}, step()).skills_loaded == []


@pytest.mark.parametrize(
    ("command", "code", "output", "skills"),
    [
        ("bash -lc \"sed -n '1,200p' s/a/SKILL.md; cat s/b/SKILL.md\"", 0, "", ["a", "b"]),
        ("cat s/a/SKILL.md && ls missing", 2, "---\nname: a\n", ["a"]),
        ("cd s/a && cat SKILL.md", 0, "---\nname: a\n", ["a"]),
        ("cat s/a/SKILL.md", 1, "", []),
        ("cat s/a/SKILL.md || true", 0, "cat: s/a/SKILL.md: No such file or directory", []),
        ("ls s/a/SKILL.md", 0, "s/a/SKILL.md", []),
        ("cat notes > s/a/SKILL.md", 0, "", []),
    ],
)
def test_codex_loads_a_skill_by_printing_it(read, command, code, output, skills):
    item = {"type": "command_execution", "command": command, "exit_code": code}
    event = {"type": "item.completed", "item": {**item, "aggregated_output": output}}
    assert read("codex", event).skills_loaded == skills


def test_an_error_shows_no_credential(read):
    said = "Incorrect API key provided: sk-dummy0123456789 at https://me:hunter2@localhost/v1"
    receipt = read("codex", {"type": "turn.failed", "error": {"message": said}})
    assert (
        receipt.error == "Incorrect API key provided: [redacted] at https://[redacted]@localhost/v1"
    )


def test_a_scripted_id_marks_a_recording(read):
    scripted = {
        "type": "assistant",
        "message": {**message()["message"], "id": "msg_ues-scripted-1"},
    }
    assert [read("claude", event, RESULT).source for event in (scripted, message())] == [
        "synthetic",
        "recorded",
    ]


def test_the_wrong_file_or_agent_is_named(read, tmp_path):
    with pytest.raises(InputError, match="try --agent opencode"):
        read("codex", *[step()] * 3)
    with pytest.raises(InputError, match="holds no event of opencode"):
        read("opencode", "just words")
    (tmp_path / "wide").write_text(json.dumps(step()), encoding="utf-16")
    with pytest.raises(InputError, match="UTF-16"):
        read_recording(tmp_path / "wide", "opencode")
    with pytest.raises(InputError, match="cannot be read"):
        read_recording(tmp_path, "codex")
    assert read("claude").status == "error"


def test_a_line_past_the_limit_is_cut_and_the_rest_is_read(read, tmp_path, monkeypatch):
    monkeypatch.setattr("ues.agents.recording.CHUNK_BYTES", 100)
    monkeypatch.setattr("ues.agents.recording.MAX_LINE_BYTES", 200)
    assert read("opencode", "x" * 400 + '"type"', step(), step()).usage.total_tokens == 34
    assert read("opencode", "x" * 400 + '"type"', step()).error is None
    receipt = read("opencode", "", {"type": "text", "part": {"text": "x" * 900}}, step())
    assert receipt.error == "line 3 of the stream is unreadable"
    whole = (tmp_path / "run.jsonl").read_bytes()
    assert receipt.output_digest == hashlib.sha256(whole).hexdigest()


def test_memory_does_not_grow_with_the_stream(tmp_path):
    def peak(steps):
        (tmp_path / "long").write_text((json.dumps(step()) + "\n") * steps)
        tracemalloc.start()
        usage = read_recording(tmp_path / "long", "opencode").usage
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert usage.total_tokens == 17 * steps
        return most

    assert peak(24_000) < 1.2 * peak(10_000)


KEYS = ["part", "item", "message", "usage", "tokens", "content", "error", "state", "modelUsage"]
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from([*KEYS, "type"]), inner),
    max_leaves=8,
)


@pytest.mark.parametrize("agent", stream_readers())
@given(data=st.data())
def test_events_of_any_shape_give_a_receipt(agent, data):
    reader = stream_readers()[agent](Transcript())
    kind = data.draw(st.sampled_from(sorted(reader.event_types)))
    body = data.draw(st.dictionaries(st.sampled_from(KEYS), VALUES))
    reader.feed(json.dumps({**body, "type": kind}).encode())
    receipt = reader.transcript.receipt(agent=agent, source="recorded", output_digest="")
    assert (
        json.loads(json.dumps(receipt.model_dump(mode="json"), allow_nan=False))["usageCoverage"]
        != "COMPLETE"
    )


def test_the_command(cli):
    stream = '{"type": "step_start"}\n' + json.dumps(step()) + "\n"
    done = cli("receipt", "-", "--agent", "opencode", stdin=stream)
    assert (done.code, done.json["status"], done.json["skillsLoaded"]) == (0, "completed", [])
    counts = {"inputTokens": 15, "cachedInputTokens": 5, "outputTokens": 2, "totalTokens": 17}
    assert counts.items() <= done.json["usage"].items()
    assert done.json["outputDigest"] == hashlib.sha256(stream.encode()).hexdigest()
    failed = cli("receipt", "-", "--agent", "opencode", "--text", stdin='{"type": "step_start"}')
    assert (failed.code, "tokens  unavailable" in failed.out) == (1, True)
    assert cli("receipt", "absent", "--agent", "codex").code == 2
