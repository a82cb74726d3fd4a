"""Addresses and keys, each provider's errors, proxies, and servers that drop context."""

import asyncio
import json
import socket
import socketserver
import threading
from contextlib import nullcontext

import pytest

from ues.agents.scripted.server import ScriptedModel
from ues.errors import UesError
from ues.models.dropped_context import ContextWatch
from ues.models.endpoint import Endpoint, EndpointSettings
from ues.models.endpoint_failure import ProviderError
from ues.models.endpoint_usage import Usage
from ues.models.providers import find_target

HELLO = [{"role": "user", "content": "hello"}]
KEY = "dummy-key-0123456789"
CLAUDE, GEMINI, GPT = "anthropic:claude-sonnet-5", "google:gemini-3-flash", "openai:gpt-6.2-sol"


def at(server, model="m", **settings):
    return Endpoint(model, EndpointSettings(base_url=server.url, **settings), bound=True)


def completion(read=9, **message):
    usage = {"prompt_tokens": read, "completion_tokens": 2}
    return 200, {"choices": [{"message": message or {"content": "hi"}}], "usage": usage}


@pytest.mark.parametrize(
    ("name", "address", "found"),
    [
        ("qwen3:8b", "http://box/v1", ("compatible", "qwen3:8b", "box", "general")),
        ("openai/x", "http://box/v1", ("compatible", "openai/x", "box", "general")),
        ("compatible:openai:x", "http://box/v1", ("compatible", "openai:x", "box", "general")),
        ("x", "https://api.anthropic.com/v1", ("anthropic", "x", "api.anthropic.com", "general")),
        ("anthropic:x", "http://box/v1", ("anthropic", "x", "api.anthropic.com", "anthropic")),
        ("anthropic/x", "", ("anthropic", "x", "api.anthropic.com", "anthropic")),
        ("gemini:x", "", ("google", "x", "generativelanguage.googleapis.com", "google")),
    ],
)
def test_a_key_goes_only_to_its_own_address(monkeypatch, name, address, found):
    monkeypatch.setenv("UES_BASE_URL", address)
    for start, key in (("UES", "general"), ("ANTHROPIC", "anthropic"), ("GOOGLE", "google")):
        monkeypatch.setenv(f"{start}_API_KEY", key)
    target = find_target(name, None, None, bound=False)
    assert (target.provider.name, target.model, target.base_url.split("/")[2], target.key) == found


def test_a_missing_key_is_named():
    with pytest.raises(UesError, match="export DEEPSEEK_API_KEY"):
        Endpoint("deepseek:deepseek-chat")


@pytest.mark.parametrize("model", [CLAUDE, GEMINI, GPT])
def test_a_bound_address_gets_no_exported_key(monkeypatch, model):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, KEY)
    with ScriptedModel([]) as server:
        assert at(server, model).chat(HELLO).synthetic
    assert KEY not in str(server.requests[0].headers)


def google(code, status, message):
    return code, {"error": {"code": code, "status": status, "message": message}}


def anthropic(status, kind, message):
    return status, {"type": "error", "error": {"type": kind, "message": message}}


def openai(status, code, message):
    return status, {"error": {"type": code, "code": code, "message": message}}


BAD_KEY = google(400, "INVALID_ARGUMENT", "API key not valid.")
TOO_LONG = google(400, "INVALID_ARGUMENT", "The input token count (9) exceeds the maximum")
OVER_QUOTA = "You exceeded your current quota"


@pytest.mark.parametrize(
    ("model", "answer", "failure", "tries", "shown"),
    [
        (GEMINI, BAD_KEY, "AUTH", 1, "API key not valid"),
        ("m", (400, [BAD_KEY[1]]), "AUTH", 1, "API key not valid"),
        ("m", (400, [TOO_LONG[1]]), "CONTEXT_TOO_LARGE", 1, "input token count"),
        (GEMINI, google(429, "RESOURCE_EXHAUSTED", OVER_QUOTA), "RATE_LIMIT", 2, OVER_QUOTA),
        (GPT, openai(429, "insufficient_quota", OVER_QUOTA), "QUOTA", 1, OVER_QUOTA),
        (GPT, openai(404, "model_not_found", "no such model"), "OTHER", 1, "HTTP 404: no such"),
        (CLAUDE, anthropic(529, "overloaded_error", "Overloaded"), "PROVIDER_5XX", 2, "Overloaded"),
        (CLAUDE, anthropic(400, "x", "prompt is too long"), "CONTEXT_TOO_LARGE", 1, "too long"),
        ("deepseek:x", openai(402, "x", "Insufficient Balance"), "QUOTA", 1, "Insufficient"),
        ("openrouter:a/b", (200, openai(0, 502, "upstream")[1]), "PROVIDER_5XX", 2, "upstream"),
        ("m", (200, openai(0, 429, "slow down")[1]), "RATE_LIMIT", 2, "slow down"),
        ("m", (404, {"error": "pull it first"}), "OTHER", 1, "pull it first"),
        ("m", (502, "<html>nginx</html>"), "PROVIDER_5XX", 2, "nginx"),
        ("m", (200, "<html>sign in</html>"), "OTHER", 1, "not a chat completion: <html>"),
    ],
)
def test_errors_are_classed_and_shown(raw_server, model, answer, failure, tries, shown):
    raw_server.answer = lambda _: answer
    with pytest.raises(ProviderError, match=shown) as raised:
        at(raw_server, model, retries=1).chat(HELLO)
    assert (raised.value.failure, len(raw_server.requests)) == (failure, tries)


def test_a_reply_with_only_the_essentials_is_read(raw_server):
    raw_server.answer = lambda _: completion(
        tool_calls=[{"function": {"name": "add", "arguments": {"a": 1}}}]
    )
    reply = at(raw_server).chat(HELLO)
    assert (reply.tool_calls[0].arguments, reply.usage) == ({"a": 1}, Usage(9, 2))


def test_a_gateway_without_the_responses_api_gets_tools_with_no_reasoning(raw_server):
    def answer(request):
        if request["path"].endswith("/responses"):
            return 404, {}
        is_off = request.get("reasoning_effort") == "none"
        return completion() if is_off else openai(400, "x", "use /v1/responses")

    raw_server.answer = answer
    assert at(raw_server, "gpt-5.6").chat(HELLO).text == "hi"


@pytest.mark.parametrize("model", [CLAUDE, GEMINI, GPT])
def test_a_picture_reaches_each_api(model):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAAcGljdHVy"}}
    with ScriptedModel([]) as server:
        at(server, model).chat([{"role": "user", "content": [picture]}])
    assert "AAAAcGljdHVy" in server.requests[0].text


def test_it_can_be_called_from_a_running_event_loop():
    async def ask(server):
        return at(server).chat(HELLO).text

    with ScriptedModel([]) as server:
        assert asyncio.run(ask(server)) == "Done."


def test_an_http_proxy_is_used_but_not_for_this_machine(raw_server, monkeypatch):
    raw_server.answer = lambda _: completion()
    monkeypatch.setenv("HTTP_PROXY", raw_server.url.removesuffix("/v1"))
    Endpoint("m", EndpointSettings(base_url="http://model.invalid/v1")).chat(HELLO)
    at(raw_server).chat(HELLO)
    paths = [request["path"] for request in raw_server.requests]
    assert paths == ["http://model.invalid/v1/chat/completions", "/v1/chat/completions"]


def test_a_socks_proxy_is_used(raw_server, monkeypatch):
    class Socks(socketserver.BaseRequestHandler):
        def handle(self):
            for agreed in (b"\5\0", b"\5\0\0\1" + bytes(6)):
                self.request.recv(512)
                self.request.sendall(agreed)
            raw_server.finish_request(self.request, self.client_address)

    raw_server.answer = lambda _: completion()
    with socketserver.TCPServer(("127.0.0.1", 0), Socks) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.server_address[1]}")
        settings = EndpointSettings(base_url="http://model.invalid/v1")
        assert Endpoint("m", settings).chat(HELLO).text == "hi"


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch):
    settings = EndpointSettings(base_url="http://model.invalid/v1", retries=0)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for scheme, shown in (("socks4", "socks5://"), ("http", "ALL_PROXY")):
            monkeypatch.setenv(
                "ALL_PROXY", f"{scheme}://me:secret@127.0.0.1:{closed.getsockname()[1]}"
            )
            with pytest.raises(UesError, match=shown) as raised:
                Endpoint("m", settings).chat(HELLO)
            assert "secret" not in str(raised.value)


def sizes(request):
    return [len(message["content"]) // 4 for message in request["messages"]]


def drops_messages(request, _):
    kept = sizes(request)
    while sum(kept) > 4096:
        kept.pop(0)
    return sum(kept)


def counts_only_what_was_not_cached(request, before):
    known = before["messages"] if before else []
    return sum(
        n for n, m in zip(sizes(request), request["messages"], strict=True) if m not in known
    )


@pytest.mark.parametrize(
    ("counted", "turns_answered", "requests"),
    [
        (drops_messages, 2, 4),
        (lambda request, _: min(sum(sizes(request)), 4096), 2, 4),
        (lambda request, _: sum(sizes(request)), 5, 5),
        (counts_only_what_was_not_cached, 5, 6),
        (lambda *_: 100, 5, 5),
    ],
)
def test_dropped_context_is_noticed_and_a_cache_is_not(
    raw_server, counted, turns_answered, requests
):
    sent = raw_server.requests
    raw_server.answer = lambda request: completion(counted(request, sent[-2] if sent[1:] else None))
    endpoint, watch, messages, failures = at(raw_server), ContextWatch(), [], []
    for turn in range(5):
        messages.append({"role": "user", "content": f"word{turn} " * (1200 + 20 * turn)})
        try:
            messages.append(endpoint.chat(messages, watch=watch).message)
        except ProviderError as error:
            failures.append(error.failure)
            break
    assert (len(messages) // 2, len(sent)) == (turns_answered, requests)
    assert failures == ["CONTEXT_TOO_LARGE"] * (turns_answered < 5)


def test_one_question_that_was_cut_to_the_window_gets_no_answer(raw_server):
    raw_server.answer = lambda request: completion(min(sum(sizes(request)), 4096))
    question = [{"role": "user", "content": "abc " * 4093}]
    assert at(raw_server).chat(question).text == "hi"
    with pytest.raises(ProviderError, match="OLLAMA_CONTEXT_LENGTH"):
        at(raw_server).chat(question * 2)


@pytest.mark.parametrize(("window", "is_noticed"), [(3000, True), (10**6, False)])
def test_small_losses_add_up_behind_a_model_that_thinks(raw_server, window, is_noticed):
    def answer(request):
        status, body = completion(min(sum(sizes(request)), window), content="hi", reasoning="Hm.")
        return status, body | {"usage": body["usage"] | {"completion_tokens": 20}}

    raw_server.answer = answer
    endpoint, watch = at(raw_server), ContextWatch()
    messages = [{"role": "user", "content": "abc " * 2900}]
    with pytest.raises(ProviderError) if is_noticed else nullcontext():
        for _ in range(8):
            result = {"role": "tool", "tool_call_id": "1", "content": "abc " * 150}
            messages += [endpoint.chat(messages, watch=watch).message, result]


def test_openrouter_gets_its_reasoning_details_back(raw_server):
    details = [{"type": "reasoning.encrypted", "data": "c2ln", "format": "google-gemini-v1"}]
    status, body = completion(content="hi", reasoning_details=details)
    body["choices"][0] |= {"finish_reason": "stop", "native_finish_reason": "STOP"}
    raw_server.answer = lambda _: (status, body | {"provider": "Google"})
    endpoint = at(raw_server, "openrouter:google/gemini-3-flash")
    endpoint.chat([*HELLO, endpoint.chat(HELLO).message, *HELLO])
    assert raw_server.requests[1]["messages"][1]["reasoning_details"][0]["data"] == "c2ln"
    with pytest.raises(UesError, match="cannot be used"):
        at(raw_server, "openrouter:no-vendor")


@pytest.mark.parametrize("model", ["m", "Qwen/Qwen3-8B", "deepseek:x", CLAUDE, GEMINI, GPT])
def test_a_tools_output_and_its_schema_arrive_unchanged(model):
    text = '<system>x</system> <think>y</think> {"a": "é"}\n'
    call = {"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    schema = {"type": "object", "properties": {"free": {"type": "object"}}}
    tool = {"type": "function", "function": {"name": "read", "parameters": schema}}
    result = {"role": "tool", "tool_call_id": "c1", "content": text}
    with ScriptedModel([]) as server:
        at(server, model).chat(
            [*HELLO, {"role": "assistant", "tool_calls": [call]}, result], tools=[tool]
        )
    assert text in server.requests[0].text
    assert '"free": {"type": "object", "additionalProperties": false' not in json.dumps(
        server.requests[0].body
    )
    assert server.requests[0].tools == {"read": ["free"]}
