"""What was seen on a page: live from a browser, or read back from a file."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from ues.context.trust import Untrusted
from ues.documents import Document
from ues.records import Record, Steps
from ues.visual.box import Box
from ues.visual.spec import SIDES, ElementSpec, State, Viewport

MAX_BOXES = 100_000
MAX_PX = 10**12
MAX_LABEL_CHARS = 180
PAGE = "page"
FLAGS = ("focused", "disabled", "required", "invalid", "readonly")
"""States that are off unless they are given. An element may lack the others altogether."""

ObstacleKind = Literal["covered", "clipped", "off-screen", "unclickable", "turned-away"]
Unreadable = Literal["no-contrast", "not-drawn", "part-hidden", "cut-off", "too-small"]
MAY_BE_MEANT = ("part-hidden", "cut-off", "too-small")
"""A sound page may have such text, so it fails only where a spec asks for these very words."""


@dataclass(frozen=True)
class Obstacle:
    """What keeps a user from seeing or using an element."""

    kind: ObstacleKind
    by: str | None = None
    """The page's own name for the element that is in the way."""
    box: Box | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Element:
    """None means that the capture does not say."""

    box: Box
    id: str | None = None
    test_id: str | None = None
    selector: str | None = None
    role: str | None = None
    name: Untrusted | None = None
    text: Untrusted | None = None
    value: Untrusted | None = None
    visible: bool = True
    state: dict[str, object] = field(default_factory=dict)
    tag: str | None = None
    style: dict[str, str] | None = None
    parent: int | None = None
    """The index of the nearest ancestor in the capture."""
    layer: int = 0
    """Not 0 for a part of a fixed or sticky element, which floats over the page."""
    inline: bool = False
    """It flows in a line of text."""
    text_only: bool = False
    """The box is that of a text, which nothing else should lie on."""
    label_box: Box | None = None
    """A label that takes taps for the element."""
    clipped_text: float = 0
    """How many pixels of its text are cut off."""
    obstacle: Obstacle | None = None
    stand_in: str | None = None
    """The selector of what shows for it: a hidden input's label, or a flat wrapper's content."""
    screen_box: Box | None = None
    """Its box from the top left of the viewport."""
    on_screen: bool = True
    """Some of its box is in the viewport, as the page is scrolled now."""
    pinned: bool = False
    """It is fixed or sticky, or inside an element that is."""
    sources: Sequence[str] = ()
    """The addresses that it shows, as an image, a frame or a background."""
    inner_sources: Sequence[str] = ()
    """Those of the images inside it."""
    load_failure: Untrusted | None = None
    unreadable: Unreadable | None = None
    """Why its text cannot be read, though its box is visible."""

    def hides_label(self, name: str | None) -> bool:
        """Whether `name` is its own text, and that is cut off or too small."""
        is_label = self.text is not None and name == self.text.reveal()
        return is_label and self.unreadable in ("cut-off", "too-small")

    @property
    def shown(self) -> bool:
        return self.visible or self.stand_in is not None

    @property
    def label(self) -> str:
        """The page chooses this, so it belongs in evidence and never in an instruction."""
        named = self.id or self.test_id or self.selector or (self.name and self.name.reveal())
        return (
            collapse_spaces(named)[-MAX_LABEL_CHARS:]
            if named
            else f"{self.role or 'element'} {self.box}"
        )


@dataclass(frozen=True)
class Capture:
    elements: list[Element]
    viewport: Viewport | None = None
    selected: dict[str, list[int]] = field(default_factory=dict)
    """The indexes of what each CSS selector matched, for selectors that were tried on the page."""
    located: dict[str, list[Element]] = field(default_factory=dict)
    """The matches of each id of a spec, if they were searched for on the page."""
    omitted: int = 0
    """How many more elements the page has, which `browser inspect` left out."""
    selective: bool = False
    """It is one of `browser inspect`, which looks only at some kinds of element."""

    @classmethod
    def load(cls, file: Path) -> "Capture":
        """A list of boxes, an object of them, or what `browser inspect` prints."""
        document = Document.load(file)
        document.refuse_newer("schemaVersion", 1)
        places = _places(document)
        if len(places) > MAX_BOXES:
            raise document.error(f"has {len(places):,} boxes, past the limit of {MAX_BOXES:,}")
        elements = [document.validate(_Entry, *place).element() for place in places]
        for index, element in enumerate(elements):
            if element.parent is not None and element.parent >= index:
                raise document.error("a parent must come before its child", *places[index])
        is_wrapped = isinstance(document.data, dict) and ("viewport",) not in places
        wrapper = document.validate(_Wrapper) if is_wrapped else _Wrapper()
        if isinstance(wrapper.status, int) and wrapper.status >= HTTPStatus.BAD_REQUEST:
            raise document.error(f"shows a page that answered with status {wrapper.status}")
        selective = "omitted" in wrapper.model_fields_set
        return cls(elements, wrapper.viewport, omitted=wrapper.omitted, selective=selective)

    def find(self, wanted: ElementSpec) -> list[Element]:
        """The one match that is meant, or else all that could be."""
        found = self.matches(wanted)
        if wanted.nth:
            return found[wanted.nth - 1 : wanted.nth]
        if wanted.find_by or not (wanted.selector or ("id", wanted.id) in self._index):
            # Words are often repeated in a closed menu, which is not what they mean.
            return [element for element in found if element.shown] or found[:1]
        return found

    def matches(self, wanted: ElementSpec) -> list[Element]:
        """By selector or text; else by id or test id; else by role and name."""
        if wanted.id in self.located:
            return self.located[wanted.id]
        if wanted.query in self.selected:
            return [self.elements[index] for index in self.selected[wanted.query]]
        by = self._index
        if wanted.find_by:
            return by.get(("text", collapse_spaces(wanted.text or "")), [])
        return (
            by.get(("id", wanted.id))
            or by.get(("selector", wanted.selector))
            or [
                element
                for element in by.get(("name", wanted.name and collapse_spaces(wanted.name)), ())
                if wanted.role and role_name(element.role) == role_name(wanted.role)
            ]
        )

    @cached_property
    def _index(self) -> dict[tuple[str, str | None], list[Element]]:
        index: dict[tuple[str, str | None], list[Element]] = defaultdict(list)
        for element in self.elements:
            keys = {("id", element.id), ("id", element.test_id), ("selector", element.selector)}
            words = {"name": element.name, "text": element.text}
            keys |= {(kind, collapse_spaces(one.reveal())) for kind, one in words.items() if one}
            for kind, value in keys:
                if value:
                    index[kind, value].append(element)
        return dict(index)


def collapse_spaces(text: str) -> str:
    return " ".join(text.replace("\N{SOFT HYPHEN}", "").split())


def role_name(role: str | None) -> str:
    """ARIA has two names for some roles."""
    name = (role or "").strip().lower()
    return {"img": "image", "presentation": "none"}.get(name, name)


class _Lenient(Record):
    """Programs write these files, and add keys of their own."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)


class _Viewport(Viewport):
    model_config = ConfigDict(extra="ignore")

    width: int = Field(ge=1)
    height: int = Field(ge=1)


class _Wrapper(_Lenient):
    viewport: _Viewport | None = None
    omitted: int = Field(default=0, ge=0)
    status: Any = None


class _Sides(_Lenient):
    x: float | None = Field(default=None, ge=-MAX_PX, le=MAX_PX)
    y: float | None = Field(default=None, ge=-MAX_PX, le=MAX_PX)
    width: float | None = Field(default=None, ge=0, le=MAX_PX)
    height: float | None = Field(default=None, ge=0, le=MAX_PX)

    def as_box(self) -> Box:
        sides = (getattr(self, side) for side in SIDES)
        return Box(*(math.nan if side is None else side for side in sides))


class _Obstacle(_Lenient):
    kind: ObstacleKind
    by: str | None = None
    box: _Sides | None = None

    def obstacle(self) -> Obstacle:
        return Obstacle(self.kind, self.by, self.box.as_box() if self.box else None)


class _Entry(_Sides):
    box: _Sides | None = None
    id: str | None = None
    test_id: str | None = None
    selector: str | None = None
    role: str | None = None
    name: str | None = None
    text: str | None = None
    value: str | None = None
    visible: bool = True
    state: State | None = None
    tag: str | None = None
    style: Any = None
    parent: int | None = Field(default=None, ge=0)
    layer: int = 0
    inline: bool = False
    text_only: bool = False
    label_box: _Sides | None = None
    clipped_text: float = 0
    obstacle: _Obstacle | None = None
    stand_in: str | None = None
    screen_box: _Sides | None = None
    on_screen: bool = True
    pinned: bool = False
    sources: list[str] = Field(default_factory=list)
    inner_sources: list[str] = Field(default_factory=list)
    load_failure: str | None = None
    unreadable: Unreadable | None = None

    def element(self) -> Element:
        words = {"name": self.name, "text": self.text, "value": self.value}
        words["load_failure"] = self.load_failure
        fields: dict[str, Any] = {
            key: Untrusted(text, PAGE) for key, text in words.items() if text is not None
        }
        off = dict.fromkeys(FLAGS, False)
        box = (self.box or self).as_box()
        return Element(
            box=box,
            id=self.id,
            test_id=self.test_id,
            selector=self.selector,
            role=self.role,
            visible=self.visible and (0 not in (box.width, box.height) or bool(self.stand_in)),
            state=off | self.state.model_dump(exclude_none=True) if self.state else {},
            tag=self.tag,
            style=self.style,
            parent=self.parent,
            layer=self.layer,
            inline=self.inline,
            text_only=self.text_only,
            label_box=self.label_box.as_box() if self.label_box else None,
            clipped_text=self.clipped_text,
            obstacle=self.obstacle.obstacle() if self.obstacle else None,
            stand_in=self.stand_in,
            screen_box=self.screen_box.as_box() if self.screen_box else None,
            on_screen=self.on_screen,
            pinned=self.pinned,
            sources=self.sources,
            inner_sources=self.inner_sources,
            unreadable=self.unreadable,
            **fields,
        )


def read_element(data: object) -> Element:
    return _Entry.model_validate(data).element()


def _places(document: Document) -> list[Steps]:
    match document.data:
        case list(entries):
            return [(index,) for index in range(len(entries))]
        case {"elements": list(entries)}:
            return [("elements", index) for index in range(len(entries))]
        case {"boxes": list(entries)}:
            return [("boxes", index) for index in range(len(entries))]
        case dict(entries):
            # Unless it is a box itself, `viewport` is the size of the screen.
            match entries.get("viewport"):
                case {"id": _, "x": _}:
                    return [(key,) for key in entries]
            return [(key,) for key in entries if key != "viewport"]
    raise document.error("should be a list of boxes, or an object with `elements`")
