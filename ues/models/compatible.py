"""Fills in what servers that follow OpenAI's APIs only roughly leave out of a reply."""

import json
from typing import Any

from ues.models.endpoint_usage import count

Json = dict[str, Any]


def fill_in(body: Json) -> None:
    """Changes nothing that has a meaning. Raises the usual errors if `body` is no reply."""
    if "choices" not in body:
        for item in body["output"]:
            for part in item.get("content") or ():
                part["annotations"] = part.get("annotations") or []
        return
    body |= {"id": str(body.get("id") or ""), "model": str(body.get("model") or "")}
    body |= {"object": "chat.completion", "created": 0, "usage": _usage(body.get("usage") or {})}
    for choice in body["choices"]:
        choice["index"], choice["message"]["role"] = 0, "assistant"
        for index, call in enumerate(choice["message"].get("tool_calls") or ()):
            call["id"] = str(call.get("id") or f"call_{index}")
            if not isinstance(arguments := call["function"].get("arguments"), str):
                call["function"]["arguments"] = json.dumps(arguments or {})


def _usage(usage: Json) -> Json | None:
    read, written = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
    if read is None or written is None:
        return None
    # Gemini and xAI count thinking in the total, but not in the completion.
    if (thinking := (count(usage.get("total_tokens")) or 0) - read - written) > 0:
        written += thinking
        usage["completion_tokens_details"] = {"reasoning_tokens": thinking}
    return usage | {"completion_tokens": written, "total_tokens": read + written}
