"""Notices lines that are missing from a saved stream, by what the other lines refer to.

A live run's stream comes straight from the client. A saved one may have passed through `tail`,
`grep` or a rotated log, and the missing line may have been an error, a skill load or a token count.
"""

import re
from typing import Protocol

from ues.agents.stream import Json, StreamReader
from ues.agents.transcript import MAX_NAMES

_TOOL_CALL = "the tool call of its step"


class LossCheck(Protocol):
    def __call__(self, event: Json) -> str | None:
        """What must have come before this event and did not, if anything."""


class OpenCodeLosses:
    """Each step is a `step_start`, its parts and a `step_finish`, under one message id."""

    def __init__(self) -> None:
        self._is_open = False
        self._message: object = None
        self._has_tool = False

    def __call__(self, event: Json) -> str | None:
        kind, part = event["type"], event.get("part") or {}
        message = part.get("messageID")
        if kind == "step_start":
            # A request that is tried again starts the same message again.
            is_unfinished = self._is_open and message != self._message
            self._is_open, self._message, self._has_tool = True, message, False
            return "the end of the step before it" if is_unfinished else None
        if kind == "error":
            return None
        if not self._is_open or (message and self._message and message != self._message):
            return "the start of its step"
        self._has_tool |= kind == "tool_use"
        if kind == "step_finish":
            self._is_open = False
            if part.get("reason") == "tool-calls" and not self._has_tool:
                return _TOOL_CALL
        return None


class ClaudeLosses:
    """`init` comes first, each tool call has a result, and the last line sums up the turn."""

    def __init__(self) -> None:
        self._has_init = False
        self._start_turn()

    def _start_turn(self) -> None:
        self._unanswered: set[str] = set()
        self._last_text = ""
        self._user_messages = 0

    def __call__(self, event: Json) -> str | None:
        kind = event["type"]
        if kind == "system":  # a hook's notices may come before `init`
            self._has_init |= event.get("subtype") == "init"
            return None
        if not self._has_init:
            return "the init event"
        if kind == "result":
            missing = None if event.get("is_error") else self._missing_from_turn(event)
            self._start_turn()
            return missing
        return None if event.get("parent_tool_use_id") else self._add(kind, event["message"])

    def _add(self, kind: str, message: Json) -> str | None:
        self._user_messages += kind == "user"
        content = message.get("content")
        for block in content if isinstance(content, list) else ():
            if block["type"] == "tool_use" and len(self._unanswered) < MAX_NAMES:
                self._unanswered.add(str(block.get("id")))
            elif block["type"] == "tool_result":
                if (call := str(block.get("tool_use_id"))) not in self._unanswered:
                    return "the tool call that it answers"
                self._unanswered.remove(call)
                self._last_text = ""
            elif block["type"] == "text" and kind == "assistant":
                self._last_text = block["text"]
        return None

    def _missing_from_turn(self, result: Json) -> str | None:
        if self._unanswered:
            return "the result of a tool call"
        if (result.get("num_turns") or 0) > self._user_messages + 1:  # the prompt is not printed
            return "a turn that it counts"
        if result.get("num_turns") and result.get("result") and not self._last_text:
            return "the answer that it repeats"
        return None


class CodexLosses:
    """A thread and a turn start first, and items are numbered from 0 without gaps."""

    def __init__(self) -> None:
        self._has_thread = False
        self._has_turn = False
        self._next_number = 0
        self._unfinished: set[str] = set()

    def __call__(self, event: Json) -> str | None:
        kind = event["type"]
        self._has_thread |= kind == "thread.started"
        self._has_turn |= kind == "turn.started"
        if not self._has_thread:
            return "the start of the thread"
        if kind.startswith("item."):
            return self._add(event["item"], is_start=kind == "item.started")
        if kind == "turn.completed" and not self._has_turn:
            return "the start of the turn"
        return "the end of an item" if kind == "turn.completed" and self._unfinished else None

    def _add(self, item: Json, *, is_start: bool) -> str | None:
        name = str(item.get("id"))
        if not is_start:
            self._unfinished.discard(name)
        elif len(self._unfinished) < MAX_NAMES:
            self._unfinished.add(name)
        if numbered := re.fullmatch(r"item_(\d+)", name):
            if int(numbered[1]) > self._next_number:
                return f"item_{self._next_number}"
            self._next_number = max(self._next_number, int(numbered[1]) + 1)
        return None


def watch_for_lost_lines(reader: StreamReader) -> None:
    """Make the reader fail its run when it meets a line whose predecessor is missing."""
    if reader.loss_check is None:
        return
    find_missing = reader.loss_check()

    def check(event: Json) -> None:
        if missing := find_missing(event):
            reason = f"the stream has lost lines: line {reader.line_number} comes without {missing}"
            reader.transcript.fail(reason, "OTHER")
            if missing != _TOOL_CALL:  # that step still has its start, its end and so its tokens
                reader.transcript.gap("the stream has lost lines")

    reader.after_event = check
