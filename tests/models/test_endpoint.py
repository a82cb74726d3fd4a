import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ues.agents.scripted.server import ScriptedModel
from ues.errors import UesError
from ues.models.endpoint import Endpoint, EndpointSettings
from ues.models.endpoint_failure import ProviderError, classify_failure
from ues.models.endpoint_usage import Usage

HELLO = [{"role": "user", "content": "hello"}]
KEY = "dummy-key-0123456789"


def endpoint(server, **settings):
    return Endpoint("m", EndpointSettings(base_url=server.url, **settings))


def test_a_tool_call_then_an_answer():
    tokens = {"input": 100, "cached": 40, "output": 5}
    steps = [{"tool": "add", "arguments": {"a": 1}, "usage": tokens}, {"say": "two"}]
    with ScriptedModel(steps) as server:
        model = endpoint(server)
        first = model.chat(HELLO, temperature=0)
        [call] = first.tool_calls
        result = {"role": "tool", "tool_call_id": call.id, "content": "2"}
        second = model.chat([*HELLO, first.message, result])
    assert (call.name, call.arguments) == ("add", {"a": 1})
    assert first.usage == Usage(100, 5, cached_input_tokens=40)
    assert (second.text, second.synthetic) == ("two", True)
    assert server.requests[0].body["temperature"] == 0


def test_broken_arguments_and_missing_usage_are_none():
    with ScriptedModel([{"tool": "add", "arguments": '{"a": ', "usage": False}]) as server:
        reply = endpoint(server).chat(HELLO)
    assert reply.tool_calls[0].arguments is None
    assert reply.usage is None


def test_recovers_from_500_and_429():
    steps = [{"fail": 500, "times": 1}, {"fail": 429, "times": 1}, {"say": "at last"}]
    with ScriptedModel(steps) as server:
        assert endpoint(server).chat(HELLO).text == "at last"
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("step", "failure", "tries"),
    [
        ({"fail": 401}, "AUTH", 1),
        ({"fail": 400, "message": "exceeds the available context size"}, "CONTEXT_TOO_LARGE", 1),
        ({"fail": 429}, "RATE_LIMIT", 3),
        ({"fail": 400, "message": "Your credit balance is too low"}, "QUOTA", 1),
        ({"say": ""}, "NO_TOKEN", 1),
        ({"fail": 503}, "PROVIDER_5XX", 3),
        ({"fail": 400}, "OTHER", 1),
    ],
)
def test_failures_are_classed(step, failure, tries):
    with ScriptedModel([step]) as server, pytest.raises(ProviderError) as raised:
        endpoint(server).chat(HELLO)
    assert (raised.value.failure, len(server.requests)) == (failure, tries)


def test_a_silent_server_is_a_timeout():
    slow = [{"say": "late", "delay_seconds": 30}]
    with ScriptedModel(slow) as server, pytest.raises(ProviderError) as raised:
        endpoint(server, retries=0).chat(HELLO, timeout=0.05)
    assert raised.value.failure == "TIMEOUT"


def test_a_number_in_a_message_is_no_status():
    assert classify_failure("cannot parse line 401 of 500") == "OTHER"
    assert classify_failure("unexpected status 502") == "PROVIDER_5XX"


def test_the_key_is_sent_and_never_shown(monkeypatch):
    monkeypatch.setenv("UES_API_KEY", KEY)
    echoing = [{"fail": 401, "message": f"bad key {KEY}"}]
    with ScriptedModel(echoing) as server, pytest.raises(ProviderError) as raised:
        endpoint(server).chat(HELLO)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in str(raised.value)


def test_the_openai_key_goes_only_to_the_openai_address(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ScriptedModel([]) as server:
        endpoint(server).chat(HELLO)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        Endpoint("m").chat(HELLO)
    assert [KEY in sent.headers["authorization"] for sent in server.requests] == [False, True]


def test_there_is_no_default_address(monkeypatch):
    with pytest.raises(UesError, match="UES_BASE_URL"):
        Endpoint("m")
    monkeypatch.setenv("UES_BASE_URL", "localhost:11434")
    with pytest.raises(UesError, match="http or https"):
        Endpoint("m")


def test_first_requests_from_several_threads_share_one_event_loop(monkeypatch):
    connection = pytest.importorskip("ues.models.connection")
    loops, new_loop = [], asyncio.new_event_loop

    def slow_to_start():
        time.sleep(0.1)
        loops.append(new_loop())
        return loops[-1]

    connection._event_loop.cache_clear()
    with ScriptedModel([{"say": "hi"}]) as server, ThreadPoolExecutor(4) as pool:
        monkeypatch.setattr(asyncio, "new_event_loop", slow_to_start)
        shared = endpoint(server)
        replies = list(pool.map(lambda _: shared.chat(HELLO).text, range(4)))
    assert (replies, len(loops)) == (["hi"] * 4, 1)
