"""One answer, in the words of each protocol: as a whole body, or as server-sent events."""

import json
from dataclasses import dataclass
from typing import Any

from ues.agents.scripted.request import Protocol
from ues.agents.scripted.script import Tokens
from ues.agents.scripted.tools import Call

Json = dict[str, Any]


@dataclass(frozen=True)
class Answer:
    id: str
    model: str
    content: str | Call
    tokens: Tokens | None


def encode(protocol: Protocol, answer: Answer, *, streamed: bool) -> bytes:
    body, events = {"chat": _chat, "messages": _messages, "responses": _responses}[protocol](answer)
    if not streamed:
        return json.dumps(body).encode()
    if protocol == "chat":
        frames = [f"data: {data}\n\n" for data in (*map(json.dumps, events), "[DONE]")]
    else:
        frames = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
    return "".join(frames).encode()


def _chat(answer: Answer) -> tuple[Json, list[Json]]:
    content, tokens = answer.content, answer.tokens
    message: Json = {"role": "assistant", "content": content}
    if isinstance(content, Call):
        function = {"name": content.name, "arguments": content.arguments}
        call = {"index": 0, "id": f"call_{answer.id}", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    end = {"index": 0, "finish_reason": "tool_calls" if isinstance(content, Call) else "stop"}
    usage = tokens and {
        "prompt_tokens": tokens.input,
        "completion_tokens": tokens.output,
        "total_tokens": tokens.input + tokens.output,
        "prompt_tokens_details": {"cached_tokens": tokens.cached},
    }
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
    end = {"stop_reason": "tool_use" if isinstance(content, Call) else "end_turn"}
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
    return {**head, **end, "content": [block], "usage": usage}, [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": opening},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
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
    else:
        item |= {"type": "message", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": content, "annotations": []}]
    usage = tokens and {
        "input_tokens": tokens.input,
        "input_tokens_details": {"cached_tokens": tokens.cached},
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": tokens.input + tokens.output,
    }
    head = {"id": f"resp_{answer.id}", "object": "response", "created_at": 0, "model": answer.model}
    body = {**head, "status": "completed", "output": [item], "usage": usage}
    return body, [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": body},
    ]
