"""Refuses the requests that the real services refuse, going by the model's name."""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from ues.agents.scripted.request import ModelRequest
from ues.hashing import content_digest

Json = dict[str, Any]

THOUGHT = "-thought"
"""Ends the id of a call that came with reasoning, so that no state is needed to miss it."""

ALWAYS_THINKS = re.compile(r"gemini-[3-9]|deepseek")
_NEWER_OPENAI = re.compile(r"gpt-[5-9]|o[1-9]")
_TOOLS_NEED_RESPONSES = re.compile(r"gpt-(?:5\.[46]|[6-9])")
_BINDS_THINKING = re.compile(r"claude-(?:fable|mythos|\w+-5-5)")


def signature(request: ModelRequest) -> str:
    """Claude's newest models bind theirs to the conversation that came before."""
    bound_to = content_digest(request.prompt) if _BINDS_THINKING.match(request.model) else ""
    return b64encode(f"scripted:{bound_to[-12:]}".encode()).decode()


def refusal(request: ModelRequest) -> str | None:
    checks = {"chat": _chat, "messages": _messages, "responses": _responses, "gemini": _gemini}
    return next(checks[request.protocol](request), None)


def _chat(request: ModelRequest) -> Iterator[str]:
    body, model = request.body, request.model
    if "max_tokens" in body and _NEWER_OPENAI.match(model):
        yield "'max_tokens' is not supported with this model: use 'max_completion_tokens'"
    is_reasoning = body.get("reasoning_effort") != "none"
    if body.get("tools") and is_reasoning and _TOOLS_NEED_RESPONSES.match(model):
        yield "for function tools, use /v1/responses or set reasoning_effort to 'none'"
    calls = [(said, call) for said in request.entries for call in said.get("tool_calls") or ()]
    results = [said.get("tool_call_id") for said in request.entries if said.get("role") == "tool"]
    yield from _unpaired([call.get("id") for _, call in calls], results)
    for said, call in calls:
        if not _had_thought(call.get("id")):
            continue
        if model.startswith("gemini"):
            if call.get("extra_content") != {"google": {"thought_signature": signature(request)}}:
                yield "a function call is missing its thought_signature"
        elif not said.get("reasoning_content"):
            yield "the reasoning_content of a turn with tool calls must be passed back"


def _messages(request: ModelRequest) -> Iterator[str]:
    if "max_tokens" not in request.body and request.model.startswith("claude"):
        yield "max_tokens: field required"
    turns = [said["content"] for said in request.entries if isinstance(said.get("content"), list)]
    blocks = [block for turn in turns for block in turn]
    yield from _unpaired(_of(blocks, "tool_use", "id"), _of(blocks, "tool_result", "tool_use_id"))
    binding = (request.body.get("thinking") or {}).get("block_binding") or {}
    for turn in turns:
        if not any(map(_had_thought, _of(turn, "tool_use", "id"))):
            continue
        if turn[0].get("type") != "thinking":
            yield "a turn with tool_use must start with its thinking block"
        elif turn[0].get("signature") != signature(request) and not binding:
            yield "invalid thinking block. The block is bound to a different conversation"


def _responses(request: ModelRequest) -> Iterator[str]:
    items = request.entries
    for kind in ("function_call", "custom_tool_call"):
        yield from _unpaired(_of(items, kind, "call_id"), _of(items, f"{kind}_output", "call_id"))
    for before, item in zip([{}, *items], items, strict=False):
        is_call = item.get("type") in ("function_call", "custom_tool_call")
        is_signed = before.get("encrypted_content") == signature(request)
        if is_call and _had_thought(item.get("call_id")) and not is_signed:
            yield "a function call was provided without its reasoning item"


def _gemini(request: ModelRequest) -> Iterator[str]:
    turns = [said.get("parts", []) for said in request.entries]
    parts = [part for turn in turns for part in turn]
    calls, results = (
        [part[kind].get("name") for part in parts if kind in part]
        for kind in ("functionCall", "functionResponse")
    )
    yield from _unpaired(calls, results)
    for turn in turns:
        if first := next((part for part in turn if "functionCall" in part), None):
            is_due = ALWAYS_THINKS.match(request.model) or _had_thought(
                first["functionCall"].get("id")
            )
            if is_due and not first.get("thoughtSignature"):
                yield "a function call is missing its thought_signature"


def _had_thought(call_id: object) -> bool:
    return str(call_id).endswith(THOUGHT)


def _of(items: list[Json], kind: str, key: str) -> list[Any]:
    return [item.get(key) for item in items if item.get("type") == kind]


def _unpaired(calls: list[Any], results: list[Any]) -> Iterator[str]:
    for name in set(calls) ^ set(results):
        yield f"each call needs a result, and each result a call: {name}"
