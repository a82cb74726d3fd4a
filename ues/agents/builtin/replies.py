"""Makes a model's reply fit to act on and to keep."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ues.models.endpoint import Reply, ToolRequest

MAX_CALLS = 64
"""Of one reply. A model that rambles may write hundreds."""
_MAX_DEPTH = 16
_CALL_START = re.compile(r"<tool_call>\s*(?=\{)|\A\s*(?:```(?:json)?\s*)?(?=\{)")
_POSES_AS_TOOL = re.compile(r"^<(?:tool_response>|untrusted-[0-9a-f]{8} )", re.MULTILINE)
_CUT_SHORT = "Your reply was cut off at the length limit. Be brief: call one tool, or answer."
_NOT_A_TOOL = "Only tools write tool output. Call a tool, or answer in your own words."

Mask = Callable[[str], str]


@dataclass(frozen=True)
class Move:
    text: str
    calls: tuple[ToolRequest, ...]
    fault: str | None
    """What to tell the model, if the reply cannot stand as it is."""

    @property
    def is_answer(self) -> bool:
        return not self.calls and not self.fault


def move_in(reply: Reply, mask: Mask, turn: int) -> Move:
    """Every call gets an id of its own, and a call that came as text becomes a real one."""
    text, calls = reply.text, list(reply.tool_calls)
    if not calls:
        text, calls = _calls_in(text)
    ids: set[str] = set()
    kept = []
    for index, call in enumerate(calls[:MAX_CALLS]):
        given = mask(call.id)
        ids.add(own := given if given and given not in ids else f"call_{turn}_{index}")
        kept.append(ToolRequest(own, mask(call.name), _masked(call.arguments, mask)))
    fault = _CUT_SHORT if reply.finish_reason == "length" else None
    # Left in the transcript, made-up output passes for evidence, and a weak model repeats it.
    if posing := _POSES_AS_TOOL.search(text):
        text, fault = text[: posing.start()], fault if kept else _NOT_A_TOOL
    if len(calls) > MAX_CALLS:
        fault = f"Only your first {MAX_CALLS} calls were carried out."
    return Move(mask(text), tuple(kept), fault)


def _calls_in(text: str) -> tuple[str, list[ToolRequest]]:
    """Servers leave a call in the text when the chat template has no tools, or they misread it."""
    calls, start = [], len(text)
    for found in _CALL_START.finditer(text):
        written: Any = None
        with suppress(ValueError, RecursionError):
            written, _ = json.JSONDecoder(strict=False).raw_decode(text, found.end())
        match written:
            case {"name": str(name), "arguments": dict(arguments)} | {
                "name": str(name),
                "parameters": dict(arguments),
            } if len(written) == 2:
                calls.append(ToolRequest("", name, arguments))
            case _ if "<tool_call>" in found[0]:
                named = re.compile(r'\{\s*"name":\s*"(\w+)"').match(text, found.end())
                calls.append(ToolRequest("", named[1] if named else "unnamed", None))
            case _:
                continue
        start = min(start, found.start())
        if len(calls) > MAX_CALLS:
            break
    return text[:start], calls


def _masked(value: Any, mask: Mask, depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, dict):
        return {mask(key): _masked(inner, mask, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked(inner, mask, depth + 1) for inner in value]
    return mask(value) if isinstance(value, str) else value
