"""The turns of a conversation, as chat messages and as notes once they are archived."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ues.context.sections import Section
from ues.context.tools import FETCH
from ues.context.trust import Priority
from ues.documents import compact_json
from ues.models.reply import REASONING, ToolRequest

MAX_POINTERS = 24
_SUBJECT_CHARS = 100
_NOTE_CHARS = 300


@dataclass
class Turn:
    role: Literal["assistant", "tool", "user"]
    text: str
    """As it is sent."""
    calls: list[ToolRequest] = field(default_factory=list)
    """Those that an assistant makes, or the one that a tool result answers."""
    ref: str | None = None
    """The whole of a tool result, in the store."""
    subject: str = ""
    """The file that a result is from, or else the hash of the output."""
    shown: list[str] = field(default_factory=list)
    """The stretches of the subject that this turn holds."""
    alone: "Turn | None" = None
    """If it refers to text above it: the turn that takes its place when that text is archived."""
    reasoning: dict[str, Any] | None = None
    """What the provider wants back with an assistant's turn: reasoning and signatures."""

    def message(self) -> dict[str, Any]:
        message: dict[str, Any] = {"role": self.role, "content": self.text}
        if self.role == "tool":
            message["tool_call_id"] = self.calls[0].id
        elif self.calls:
            message["tool_calls"] = [call.as_chat() for call in self.calls]
        if self.reasoning:
            message[REASONING] = self.reasoning
        return message

    def section(self) -> Section:
        if self.role == "tool":
            name = "fetched" if self.calls[0].name == FETCH else "results"
            return Section(name, Priority.TOOL_OUTPUT, self.text)
        calls = "".join(f"\n{call.name} {_arguments(call)}" for call in self.calls)
        return Section(self.role, Priority.STATE, self.text + calls)


def describe(call: ToolRequest) -> str:
    """A call in a few words, such as `read shop/money.py`."""
    given = call.arguments or {}
    keys = ("command", "pattern", "path", "name", "ref")
    subject = next((str(given[key]) for key in keys if key in given), "")
    return f"{call.name} {' '.join(subject.split())[:_SUBJECT_CHARS]}".rstrip()


def as_text(turns: Sequence[Turn]) -> str:
    """Turns as an archive that a model can read back."""
    blocks = []
    for turn in turns:
        blocks.append(f"[{turn.role}] {turn.text}")
        for call in turn.calls if turn.role == "assistant" else ():
            blocks += [call.name, *(f"{k}: {v}" for k, v in (call.arguments or {}).items())]
    return "\n".join(blocks) + "\n"


@dataclass
class Notes:
    """What stays of turns that are gone."""

    statements: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    pointers: dict[str, str] = field(default_factory=dict)
    """The latest result of each call, oldest first."""
    archive: str | None = None

    def take(self, turns: Sequence[Turn]) -> None:
        for turn in turns:
            if turn.role == "assistant" and turn.text.strip():
                self.statements.append(" ".join(turn.text.split())[:_NOTE_CHARS])
            elif turn.role == "tool":
                call = describe(turn.calls[0])
                if turn.calls[0].name in ("edit", "write") and call not in self.changes:
                    self.changes.append(call)
                elif turn.ref:
                    self.pointers.pop(call, None)
                    self.pointers[call] = turn.ref

    def text(self, room: int) -> str:
        """The latest statements that fit in `room`, and where to find the rest."""
        lines: list[str] = []
        for statement in reversed(self.statements):
            room -= len(statement)
            if room < 0:
                break
            lines.insert(0, f"- {statement}")
        if self.changes:
            lines.append(f"You called: {', '.join(self.changes[-MAX_POINTERS:])}")
        lines += [f"{call}: {ref}" for call, ref in list(self.pointers.items())[-MAX_POINTERS:]]
        if self.archive:
            lines.append(f"All earlier turns: {self.archive}")
        return "\n".join(lines)


def _arguments(call: ToolRequest) -> str:
    return compact_json(call.arguments or {})
