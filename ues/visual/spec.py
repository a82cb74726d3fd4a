"""`VISUAL_SPEC.json`: what a page must show, at first and after each step."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    model_validator,
)

from ues.documents import Document
from ues.errors import InputError, suggestion
from ues.records import Record, Steps
from ues.visual.environment import Environment, Mock, Text, UrlPattern
from ues.visual.pixels import DEFAULT_THRESHOLD
from ues.visual.viewports import MATRIX, MAX_VIEWPORTS, MIN_TOUCH, OVERLAP_RATIO

SIDES = ("x", "y", "width", "height")
RELATIONS = ("left_of", "right_of", "above", "below", "inside", "aligned_with")
ACTIONS = ("click", "hover", "type", "press", "select", "scroll", "wait", "navigate")
MAX_ELEMENTS = 5000
MAX_LEVELS = 100
MAX_STEPS = 100
MAX_LISTED_ERRORS = 100
MAX_WAIT_MS = 120_000
PAGE_ENDS = ("top", "bottom")
BY_TEXT = "text="
"""Starts a query for the innermost elements that have the text after it."""
_NEVER_CHECKED = ("description", "metadata", "region", "regions", "tokens", "json")


def _number(value: object) -> float:
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        try:
            if math.isfinite(number := float(value)):
                return int(number) if number.is_integer() else number
        except (ValueError, OverflowError):
            pass
    raise ValueError(f"should be a number, not {value!r:.60}")


def _length(value: object) -> float:
    if (number := _number(value)) < 0:
        raise ValueError(f"should be 0 or more, not {number}")
    return number


def _measure(value: object) -> float | tuple[float, float]:
    if not isinstance(value, list | tuple):
        return _number(value)
    if len(value) != 2 or _number(value[0]) > _number(value[1]):
        raise ValueError(f"a range should be [min, max], not {value!r:.60}")
    return _number(value[0]), _number(value[1])


_AS_WRITTEN = PlainSerializer(lambda value: value)
Length = Annotated[float, PlainValidator(_length, float), _AS_WRITTEN]
_NumberOrRange = float | tuple[float, float]
Measure = Annotated[_NumberOrRange, PlainValidator(_measure, _NumberOrRange), _AS_WRITTEN]
"""A number, give or take a tolerance, or an inclusive range with none."""


class Viewport(Record):
    id: str | None = None
    width: int = Field(default=1440, ge=1, le=7680)
    height: int = Field(default=900, ge=1, le=32000)
    device_scale_factor: Annotated[Length, Field(gt=0, le=4)] = 1

    @property
    def label(self) -> str:
        return self.id or f"{self.width}x{self.height}"


class Geometry(Record):
    x: Measure | None = None
    y: Measure | None = None
    width: Measure | None = None
    height: Measure | None = None


class Tolerance(Record):
    position: Length = 8
    size: Length = 8


class State(Record):
    visible: bool | None = None
    covered: bool | None = None
    focused: bool | None = None
    disabled: bool | None = None
    required: bool | None = None
    invalid: bool | None = None
    readonly: bool | None = None
    expanded: bool | None = None
    selected: bool | None = None
    checked: bool | Literal["mixed"] | None = None
    pressed: bool | Literal["mixed"] | None = None
    level: int | None = None


class Relation(Record):
    left_of: Text | None = None
    right_of: Text | None = None
    above: Text | None = None
    below: Text | None = None
    inside: Text | None = None
    aligned_with: Text | None = None
    edge: Literal["left", "right", "top", "bottom", "centerX", "centerY"] | None = None
    gap: Measure | None = None
    tolerance: Length = 1

    @property
    def kind(self) -> str:
        return next(kind for kind in RELATIONS if getattr(self, kind))

    @property
    def other(self) -> str:
        return str(getattr(self, self.kind))

    @model_validator(mode="after")
    def _is_one_relation(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in RELATIONS) != 1:
            raise ValueError("give one of leftOf, rightOf, above, below, inside and alignedWith")
        if (self.edge is None) == (self.kind == "aligned_with"):
            raise ValueError("alignedWith needs an edge, and no other relation takes one")
        if self.gap is not None and self.kind in ("inside", "aligned_with"):
            raise ValueError("a gap goes with leftOf, rightOf, above or below")
        return self


class ElementSpec(Geometry):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Text
    selector: Text | None = None
    find_by: Literal["text"] | None = None
    nth: int | None = Field(default=None, ge=1)
    role: Text | None = None
    name: str | None = None
    text: str | None = None
    value: str | None = None
    state: State | None = None
    expected: Geometry | None = None
    relative_to: Literal["page", "viewport"] | None = None
    tolerance: Tolerance = Field(default_factory=Tolerance)
    relations: list[Relation] | None = None
    required: bool = True
    region: Any = None
    description: str | None = None
    metadata: Any = None

    def with_locator_of(self, earlier: "ElementSpec | None") -> "ElementSpec":
        """What finds the element: a step need not repeat a selector, a role or a name."""
        keys = ["role", "name"]
        if not (self.selector or self.find_by):
            keys += ["selector", "find_by", "nth", "text"]
        unset = [key for key in keys if getattr(self, key) is None]
        return self.model_copy(update={key: getattr(earlier, key, None) for key in unset})

    @property
    def must_show(self) -> bool:
        visible = self.state.visible if self.state else None
        return self.required if visible is None else visible

    @property
    def query(self) -> str | None:
        """What to search the page for, unless the element goes by its id, or role and name."""
        return BY_TEXT + " ".join((self.text or "").split()) if self.find_by else self.selector

    @property
    def is_gone_by_id_alone(self) -> bool:
        """Whether it passes if nothing has its id, though what it describes is on the page."""
        is_gone = not self.required and self.state is not None and self.state.visible is False
        is_sought = self.query or (self.role and self.name)
        return is_gone and not is_sought and bool(self.text or self.role or self.name)

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        if self.find_by and (self.selector or not (self.text or "").strip()):
            raise ValueError("findBy needs a text, and takes the place of a selector")
        return self

    def measures(self) -> dict[str, Measure]:
        """The sides to check. One on the element wins over one inside `expected`."""
        sources = [source for source in (self.expected, self) if source]
        given = {
            side: value
            for source in sources
            for side in SIDES
            if (value := getattr(source, side)) is not None
        }
        return {side: given[side] for side in SIDES if side in given}


class PixelRule(Record):
    threshold: int = Field(default=DEFAULT_THRESHOLD, ge=0, le=255)
    """A pixel differs when its R, G, B or A differs by more than this."""
    max_diff_ratio: float = Field(default=0, ge=0, le=1)
    """The share of pixels that may differ."""
    ignore_antialiasing: bool = False
    """Forgive edges that moved by a pixel."""
    min_ssim: float | None = Field(default=None, ge=0, le=1)
    """Also require this structural similarity, from 0 to 1."""

    def options(self, *overrides: "PixelRule") -> dict[str, Any]:
        """Keyword arguments of `compare_images`. An override counts for the keys that it gives."""
        options = {name: getattr(self, name) for name in PixelRule.model_fields}
        for rule in overrides:
            options |= {name: getattr(rule, name) for name in rule.model_fields_set & set(options)}
        return options


class ScreenshotRule(PixelRule):
    masks: list[Text] = Field(default_factory=list)
    full_page: bool = False


def _named_viewport(entry: object) -> object:
    if not isinstance(entry, str):
        return entry
    known = {str(viewport["id"]): viewport for viewport in MATRIX}
    if entry not in known:
        raise ValueError(f"unknown viewport {entry!r}{suggestion(entry, known)}")
    return known[entry]


NamedViewport = Annotated[Viewport, BeforeValidator(_named_viewport, Viewport | str)]


class Responsive(Record):
    viewports: list[NamedViewport] = Field(
        default=list(MATRIX),  # type: ignore[arg-type]
        min_length=1,
        max_length=MAX_VIEWPORTS,
    )
    min_touch: Length = MIN_TOUCH
    overlap_ratio: float = Field(default=OVERLAP_RATIO, ge=0, le=1)
    ignore: list[Text] = Field(default_factory=list)
    may_hide: list[Text] = Field(default_factory=list)
    """The ids of elements that some sizes leave out on purpose."""

    model_config = ConfigDict(validate_default=True)


class Awaited(Record):
    """A request that must succeed, or the address that the page must reach."""

    request: UrlPattern | None = None
    url: UrlPattern | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if (self.request is None) == (self.url is None):
            raise ValueError("give one of request and url")
        return self


def _number_or_id(value: object) -> int | str:
    if isinstance(value, str) and value:
        return value
    return round(_length(value))


def _awaited(value: object) -> int | str | Awaited:
    if isinstance(value, dict | Awaited):
        return Awaited.model_validate(value)
    if isinstance(wanted := _number_or_id(value), int) and wanted > MAX_WAIT_MS:
        raise ValueError(f"should be at most {MAX_WAIT_MS:,} ms")
    return wanted


_ScrollTo = Annotated[int | str, PlainValidator(_number_or_id, int | str), _AS_WRITTEN]
_WaitFor = Annotated[
    int | str | Awaited, PlainValidator(_awaited, int | str | Awaited), _AS_WRITTEN
]


class Step(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Text | None = None
    click: Text | None = None
    hover: Text | None = None
    type: str | None = None
    press: Text | None = None
    select: str | Annotated[list[str], Field(min_length=1)] | None = None
    scroll: _ScrollTo | None = None
    """Pixels from the top, `top`, `bottom`, or an element to bring into view."""
    wait: _WaitFor | None = None
    """Milliseconds, an element to appear, a request or an address."""
    navigate: Text | None = None
    into: Text | None = None
    """The element to type into, press a key in or select from; by default the one in focus."""
    within: Text | None = None
    """The element to scroll; by default the page."""
    elements: list[ElementSpec] = Field(default_factory=list, max_length=MAX_ELEMENTS)
    pixels: bool = False
    settle: bool = True
    """False checks the page while it is still busy, such as for a spinner."""

    @property
    def action(self) -> str:
        return next(action for action in ACTIONS if getattr(self, action) is not None)

    @property
    def target(self) -> str | None:
        named = (self.wait, None if self.scroll in PAGE_ENDS else self.scroll)
        element = next((one for one in named if isinstance(one, str)), None)
        return self.click or self.hover or self.into or self.within or element

    @model_validator(mode="after")
    def _is_one_action(self) -> Self:
        if sum(getattr(self, action) is not None for action in ACTIONS) != 1:
            raise ValueError(f"give one of {', '.join(ACTIONS[:-1])} and {ACTIONS[-1]}")
        if self.into and self.action not in ("type", "press", "select"):
            raise ValueError("into goes with type, press or select")
        if self.action == "select" and not self.into:
            raise ValueError("select needs into, the id of the list to select from")
        if self.within and not (isinstance(self.scroll, int) or self.scroll in PAGE_ENDS):
            raise ValueError("within goes with a scroll to a number, top or bottom")
        if self.pixels and not self.settle:
            raise ValueError("a screenshot needs a settled page; leave out pixels or settle")
        return self


def _switch(value: object) -> object:
    """`true` is a section with its defaults, and `false` is none."""
    return ({} if value else None) if isinstance(value, bool) else value


class VisualSpec(Environment):
    schema_version: Literal[1] = 1
    name: str | None = None
    description: str | None = None
    viewport: Viewport = Field(default_factory=Viewport)
    elements: list[ElementSpec] = Field(default_factory=list, max_length=MAX_ELEMENTS)
    pixels: Annotated[ScreenshotRule | None, BeforeValidator(_switch, ScreenshotRule | bool)] = (
        Field(default_factory=ScreenshotRule)
    )
    steps: list[Step] = Field(default_factory=list, max_length=MAX_STEPS)
    responsive: Annotated[Responsive | None, BeforeValidator(_switch, Responsive | bool)] = None
    wait_ms: int = Field(default=2000, ge=0, le=MAX_WAIT_MS)
    regions: Any = None
    tokens: Any = None
    metadata: Any = None

    _file: Path | None = PrivateAttr(None)

    @property
    def file(self) -> Path | None:
        """Its paths are taken from there, and its baselines are named after it."""
        return self._file

    @classmethod
    def load(cls, file: Path) -> "VisualSpec":
        spec = cls.of(Document.load(file))
        spec._file = file
        return spec

    @classmethod
    def of(cls, document: Document) -> "VisualSpec":
        cls.check_limits(document)
        spec = document.validate(cls)
        for fault in spec.faults(document):
            raise fault
        return spec

    @staticmethod
    def check_limits(document: Document) -> None:
        document.refuse_newer("schemaVersion", 1)
        document.refuse_deep(MAX_LEVELS)

    def step_ids(self) -> list[str]:
        return [step.id or f"step-{number}" for number, step in enumerate(self.steps, 1)]

    def faults(self, document: Document) -> Iterator[InputError]:
        """Empty values, ids that repeat or name no element, and what could never take effect."""
        yield from _empty_values(document, document.data, ())
        yield from _shadowed_mocks(document, self.mocks or [])
        if self.device and "viewport" in self.model_fields_set:
            yield document.error("a device has its own viewport; give one of the two", "device")
        known: set[str] = set()
        yield from _element_faults(document, self.elements, known, ("elements",))
        yield from _repeats(document, self.step_ids(), ("steps",))
        if self.responsive:
            labels = [viewport.label for viewport in self.responsive.viewports]
            yield from _repeats(document, labels, ("responsive", "viewports"))
            for index, element_id in enumerate(self.responsive.may_hide):
                if element_id not in known:
                    problem = _unknown(element_id, known)
                    yield document.error(problem, "responsive", "mayHide", index)
        for index, step in enumerate(self.steps):
            if step.action in ("wait", "scroll"):
                known.update(element.id for element in step.elements)
            if step.target and step.target not in known:
                yield document.error(_unknown(step.target, known), "steps", index)
            if step.pixels and not self.pixels:
                yield document.error("the spec turns pixels off", "steps", index, "pixels")
            if step.id == "page":
                yield document.error("'page' names the page before any step", "steps", index, "id")
            place = ("steps", index, "elements")
            yield from _element_faults(document, step.elements, known, place)

    def normalized(self) -> "VisualSpec":
        """The same spec with every position and size under `expected`."""

        def moved(element: ElementSpec) -> ElementSpec:
            expected = Geometry.model_validate(element.measures())
            return element.model_copy(update={**dict.fromkeys(SIDES), "expected": expected})

        steps = [
            step.model_copy(update={"elements": [*map(moved, step.elements)]})
            for step in self.steps
        ]
        return self.model_copy(update={"elements": [*map(moved, self.elements)], "steps": steps})


def spec_errors(document: Document) -> list[str]:
    """Everything that is wrong with a spec. Loading one stops at its first error."""
    VisualSpec.check_limits(document)
    try:
        spec = document.validate(VisualSpec)
    except InputError as error:
        return list(dict.fromkeys([str(error), *_element_errors(document)]))[:MAX_LISTED_ERRORS]
    errors = [str(fault) for fault in islice(spec.faults(document), MAX_LISTED_ERRORS)]
    if not spec.elements:
        errors.append(str(document.error("has no elements, and an empty spec never passes")))
    return errors


def _empty_values(document: Document, value: object, place: Steps) -> Iterator[InputError]:
    """An empty value would drop its check without a word."""
    if value is None:
        hint = "in YAML, quote a text that starts with #"
        yield document.error(f"has no value; give one or remove the key ({hint})", *place)
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in _NEVER_CHECKED and (*place, key) != ("name",):
                yield from _empty_values(document, inner, (*place, key))


def _shadowed_mocks(document: Document, mocks: list[Mock]) -> Iterator[InputError]:
    for index, mock in enumerate(mocks):
        if earlier := next((one for one in mocks[:index] if one.shadows(mock)), None):
            problem = f"would never answer, since the first match does, and that is {earlier.url}"
            yield document.error(f"{problem}; move it up or remove it", "mocks", index)


def _element_errors(document: Document) -> list[str]:
    entries = document.data.get("elements") if isinstance(document.data, dict) else None
    if not isinstance(entries, list):
        return []
    errors, ids = [], []
    for index, entry in enumerate(entries[:MAX_ELEMENTS]):
        has_id = isinstance(entry, dict) and "id" in entry
        ids.append(str(entry["id"]) if has_id else f"entry {index}")
        try:
            document.validate(ElementSpec, "elements", index)
        except InputError as error:
            errors.append(str(error))
    return [*errors, *map(str, _repeats(document, ids, ("elements",)))]


def _element_faults(
    document: Document, elements: list[ElementSpec], known: set[str], place: Steps
) -> Iterator[InputError]:
    ids = [element.id for element in elements]
    yield from _repeats(document, ids, place)
    for index, element in enumerate(elements):
        if element.id not in known and element.is_gone_by_id_alone:
            problem = f"is sought by the id {element.id!r} alone, not by its text, role or name"
            fix = "add findBy: text or a selector, or give both role and name"
            yield document.error(f"{problem}; to check that it is gone, {fix}", *place, index)
    known.update(ids)
    for index, element in enumerate(elements):
        for number, relation in enumerate(element.relations or ()):
            here = (*place, index, "relations", number)
            if relation.other not in known:
                yield document.error(_unknown(relation.other, known), *here)
            elif relation.other == element.id:
                yield document.error("an element cannot be placed against itself", *here)


def _repeats(document: Document, ids: list[str], place: Steps) -> Iterator[InputError]:
    try:
        document.require_unique(ids, *place)
    except InputError as error:
        yield error


def _unknown(element_id: str, known: set[str]) -> str:
    return f"no element has the id {element_id!r}{suggestion(element_id, known)}"
