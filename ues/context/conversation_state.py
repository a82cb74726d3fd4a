"""All that a conversation remembers, in a form that can be saved."""

import json
from pathlib import Path

from pydantic import ConfigDict, Field

from ues.context.features import Features
from ues.context.sections import Section
from ues.context.telemetry import Telemetry
from ues.context.tiers import TierName
from ues.context.transcript import Notes, Turn
from ues.documents import Document
from ues.files import write_atomically
from ues.records import Record

VERSION = 2
_ARCHIVED = ("evidence", "notes")
"""The sections of the opening that compaction replaces."""


class ConversationState(Record):
    model_config = ConfigDict(frozen=False)

    version: int = VERSION
    task: str
    declared: list[str]
    risk: str | None
    features: Features
    tier: TierName
    tools: list[str]
    stable: list[Section]
    attempt: int = 1
    buckets: dict[str, int] = Field(default_factory=dict)
    opening: list[Section] = Field(default_factory=list)
    excerpts: dict[str, list[str]] = Field(default_factory=dict)
    """The text of those in the opening, by path."""
    turns: list[Turn] = Field(default_factory=list)
    decisions: list[str] = Field(default_factory=list)
    notes: Notes = Field(default_factory=Notes)
    explored: dict[str, list[str]] = Field(default_factory=dict)
    """The text of files that any attempt was shown, by path."""
    telemetry: Telemetry = Field(default_factory=Telemetry)

    @classmethod
    def load(cls, file: Path) -> "ConversationState":
        document = Document.load(file)
        document.refuse_newer("version", VERSION)
        return document.validate(cls).model_copy(update={"version": VERSION})

    def save(self, file: Path) -> None:
        write_atomically(file, json.dumps(self.model_dump()), durable=True)

    def in_view(self) -> dict[str, list[str]]:
        """Only the latest showing, so that "as above" cannot mean an older version of a file."""
        return self.excerpts | {turn.subject: turn.shown for turn in self.turns if turn.shown}

    @property
    def compactable_chars(self) -> int:
        opening = sum(len(section.text) for section in self.opening if section.name == "evidence")
        return opening + sum(len(turn.section().text) for turn in self.turns)

    def archivable_turns(self, keep_chars: int) -> int:
        """How many of the oldest turns can go. The last exchange stays, and none is split."""
        split = len(self.turns)
        for index in reversed(range(len(self.turns))):
            keep_chars -= len(self.turns[index].section().text)
            if self.turns[index].role == "assistant":
                if keep_chars < 0 and split < len(self.turns):
                    break
                split = index
        return split if split < len(self.turns) else 0

    def lasting_opening(self) -> list[Section]:
        task, *rest = self.opening
        kept = [section for section in rest if section.name not in (*_ARCHIVED, "decisions")]
        return [task, *self.decision_sections(), *kept]

    def decision_sections(self) -> list[Section]:
        listing = "\n".join(f"- {decision}" for decision in self.decisions)
        return [Section.state("decisions", listing)] if listing else []
