"""Targeted evidence from a page: bounded, and marked as the page's word and not the user's."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ues.context.trust import Untrusted
from ues.errors import InputError
from ues.files import cache_folder
from ues.visual.capture import FLAGS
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
_BRIEF_KEYS = ("role", "name", "id", "testId", "box", "visible")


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
    entries: list[dict[str, Any]] = field(repr=False)
    """As the probe gives them. Their text leaves only cut short, by `to_json` or `for_prompt`."""
    notes: list[Untrusted] = field(default_factory=list)

    def to_json(self, *, limit: int = DEFAULT_LIMIT, full: bool = False) -> dict[str, Any]:
        shown = self._shown(len(self.entries) if full else limit, full=full)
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
            "elementCount": len(self.entries),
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
        order = sorted(range(len(self.entries)), key=lambda at: not self.entries[at].get("visible"))
        return [{"index": at, **_cut(self.entries[at], full=full)} for at in sorted(order[:limit])]


def screenshot_file(root: Path, url: str, chosen: Path | None) -> Path:
    if chosen is None:
        name = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:20]
        return cache_folder(root, "browser-v1") / f"{name}.png"
    file = (root / chosen).resolve()
    if not file.is_relative_to(root) or file.suffix.lower() != ".png":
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


def _cut(entry: dict[str, Any], *, full: bool) -> dict[str, Any]:
    kept = entry if full else {key: entry.get(key) for key in _BRIEF_KEYS}
    states = entry.get("state", {}).items()
    if not full and (state := {name: on for name, on in states if on or name not in FLAGS}):
        kept["state"] = state
    return {
        key: value[:MAX_TEXT_CHARS] if isinstance(value, str) else value
        for key, value in kept.items()
    }


def _line(entry: dict[str, Any]) -> str:
    words = [entry["role"] or "box", json.dumps(entry["name"] or "", ensure_ascii=False)]
    words += [f"{key}={json.dumps(entry[key])}" for key in ("id", "testId") if entry[key]]
    words.append("{width:g}x{height:g} at {x:g},{y:g}".format_map(entry["box"]))
    words += [f"{name}={json.dumps(on)}" for name, on in entry.get("state", {}).items()]
    return " ".join(words if entry["visible"] else [*words, "hidden"])
