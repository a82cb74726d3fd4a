"""One answer, in the words of each protocol: as a whole body, or as server-sent events."""

import json
from dataclasses import dataclass
from typing import Any

from ues.agents.scripted.request import ModelRequest, Protocol
from ues.agents.scripted.script import Tokens
from ues.agents.scripted.tools import Call

Json = dict[str, Any]

_ANTHROPIC_ERRORS = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
_GOOGLE_ERRORS = {401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}


@dataclass(frozen=True)
class Answer:
    id: str
    model: str
    content: str | Call
    tokens: Tokens | None
    thought: str = ""
    signature: str = ""
    is_cut: bool = False
    """The reasoning used up the limit on the reply."""


def encode_error(
    status: int, message: str, request: ModelRequest | None = None
) -> tuple[int, bytes]:
    kind = _ANTHROPIC_ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
    body: object = {"type": "error", "error": {"type": kind, "message": message}}
    if request and (request.protocol == "gemini" or request.model.startswith("gemini")):
        kind = _GOOGLE_ERRORS.get(status, "INTERNAL" if status >= 500 else "INVALID_ARGUMENT")
        body = {"error": {"code": status, "message": message, "status": kind}}
        body = body if request.protocol == "gemini" else [body]
    return status, json.dumps(body).encode()


def encode(protocol: Protocol, answer: Answer, *, streamed: bool) -> bytes:
    writers = {"chat": _chat, "messages": _messages, "responses": _responses, "gemini": _gemini}
    body, events = writers[protocol](answer)
    if not streamed:
        return json.dumps(body).encode()
    if protocol == "chat":
        frames = [f"data: {data}\n\n" for data in (*map(json.dumps, events), "[DONE]")]
    elif protocol == "gemini":
        frames = [f"data: {json.dumps(event)}\n\n" for event in events]
    else:
        frames = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
    return "".join(frames).encode()


def _chat(answer: Answer) -> tuple[Json, list[Json]]:
    content, tokens = answer.content, answer.tokens
    message: Json = {"role": "assistant", "content": content}
    is_gemini = answer.model.startswith("gemini")
    if answer.thought and not is_gemini:
        message["reasoning_content"] = answer.thought
    if isinstance(content, Call):
        function = {"name": content.name, "arguments": content.arguments}
        call = {"index": 0, "id": f"call_{answer.id}", "type": "function", "function": function}
        if answer.thought and is_gemini:
            call["extra_content"] = {"google": {"thought_signature": answer.signature}}
        message |= {"content": None, "tool_calls": [call]}
    end = {"index": 0, "finish_reason": _ending(answer, "stop", "tool_calls", "length")}
    usage: Any = tokens and {
        "prompt_tokens": tokens.input,
        "completion_tokens": tokens.output,
        "total_tokens": tokens.input + tokens.output,
        "prompt_tokens_details": {"cached_tokens": tokens.cached},
    }
    if usage and tokens and tokens.reasoning:
        if is_gemini:
            usage["completion_tokens"] -= tokens.reasoning
        else:
            usage["completion_tokens_details"] = {"reasoning_tokens": tokens.reasoning}
    head = {"id": answer.id, "object": "chat.completion", "created": 0, "model": answer.model}
    chunk = {**head, "object": "chat.completion.chunk"}
    return {**head, "choices": [{**end, "message": message}], "usage": usage}, [
        {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**chunk, "choices": [{**end, "delta": {}}], "usage": usage},
    ]


def _messages(answer: Answer) -> tuple[Json, list[Json]]:
    content, tokens = answer.content, answer.tokens or Tokens(input=0, output=0)
    block: Json
    if isinstance(content, Call):
        opening = {
            "type": "tool_use",
            "id": f"toolu_{answer.id}",
            "name": content.name,
            "input": {},
        }
        block = {**opening, "input": json.loads(content.arguments)}
        delta = {"type": "input_json_delta", "partial_json": content.arguments}
    else:
        opening, block = {"type": "text", "text": ""}, {"type": "text", "text": content}
        delta = {"type": "text_delta", "text": content}
    blocks: list[tuple[Json, Json, list[Json]]] = (
        [] if answer.is_cut else [(block, opening, [delta])]
    )
    if answer.thought:
        thinking = {"type": "thinking", "thinking": answer.thought, "signature": answer.signature}
        deltas = [{"type": f"{key}_delta", key: thinking[key]} for key in ("thinking", "signature")]
        blocks.insert(0, (thinking, thinking | {"thinking": "", "signature": ""}, deltas))
    end = {"stop_reason": _ending(answer, "end_turn", "tool_use", "max_tokens")}
    usage = {
        "input_tokens": tokens.input - tokens.cached,
        "cache_read_input_tokens": tokens.cached,
        "cache_creation_input_tokens": 0,
        "output_tokens": tokens.output,
    }
    head = {"id": f"msg_{answer.id}", "type": "message", "role": "assistant", "model": answer.model}
    start: Json = {
        **head,
        "content": [],
        "stop_reason": None,
        "usage": {**usage, "output_tokens": 0},
    }
    events: list[Json] = [{"type": "message_start", "message": start}]
    for index, (_, empty, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    return {**head, **end, "content": [whole for whole, _, _ in blocks], "usage": usage}, [
        *events,
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": tokens.output}},
        {"type": "message_stop"},
    ]


def _responses(answer: Answer) -> tuple[Json, list[Json]]:
    content, tokens = answer.content, answer.tokens
    item: Json = {"id": f"item_{answer.id}", "status": "completed"}
    if isinstance(content, Call):
        item |= {"type": "function_call", "call_id": f"call_{answer.id}", "name": content.name}
        item["arguments"] = content.arguments
        item |= {"namespace": content.namespace} if content.namespace else {}
        if content.is_code:
            item |= {"type": "custom_tool_call", "input": item.pop("arguments")}
    else:
        item |= {"type": "message", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": content, "annotations": []}]
    usage = tokens and {
        "input_tokens": tokens.input,
        "input_tokens_details": {"cached_tokens": tokens.cached},
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
        "total_tokens": tokens.input + tokens.output,
    }
    head = {"id": f"resp_{answer.id}", "object": "response", "created_at": 0, "model": answer.model}
    items = [] if answer.is_cut else [item]
    if answer.thought:
        summary = [{"type": "summary_text", "text": answer.thought}]
        reasoning = {"id": f"rs_{answer.id}", "type": "reasoning", "summary": summary}
        items.insert(0, {**reasoning, "encrypted_content": answer.signature})
    status = "incomplete" if answer.is_cut else "completed"
    body = {**head, "status": status, "output": items, "usage": usage}
    if answer.is_cut:
        body["incomplete_details"] = {"reason": "max_output_tokens"}
    return body, [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        *(
            {"type": f"response.output_item.{stage}", "output_index": index, "item": each}
            for index, each in enumerate(items)
            for stage in ("added", "done")
        ),
        {"type": f"response.{status}", "response": body},
    ]


def _gemini(answer: Answer) -> tuple[Json, list[Json]]:
    content, tokens = answer.content, answer.tokens
    part: Json = {"text": content}
    if isinstance(content, Call):
        arguments = json.loads(content.arguments)
        part = {"functionCall": {"id": answer.id, "name": content.name, "args": arguments}}
    if answer.thought:
        part["thoughtSignature"] = answer.signature
    candidate = {
        "content": {"role": "model", "parts": [] if answer.is_cut else [part]},
        "finishReason": _ending(answer, "STOP", "STOP", "MAX_TOKENS"),
    }
    body: Json = {"responseId": answer.id, "modelVersion": answer.model, "candidates": [candidate]}
    if tokens:
        counts = {
            "promptTokenCount": tokens.input,
            "cachedContentTokenCount": tokens.cached,
            "candidatesTokenCount": tokens.output - tokens.reasoning,
            "thoughtsTokenCount": tokens.reasoning,
            "totalTokenCount": tokens.input + tokens.output,
        }
        body["usageMetadata"] = {name: count for name, count in counts.items() if count}
    return body, [body]


def _ending(answer: Answer, said: str, called: str, cut: str) -> str:
    return cut if answer.is_cut else called if isinstance(answer.content, Call) else said
