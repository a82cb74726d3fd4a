"""The built-in agent on each provider's API, against the scripted model's strict rules."""

import json

import pytest

from ues.agents.scripted.script import Step
from ues.models import translation

MODELS = {
    "anthropic:claude-sonnet-5-5": "messages",
    "google:gemini-3-flash-preview": "gemini",
    "openai:gpt-6.2-sol": "responses",
    "deepseek:deepseek-v4-pro": "chat",
    "gemini-3-flash-preview": "chat",
    "gpt-5.6-terra": "responses",
    "qwen3:32b": "chat",
}
TOKENS = {"input": 100, "output": 30, "reasoning": 20}
READ = {"tool": "read", "arguments": {"path": "a.txt"}, "think": "Look first.", "usage": TOKENS}
PONDERS = Step(say="Done.", think="Hmm. " * 8000)


@pytest.fixture(autouse=True)
def a_file(workspace):
    (workspace / "a.txt").write_text("alpha\n")


@pytest.mark.parametrize("model", MODELS)
def test_reasoning_goes_back_through_a_resume_and_a_compaction(play, tmp_path, model):
    session = tmp_path / "session"
    bulky = {"write": "b.txt", "content": "b" * 12_000, "think": "Write.", "usage": TOKENS}
    first = play([bulky, bulky], model=model, session=session, max_turns=2)
    assert (first.receipt.ending, first.requests[-1].protocol) == ("turn-limit", MODELS[model])
    usage = first.receipt.usage
    assert (usage.total_tokens, usage.reasoning_tokens) == (260, None if "claude" in model else 40)
    too_long = {"fail": 400, "message": "prompt is too long"}
    second = play([too_long, READ, READ], model=model, session=session)
    assert (second.receipt.error, second.receipt.context.compactions) == (None, 1)
    assert second.outputs == ["alpha\n"] * 2


@pytest.mark.parametrize("model", MODELS)
def test_the_scripted_model_refuses_a_turn_without_its_reasoning(play, monkeypatch, model):
    monkeypatch.setattr(translation, "_must_go_back", lambda _: False)
    receipt = play([READ], model=model).receipt
    # For a call with no signature, the library sends the placeholder that Gemini documents.
    assert ("scripted model:" in str(receipt.error)) == (MODELS[model] != "gemini")


def test_anthropic_is_asked_to_cache(play):
    step = {"say": "Done.", "usage": {"input": 100, "output": 1, "cached": 80}}
    played = play([step], model="anthropic:claude-sonnet-5")
    assert played.receipt.usage.cached_input_tokens == 80
    assert "cache_control" in played.requests[0].body["system"][-1]


@pytest.mark.parametrize("model", MODELS)
def test_a_model_that_thinks_at_length_gets_room(play, model):
    played = play(lambda _: PONDERS, model=model)
    assert (played.receipt.status, played.receipt.warnings) == ("completed", ())
    assert played.receipt.usage.output_tokens > 8192 + 10_000


def test_a_limit_that_the_user_set_is_kept_and_named(play):
    played = play(lambda _: PONDERS, max_output_tokens=500)
    assert {request.reply_limit for request in played.requests} == {500}
    assert "at 500 tokens, reasoning included. Raise max_output_tokens" in played.receipt.error


def test_a_limit_above_the_models_own_is_lowered(play):
    refusal = Step(fail=400, message="max_tokens is too large")
    played = play(lambda request: refusal if request.reply_limit > 4096 else "Done.")
    assert [request.reply_limit for request in played.requests] == [8192, 4096]


def test_room_that_overflows_the_window_is_taken_back_in_part(play):
    refusal = Step(fail=400, message="the maximum context length is 20000 tokens")
    played = play(lambda request: refusal if request.reply_limit > 20_000 else PONDERS)
    assert [request.reply_limit for request in played.requests] == [8192, 32_768, 16_384]
    assert played.receipt.status == "completed"


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("anthropic:claude-sonnet-5", '"effort": "low"'),
        ("google:gemini-3-flash-preview", '": "low"'),
        ("openai:gpt-6.2-sol", '"effort": "low"'),
        ("qwen3:32b", '"reasoning_effort": "low"'),
    ],
)
def test_the_reasoning_effort_is_translated(play, model, sent):
    played = play([], model=model, reasoning_effort="low")
    assert sent in json.dumps(played.requests[0].body).lower()
