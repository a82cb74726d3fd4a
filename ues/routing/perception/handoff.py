"""The request to a specialist, which sees nothing of the caller's session."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from ues.errors import UesError, suggestion

Modality = Literal["image", "diagram", "chart", "video", "document", "audio"]
MODALITIES: tuple[Modality, ...] = get_args(Modality)
Hint = Modality | Literal["unknown"]
HINTS: tuple[Hint, ...] = (*MODALITIES, "unknown")

CAPABILITY_CLASSES: dict[Modality, str] = {
    "image": "image interpretation / OCR",
    "diagram": "diagram understanding",
    "chart": "chart / data-visualization analysis",
    "video": "video / frame analysis",
    "document": "document-page interpretation",
    "audio": "audio transcription / analysis",
}
MAX_TEXT_CHARS = 20_000

_LABEL = re.compile(r"(path:|url:|@file\s)\s*(?!//)", re.IGNORECASE)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+://|data:", re.IGNORECASE)


@dataclass(frozen=True)
class Locator:
    kind: Literal["path", "url"]
    value: str

    @classmethod
    def parse(cls, text: str | None) -> "Locator | None":
        """`path: P`, `@file P`, `url: U`, or one without its label. None if there is nothing."""
        value = (text or "").strip()
        is_url = bool(_SCHEME.match(value))
        if label := _LABEL.match(value):
            value, is_url = value[label.end() :], label[1].lower() == "url:"
        # A line break would let a file's name add lines to the hand-off.
        if re.search(r"[\x00-\x1f\x7f\x85\u2028\u2029]", value):
            raise UesError("the locator holds a line break or another control character")
        return cls("url" if is_url else "path", value) if value else None

    def __str__(self) -> str:
        return f"{self.kind}: {self.value}"


@dataclass(frozen=True)
class Handoff:
    locator: Locator | None
    questions: tuple[str, ...]
    modality: Hint = "unknown"
    context: str = ""

    @classmethod
    def of(
        cls,
        locator: str | None,
        questions: list[str] | tuple[str, ...],
        modality: str = "unknown",
        context: str = "",
    ) -> "Handoff":
        """Builds a request from what a user or an agent typed."""
        asked = tuple(" ".join(question.split()) for question in questions if question.strip())
        hint = modality.strip().lower()
        if not asked:
            raise UesError("there is no question: ask them all now, as there is no second round")
        if hint not in HINTS:
            known = suggestion(hint, HINTS) or f"; use one of {', '.join(HINTS)}"
            raise UesError(f"unknown modality {modality!r:.60}{known}")
        if sum(map(len, (*asked, context, locator or ""))) > MAX_TEXT_CHARS:
            raise UesError(f"a hand-off may have {MAX_TEXT_CHARS:,} characters at most")
        return cls(Locator.parse(locator), asked, hint, " ".join(context.split()))

    @property
    def text(self) -> str:
        """Local media goes on two channels: `@file` for its bytes, and `path:` for a tool."""
        lines = []
        if self.locator:
            if self.locator.kind == "path":
                lines.append(f"@file {self.locator.value}")
            lines.append(str(self.locator))
        lines.append(f"modality: {self.modality}")
        if self.context:
            lines.append(f"context: {self.context}")
        return "\n".join([*lines, "questions:", *(f"- {each}" for each in self.questions)])
