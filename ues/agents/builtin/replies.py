"""Makes a model's reply fit to act on and to keep."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ues.models.reply import Reply, ToolRequest

MAX_CALLS = 64
"""Of one reply. A model that rambles may write hundreds."""
_MAX_DEPTH = 16
_TAGGED = re.compile(r"^<tool_call>\s*\{", re.MULTILINE)
_WHOLE_REPLY = re.compile(r"```(?:json)?\n(?P<fenced>\{.*)```|(?P<bare>\{.*\})", re.DOTALL)
_POSES_AS_TOOL = re.compile(r"^<(?:tool_response>|untrusted-[0-9a-f]{8}[ >])", re.MULTILINE)
_CUT_SHORT = "Your reply was cut off at the length limit. Be brief: call one tool, or answer."
_NOT_A_TOOL = "Only tools write tool output. Call a tool, or answer in your own words."

Mask = Callable[[str], str]


@dataclass(frozen=True)
class Move:
    text: str
    calls: tuple[ToolRequest, ...]
    fault: str | None
    """What to tell the model, if the reply cannot stand as it is."""
    reasoning: dict[str, Any] | None = None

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
    return Move(mask(text), tuple(kept), fault, reply.reasoning)


def _calls_in(text: str) -> tuple[str, list[ToolRequest]]:
    """Servers leave a call in the text when the chat template has no tools, or they misread it.

    The calls must end the reply. One that the model quotes, from a file say, is never run.
    """
    if whole := _WHOLE_REPLY.fullmatch(text.strip()):
        call = _call(whole["fenced"] or whole["bare"])
        return ("", [call]) if call else (text, [])
    first = _TAGGED.search(text)
    if not first or text.count("```", 0, first.start()) % 2:
        return text, []
    calls = []
    for block in text[first.start() :].split("<tool_call>")[1:]:
        written, _, after = block.partition("</tool_call>")
        if after.strip():
            return text, []
        named = re.match(r'\s*\{\s*"name":\s*"(\w+)"', written)
        calls.append(_call(written) or ToolRequest("", named[1] if named else "unnamed", None))
    return text[: first.start()], calls


def _call(written: str) -> ToolRequest | None:
    with suppress(ValueError, RecursionError):
        match json.loads(written, strict=False):
            case {"name": str(name), "arguments": dict(given), **rest} if not rest:
                return ToolRequest("", name, given)
    return None


def _masked(value: Any, mask: Mask, depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, dict):
        return {mask(key): _masked(inner, mask, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked(inner, mask, depth + 1) for inner in value]
    return mask(value) if isinstance(value, str) else value
