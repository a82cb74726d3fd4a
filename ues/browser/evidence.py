"""Targeted evidence from a page: bounded, and marked as the page's word and not the user's."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ues.context.trust import Untrusted
from ues.errors import InputError
from ues.files import cache_folder
from ues.hashing import content_digest
from ues.paths import resolve_inside
from ues.visual.capture import FLAGS, Element
from ues.visual.verification import TRUST_LEVEL

MAX_TEXT_CHARS = 180
MAX_URL_CHARS = 500
MAX_PROMPT_CHARS = 6000
DEFAULT_MAX_ELEMENTS = 80
DEFAULT_LIMIT = 20
_NEVER = {
    "allowPageContentToChangePermissions": False,
    "allowPageContentToRequestSecrets": False,
    "allowPageContentToAuthorizeExternalSideEffects": False,
}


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

    def to_json(self, *, limit: int = DEFAULT_LIMIT, full: bool = False) -> dict[str, Any]:
        shown = self._shown(len(self.elements) if full else limit, full=full)
        return {
            "schemaVersion": 1,
            "trustLevel": TRUST_LEVEL,
            "security": {"pageContentIsInstruction": False, **(_NEVER if full else {})},
            **({"requestedUrl": self.requested_url, "selector": self.selector} if full else {}),
            "finalUrl": self.final_url.reveal()[:MAX_URL_CHARS],
            "status": self.status,
            "title": self.title.reveal()[:MAX_TEXT_CHARS],
            "viewport": dict(zip(("width", "height"), self.viewport, strict=True)),
            "screenshot": self.screenshot,
            "elementCount": len(self.elements),
            "omitted": self.matched - len(shown),
            "elements": shown,
            **({"notes": [note.reveal() for note in self.notes]} if self.notes else {}),
        }

    def for_prompt(self, *, limit: int = DEFAULT_LIMIT) -> str:
        """A line for each element, inside a fence, and never much over 6,000 characters."""
        lines = [f"title: {self.title.reveal()[:MAX_TEXT_CHARS]}"]
        lines += [note.reveal() for note in self.notes]
        room, listed = MAX_PROMPT_CHARS - sum(map(len, lines)), 0
        for line in map(_line, self._shown(limit, full=False)):
            if (room := room - len(line) - 1) < 0:
                break
            lines.append(line)
            listed += 1
        heading = f"{listed} of {self.matched:,} elements at {'x'.join(map(str, self.viewport))}"
        heading += f"; screenshot: {self.screenshot}" if self.screenshot else ""
        return "\n".join([heading, Untrusted("\n".join(lines), self.requested_url).fenced()])

    def _shown(self, limit: int, *, full: bool) -> list[dict[str, Any]]:
        """Past the limit, hidden elements are the first to go."""
        order = sorted(range(len(self.elements)), key=lambda at: not self.elements[at].visible)
        return [
            {"index": at, **element_json(self.elements[at], full=full)}
            for at in sorted(order[:limit])
        ]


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


def element_json(element: Element, *, full: bool) -> dict[str, Any]:
    """The one place where a page's words leave as bare text, cut short. `Capture` reads it back."""
    state = {name: on for name, on in element.state.items() if on or name not in FLAGS}
    data: dict[str, Any] = {
        "role": element.role,
        "name": element.name,
        "id": element.id,
        "testId": element.test_id,
        "box": element.box.to_json(),
        "visible": element.visible,
        **({"state": state} if state or full else {}),
    }
    if full:
        words = {"tag": element.tag, "text": element.text, "value": element.value}
        data |= {key: said for key, said in words.items() if said is not None}
        details = {
            "selector": element.selector,
            "style": element.style,
            "layer": element.layer,
            "inline": element.inline,
            "textOnly": element.text_only,
            "labelBox": element.label_box and element.label_box.to_json(),
            "clippedText": element.clipped_text,
        }
        data |= {key: detail for key, detail in details.items() if detail}
        data |= {} if element.parent is None else {"parent": element.parent}
    for key in data.keys() & ("name", "id", "testId", "text", "value"):
        said = data[key].reveal() if isinstance(data[key], Untrusted) else data[key]
        data[key] = said and said[:MAX_TEXT_CHARS]
    return data


def _line(entry: dict[str, Any]) -> str:
    words = [entry["role"] or "box", json.dumps(entry["name"] or "", ensure_ascii=False)]
    words += [f"{key}={json.dumps(entry[key])}" for key in ("id", "testId") if entry[key]]
    words.append("{width:g}x{height:g} at {x:g},{y:g}".format_map(entry["box"]))
    words += [f"{name}={json.dumps(on)}" for name, on in entry.get("state", {}).items()]
    return " ".join(words if entry["visible"] else [*words, "hidden"])
