"""The labelled parts that a prompt is made of, and the event that traces an assembly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ues.context.trust import Priority, Untrusted, escape_markers
from ues.hashing import content_digest
from ues.measures import estimated_tokens


@dataclass(frozen=True)
class Section:
    name: str
    priority: Priority
    text: str
    """As it is sent: anything below P10 is already fenced."""

    @classmethod
    def state(cls, name: str, text: str) -> "Section":
        """What the user or the harness says, at P10."""
        return cls(name, Priority.STATE, f"# {name.capitalize()} (P10)\n{escape_markers(text)}")

    @classmethod
    def fenced(cls, name: str, content: Untrusted) -> "Section":
        return cls(name, content.priority, content.fenced())

    @cached_property
    def sha256(self) -> str:
        return content_digest(self.text)


def joined(sections: Iterable[Section]) -> str:
    return "\n\n".join(section.text for section in sections)


def assembly_event(
    stable: Sequence[Section], dynamic: Sequence[Section], attempt: int
) -> dict[str, Any]:
    """Sizes and hashes but no text, so that a trace can be shared."""
    sections = [
        {
            "name": section.name,
            "priority": section.priority.label,
            "stable": position < len(stable),
            "chars": len(section.text),
            "estimatedTokens": estimated_tokens(len(section.text)),
            "sha256": section.sha256,
        }
        for position, section in enumerate((*stable, *dynamic))
    ]
    chars = sum(len(section.text) for section in (*stable, *dynamic))
    return {
        "schemaVersion": 1,
        "type": "context.assembled",
        "attempt": attempt,
        "chars": chars,
        "estimatedTokens": estimated_tokens(chars),
        "sections": sections,
    }
