"""Translates between chat messages, which UES keeps, and the messages of pydantic-ai."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from mimetypes import guess_type
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import messages as ai
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from ues.models.endpoint_usage import Usage
from ues.models.reply import REASONING, Reply, ToolRequest

Message = Mapping[str, Any]

_LINKS: dict[str, tuple[Callable[..., ai.UserContent], str]] = {
    "image_url": (ai.ImageUrl, "image/jpeg"),
    "audio_url": (ai.AudioUrl, "audio/mpeg"),
    "video_url": (ai.VideoUrl, "video/mp4"),
    "file": (ai.DocumentUrl, "application/pdf"),
}
_NOT_KEPT = {"usage", "timestamp", "request_timestamp", "duration"}


def history(messages: Sequence[Message]) -> list[ai.ModelMessage]:
    translated: list[ai.ModelMessage] = []
    tool_names: dict[str, str] = {}
    parts: list[ai.ModelRequestPart] = []
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        if role == "assistant":
            response = _response(message)
            tool_names |= {call.tool_call_id: call.tool_name for call in response.tool_calls}
            translated += [ai.ModelRequest(parts), response] if parts else [response]
            parts = []
        elif role == "tool":
            call = message["tool_call_id"]
            parts.append(ai.ToolReturnPart(tool_names.get(call, ""), text_of(content), call))
        elif role == "user":
            said = content if isinstance(content, str) else list(map(_content, content))
            parts.append(ai.UserPromptPart(said))
        else:
            parts.append(ai.SystemPromptPart(text_of(content)))
    return [*translated, ai.ModelRequest(parts)] if parts else translated


def text_of(content: str | Sequence[Message]) -> str:
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def tool_definition(tool: Message) -> ToolDefinition:
    function = tool["function"]
    return ToolDefinition(
        name=function["name"],
        description=function.get("description"),
        parameters_json_schema=function.get("parameters") or {"type": "object", "properties": {}},
        strict=function.get("strict", False),
    )


def reply_from(response: ai.ModelResponse, *, synthetic: bool) -> Reply:
    text = "".join(part.content for part in response.parts if isinstance(part, ai.TextPart))
    calls = tuple(
        ToolRequest(call.tool_call_id, call.tool_name, _arguments(call.args or {}))
        for call in response.tool_calls
    )
    message: dict[str, Any] = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [call.as_chat() for call in calls]
    if refusal := (response.provider_details or {}).get("refusal"):
        message["refusal"] = refusal
    if any(map(_must_go_back, response.parts)):
        outline = replace(response, parts=list(map(_emptied, response.parts)))
        message[REASONING] = _adapter().dump_python(
            outline, mode="json", exclude=_NOT_KEPT, exclude_none=True
        )
    finish = "tool_calls" if response.finish_reason == "tool_call" else response.finish_reason
    return Reply(text, calls, finish, _usage(response.usage), synthetic, message)


def _must_go_back(part: ai.ModelResponsePart) -> bool:
    return isinstance(part, ai.ThinkingPart) or bool(getattr(part, "provider_details", None))


def _emptied(part: ai.ModelResponsePart) -> ai.ModelResponsePart:
    """The message holds the text and the arguments, which the caller may yet mask or repair."""
    if isinstance(part, ai.ToolCallPart):
        return replace(part, args=None)
    return replace(part, content="") if isinstance(part, ai.TextPart) else part


def _response(message: Message) -> ai.ModelResponse:
    outline = message.get(REASONING)
    response = _adapter().validate_python(outline) if outline else ai.ModelResponse([])
    return replace(response, parts=list(_filled(response.parts, message)))


def _filled(
    outline: Sequence[ai.ModelResponsePart], message: Message
) -> Iterator[ai.ModelResponsePart]:
    """Puts the message's text and calls back among the reasoning, in the provider's order."""
    text, calls = text_of(message.get("content") or ""), list(message.get("tool_calls") or ())
    for part in outline:
        if isinstance(part, ai.TextPart):
            if text or part.provider_details:
                yield replace(part, content=text)
            text = ""
        elif not isinstance(part, ai.ToolCallPart):
            yield part
        elif calls:
            yield replace(part, **_call_fields(calls.pop(0)))
    if text:
        yield ai.TextPart(text)
    for call in calls:
        yield ai.ToolCallPart(**_call_fields(call))


def _call_fields(call: Message) -> dict[str, Any]:
    function = call["function"]
    return {
        "tool_name": function["name"],
        "args": function["arguments"],
        "tool_call_id": call["id"],
    }


def _content(part: Message) -> ai.UserContent:
    kind = part["type"]
    if kind == "text":
        return str(part["text"])
    if kind == "input_audio":
        form = part[kind]["format"].replace("mp3", "mpeg")
        return ai.BinaryContent.from_data_uri(f"data:audio/{form};base64,{part[kind]['data']}")
    url = part[kind]["file_data" if kind == "file" else "url"]
    if url.startswith("data:"):
        return ai.BinaryContent.from_data_uri(url)
    link, usual_type = _LINKS[kind]
    return link(url, media_type=guess_type(url)[0] or usual_type)


def _arguments(written: object) -> dict[str, Any] | None:
    try:
        value = json.loads(written) if isinstance(written, str) else written
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _usage(usage: RequestUsage) -> Usage | None:
    # A count that the server left out reads as 0, but is not among the instance's own.
    told = vars(usage).get
    return Usage.reported(
        told("input_tokens"),
        told("output_tokens"),
        told("cache_read_tokens"),
        told("cache_write_tokens"),
        told("output_reasoning_tokens"),
    )


@cache
def _adapter() -> TypeAdapter[ai.ModelResponse]:
    return TypeAdapter(ai.ModelResponse)
