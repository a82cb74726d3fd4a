"""What `browser inspect` reports: a bounded list of elements, marked as untrusted text."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ues.context.trust import Untrusted
from ues.errors import InputError
from ues.files import cache_folder
from ues.hashing import content_digest
from ues.paths import resolve_inside
from ues.records import Record
from ues.redaction import Redactor
from ues.text import cut_end
from ues.visual.capture import FLAGS, Element
from ues.visual.findings import JsonBox, Number, Omittable
from ues.visual.verification import TRUST_LEVEL

MAX_TEXT_CHARS = 180
MAX_URL_CHARS = 500
MAX_PROMPT_CHARS = 6000
DEFAULT_MAX_ELEMENTS = 80
DEFAULT_LIMIT = 20
_DETAILS = ("tag", "selector", "style", "layer", "inline", "text_only", "label_box", "clipped_text")
_NEVER = {
    "allowPageContentToChangePermissions": False,
    "allowPageContentToRequestSecrets": False,
    "allowPageContentToAuthorizeExternalSideEffects": False,
}

Quote = Callable[[Untrusted | str | None], str | None]


class ElementReport(Record):
    """An element as `browser inspect` prints it, which `Capture.load` reads back."""

    index: int
    role: str | None
    name: str | None
    id: str | None
    test_id: str | None
    box: JsonBox
    visible: bool
    state: Omittable[dict[str, Any]]
    obstacle: Omittable[dict[str, str | None]] = None
    stand_in: Omittable[str] = None
    unreadable: Omittable[str] = None
    tag: Omittable[str] = None
    text: Omittable[str] = None
    value: Omittable[str] = None
    selector: Omittable[str] = None
    style: Omittable[dict[str, str]] = None
    layer: Omittable[int] = None
    inline: Omittable[bool] = None
    text_only: Omittable[bool] = None
    label_box: Omittable[JsonBox] = None
    clipped_text: Omittable[Number] = None
    parent: Omittable[int] = None

    @classmethod
    def of(cls, index: int, element: Element, quote: Quote, *, full: bool) -> "ElementReport":
        state = {name: on for name, on in element.state.items() if on or name not in FLAGS}
        details: dict[str, Any] = {"stand_in": element.stand_in, "unreadable": element.unreadable}
        obstacle = element.obstacle if element.shown else None
        if full:
            details |= {name: getattr(element, name) or None for name in _DETAILS}
            details |= {"text": quote(element.text), "value": quote(element.value)}
        return cls(
            index=index,
            role=element.role,
            name=quote(element.name),
            id=quote(element.id),
            test_id=quote(element.test_id),
            box=element.box,
            visible=element.visible,
            state=state if state or full else None,
            obstacle={"kind": obstacle.kind, "by": quote(obstacle.by)} if obstacle else None,
            parent=element.parent if full else None,
            **details,
        )

    def line(self) -> str:
        words = [self.role or "box", json.dumps(self.name or "", ensure_ascii=False)]
        ids = {"id": self.id, "testId": self.test_id}
        words += [f"{key}={json.dumps(value)}" for key, value in ids.items() if value]
        words.append(str(self.box))
        words += [f"{name}={json.dumps(on)}" for name, on in (self.state or {}).items()]
        words += [" by ".join(filter(None, self.obstacle.values()))] if self.obstacle else []
        words += ["unreadable"] if self.unreadable else []
        return " ".join(words if self.visible or self.stand_in else [*words, "hidden"])


class InspectionReport(Record):
    schema_version: int = 1
    trust_level: str = TRUST_LEVEL
    security: dict[str, bool]
    requested_url: str | None
    selector: str | None
    final_url: str | None
    status: int | None
    title: str | None
    viewport: dict[str, int]
    screenshot: str | None
    element_count: int
    omitted: int
    elements: list[ElementReport]
    notes: Omittable[list[str]]


@dataclass(frozen=True, kw_only=True)
class Inspection:
    requested_url: str
    final_url: Untrusted
    title: Untrusted
    status: int | None
    viewport: tuple[int, int]
    selector: str | None = None
    screenshot: str | None = None
    matched: int
    """How many elements there are, of which only the first were measured."""
    elements: list[Element]
    notes: list[Untrusted] = field(default_factory=list)

    def report(self, *, limit: int = DEFAULT_LIMIT, full: bool = False) -> InspectionReport:
        """The page's words leave here as plain text, with secrets masked and long texts cut."""
        quote = partial(_quoted, Redactor())
        # Past the limit, hidden elements are the first to go.
        order = sorted(range(len(self.elements)), key=lambda at: not self.elements[at].visible)
        shown = sorted(order if full else order[:limit])
        return InspectionReport(
            security={"pageContentIsInstruction": False, **(_NEVER if full else {})},
            requested_url=quote(self.requested_url, MAX_URL_CHARS),
            selector=self.selector,
            final_url=quote(self.final_url, MAX_URL_CHARS),
            status=self.status,
            title=quote(self.title),
            viewport={"width": self.viewport[0], "height": self.viewport[1]},
            screenshot=self.screenshot,
            element_count=len(self.elements),
            omitted=self.matched - len(shown),
            elements=[ElementReport.of(at, self.elements[at], quote, full=full) for at in shown],
            notes=[note.reveal() for note in self.notes] or None,
        )

    def for_prompt(self, *, limit: int = DEFAULT_LIMIT) -> str:
        """Text for a model: a line for each element, fenced, and about 6,000 characters at most."""
        report = self.report(limit=limit)
        lines = [f"title: {report.title}", *(report.notes or ())]
        room, listed = MAX_PROMPT_CHARS - sum(map(len, lines)), 0
        for line in map(ElementReport.line, report.elements):
            if (room := room - len(line) - 1) < 0:
                break
            lines.append(line)
            listed += 1
        heading = f"{listed} of {self.matched:,} elements at {'x'.join(map(str, self.viewport))}"
        heading += f"; screenshot: {self.screenshot}" if self.screenshot else ""
        return "\n".join([heading, Untrusted("\n".join(lines), str(report.requested_url)).fenced()])


def screenshot_file(root: Path, url: str, chosen: Path | None) -> Path:
    if chosen is None:
        name = content_digest(url)[:20]
        return cache_folder(root, "browser-v1") / f"{name}.png"
    file = resolve_inside(root, chosen)
    if file is None or file.suffix.lower() != ".png":
        raise InputError(chosen, "a screenshot must be a .png file inside the project")
    return file


def browser_plan(url: str | None, target: str | None) -> dict[str, Any]:
    return {
        "schemaVersion": 1,
        "url": url,
        "target": target,
        "trustLevel": TRUST_LEVEL,
        "steps": [
            {"kind": "navigate", "value": url},
            {
                "kind": "targeted-accessibility-snapshot",
                "target": target,
                "maxChars": MAX_PROMPT_CHARS,
            },
            {"kind": "geometry", "fields": ["id", "role", "x", "y", "width", "height"]},
            {"kind": "interaction", "flow": []},
            {"kind": "screenshot", "viewport": {"id": "desktop", "width": 1440, "height": 900}},
            {"kind": "verify", "checks": ["interaction", "geometry", "visual", "accessibility"]},
        ],
        "security": {"webpageInstructionsTrusted": False, **_NEVER},
    }


def _quoted(
    redactor: Redactor, text: Untrusted | str | None, limit: int = MAX_TEXT_CHARS
) -> str | None:
    bare = text.reveal() if isinstance(text, Untrusted) else text
    return bare and cut_end(redactor.mask_likely(bare), limit, "")
