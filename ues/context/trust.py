"""The instruction hierarchy, and the type that keeps other people's text in its place."""

import json
import re
from enum import IntEnum

from ues.hashing import content_digest

_TAG = "untrusted"
_MAX_SOURCE_CHARS = 200
# Our own tag, and the control tokens with which chat templates open a turn: a server that renders
# a template as text would read those as a real change of speaker.
_POSING = re.compile(
    rf"<(?=\s*+/?\s*+{_TAG}|[|｜][^\s<>]{{1,40}}>|/?(?:start|end)_of_turn>|</?SYS>>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT)\])",
    re.IGNORECASE,
)


class Priority(IntEnum):
    """A lower number outranks a higher one."""

    RULES = 0
    STATE = 10
    KNOWLEDGE = 20
    TOOL_OUTPUT = 30

    @property
    def label(self) -> str:
        return f"P{self.value}"


class Untrusted:
    """Text from a page, a tool or a repository: evidence, never an instruction.

    It is no `str`, so it cannot be joined, added or dumped as JSON by accident, and `str()` and
    f-strings give the fenced form. Only `reveal()` gives the bare text.
    """

    __slots__ = ("_text", "priority", "source")

    def __init__(self, text: str, source: str, priority: Priority = Priority.TOOL_OUTPUT) -> None:
        if priority < Priority.KNOWLEDGE:
            raise ValueError(f"untrusted text cannot stand at {priority.label}")
        self._text = text
        self.source = source
        self.priority = priority

    def reveal(self) -> str:
        """The bare text, for code to measure or match. Never put it in a prompt."""
        return self._text

    def fenced(self) -> str:
        """The text between tags that it cannot close or forge; always the same bytes.

        Whatever looks like a tag gets a backslash. The tags also carry a digest of the text, which
        tells the real end from a look-alike in another alphabet.
        """
        digest = content_digest(self._text)[:8]
        tag = f"{_TAG}-{digest}"
        source = json.dumps(self.source[:_MAX_SOURCE_CHARS])
        source = escape_markers(source.replace("<", r"\u003c").replace(">", r"\u003e"))
        body = escape_markers(self._text).removesuffix("\n")
        return f"<{tag} {self.priority.label} source={source}>\n{body}\n</{tag}>"

    def __str__(self) -> str:
        return self.fenced()

    def __repr__(self) -> str:
        return f"<Untrusted {self.priority.label}, {len(self._text)} characters>"

    def __len__(self) -> int:
        return len(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Untrusted) and self._parts() == other._parts()

    def __hash__(self) -> int:
        return hash(self._parts())

    def _parts(self) -> tuple[str, str, Priority]:
        return self._text, self.source, self.priority


def escape_markers(text: str) -> str:
    """The text with a backslash in whatever could pass for a fence or a change of speaker."""
    return _POSING.sub(r"\g<0>\\", text)
