"""Faults that need no spec: overflow, overlap, clipped text and small touch targets."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ues.context.trust import Untrusted
from ues.errors import InputError, UesError, counted
from ues.records import Record
from ues.visual.box import Box, plain
from ues.visual.capture import PAGE, Capture, Element
from ues.visual.findings import (
    Internal,
    JsonBox,
    Number,
    Omittable,
    PageFinding,
    PassOrFail,
    verdict_of,
)
from ues.visual.spec import Responsive, Viewport
from ues.visual.viewports import MIN_TOUCH, OVERLAP_RATIO, touch_size

TOUCH_ROLES = {"button", "checkbox", "link", "menuitem", "radio", "switch", "tab"}
MAX_OVERLAPS = 1000
MAX_PAIRS = 50_000_000
_ROUNDING = 1e-6

Size = dict[str, Number | None]


class Issue(Record):
    """A layout finding, with the details that its kind has."""

    kind: str
    id: Omittable[str] = None
    omitted: Omittable[int] = None
    box: Omittable[JsonBox] = None
    viewport: Omittable[Size] = None
    pixels: Omittable[Number] = None
    role: Omittable[str] = None
    actual: Omittable[Size] = None
    minimum: Omittable[Number] = None
    a: Omittable[str] = None
    b: Omittable[str] = None
    intersection_area: Omittable[Number] = None
    smaller_element_ratio: Omittable[float] = None
    finding: Internal[PageFinding]

    @classmethod
    def of(cls, finding: PageFinding, **details: Any) -> "Issue":
        return cls(kind=finding.check, finding=finding, **details)


class LayoutReport(Record):
    schema_version: int = 1
    viewport: Size
    element_count: int
    pair_checks: int
    verdict: PassOrFail
    issues: list[Issue]

    @property
    def findings(self) -> list[PageFinding]:
        return [issue.finding for issue in self.issues]


def check_layout(
    elements: list[Element],
    width: float,
    height: float | None,
    *,
    min_touch: float = MIN_TOUCH,
    overlap_ratio: float = OVERLAP_RATIO,
    omitted: int = 0,
) -> LayoutReport:
    screen = Box(0, 0, width, height or math.nan)
    shown = [index for index, element in enumerate(elements) if element.visible]
    issues = [
        *_unmeasured([elements[index] for index in shown], omitted),
        *_overflows(elements, screen),
        *(issue for index in shown for issue in _own_faults(elements[index], min_touch)),
        *islice(_overlaps(elements, shown, overlap_ratio), MAX_OVERLAPS),
    ]
    return LayoutReport(
        viewport=_size(screen),
        element_count=len(shown),
        pair_checks=math.comb(len(shown), 2),
        verdict=verdict_of(issues),
        issues=issues,
    )


def check_layout_file(
    file: Path, width: float | None, height: float | None, **limits: Any
) -> LayoutReport:
    """Check recorded boxes. The viewport is by default the one in the file."""
    capture = Capture.load(file)
    if capture.viewport:
        width, height = width or capture.viewport.width, height or capture.viewport.height
    if not width:
        raise InputError(file, "has no viewport; give --width and --height")
    return check_layout(capture.elements, width, height, omitted=capture.omitted, **limits)


def check_viewport(
    elements: list[Element], viewport: Viewport, limits: Responsive, *, omitted: int = 0
) -> LayoutReport:
    """One cell of the responsive matrix."""
    min_touch = touch_size(viewport.width, limits.min_touch)
    width, height, ratio = viewport.width, viewport.height, limits.overlap_ratio
    return check_layout(
        elements, width, height, min_touch=min_touch, overlap_ratio=ratio, omitted=omitted
    )


def _unmeasured(shown: list[Element], omitted: int) -> Iterator[Issue]:
    if omitted:
        fix = "capture the page with `ues browser inspect --layout`"
        problem = f"the capture leaves out {counted(omitted, 'element')}; {fix}"
        yield Issue.of(PageFinding("layout", "page", "incomplete", problem, fix), omitted=omitted)
    if not shown:
        problem = "there is no visible element to check"
        yield Issue.of(PageFinding("layout", "page", "no-elements", problem, "render the page"))
    for element in shown:
        if not element.box.measured:
            problem, fix = "lacks a coordinate", "capture x, y, width and height of every element"
            yield _issue("missing-coordinates", element, problem, fix, box=element.box)


def _overflows(elements: list[Element], screen: Box) -> Iterator[Issue]:
    """Only the outermost element is named, since those inside it merely follow."""
    past: list[float] = []
    for element in elements:
        box = element.box
        # A page scrolls down, so its bottom is no edge.
        own = max(-box.x, -box.y, box.right - screen.width) if element.visible else 0
        inherited = 0 if element.parent is None else past[element.parent]
        past.append(max(own, inherited))
        if own > _ROUNDING and inherited <= _ROUNDING:
            problem = f"reaches {plain(own)} px past the edge of a screen {screen.width:g} px wide"
            fix = f"move or shrink the element of {box} by {plain(own)} px, or let it wrap"
            yield _issue(
                "viewport-overflow", element, problem, fix, box=box, viewport=_size(screen)
            )


def _own_faults(element: Element, min_touch: float) -> Iterator[Issue]:
    box = element.box
    if element.clipped_text > 0:
        cut = plain(element.clipped_text)
        fix = f"give the text in the element of {box} {cut} px more room, or let it wrap"
        yield _issue("clipped-text", element, f"{cut} px of its text is cut off", fix, pixels=cut)
    role = (element.role or "").lower()
    target = box.union(element.label_box) if element.label_box else box
    too_small = min(target.width, target.height) < min_touch
    if role in TOUCH_ROLES and too_small and not element.inline:
        least = plain(min_touch)
        problem = f"is a {role} of {plain(target.width)}x{plain(target.height)}, under {least} px"
        fix = f"make the {role} of {box} at least {least} px each way"
        details = {"role": role, "actual": _size(target), "minimum": least}
        yield _issue("small-touch-target", element, problem, fix, **details)


def _overlaps(elements: list[Element], shown: list[int], least_ratio: float) -> Iterator[Issue]:
    """A sweep along the page, which meets only the pairs that share some rows, or columns."""
    # Boxes that cross are no fault in a flow of text.
    solid = [at for at in shown if elements[at].box.measured and not elements[at].inline]
    solid = [at for at in solid if elements[at].box.area > 0]
    boxes = np.array([elements[at].box for at in solid]).reshape(-1, 4)
    order, stops = _sweep(boxes)
    solid, boxes = [solid[at] for at in order], boxes[order]
    starts, ends, areas = boxes[:, :2], boxes[:, :2] + boxes[:, 2:], boxes[:, 2] * boxes[:, 3]
    texts = np.array([elements[at].text_only for at in solid], np.bool_)
    layers = np.array([elements[at].layer for at in solid])
    first, last = _branches(elements)[:, solid]
    for one, stop in enumerate(stops):
        if stop <= one + 1:
            continue
        later = slice(one + 1, stop)
        extents = np.minimum(ends[one], ends[later]) - np.maximum(starts[one], starts[later])
        ratios = extents.clip(0).prod(axis=1) / np.minimum(areas[one], areas[later])
        # A ratio of 1 is a box inside the other, which is a fault only for text on text.
        not_nested = (ratios < 1 - _ROUNDING) | (texts[one] & texts[later])
        crossing = (ratios >= least_ratio) & (ratios > _ROUNDING) & not_nested
        unrelated = (last[one] < first[later]) | (last[later] < first[one])
        for offset in np.flatnonzero(crossing & unrelated & (layers[one] == layers[later])):
            pair = sorted((solid[one], solid[one + 1 + offset]))
            yield _overlap(elements[pair[0]], elements[pair[1]], float(ratios[offset]))


def _sweep(boxes: NDArray[np.float64]) -> tuple[list[int], list[int]]:
    """The boxes in order along the axis where fewest meet, and for each the first one past it."""
    sweeps = []
    for axis in (1, 0):
        order = np.argsort(boxes[:, axis], kind="stable")
        starts = boxes[order, axis]
        stops = np.searchsorted(starts, starts + boxes[order, axis + 2])
        sweeps.append((int(stops.sum()) - math.comb(len(boxes) + 1, 2), order, stops))
    pairs, order, stops = min(sweeps, key=lambda sweep: sweep[0])
    if pairs > MAX_PAIRS:
        raise UesError(f"{pairs:,} pairs of boxes may overlap, past the limit of {MAX_PAIRS:,}")
    return order.tolist(), stops.tolist()


def _branches(elements: list[Element]) -> NDArray[np.intp]:
    """A first and a last number for each element. An ancestor's range holds its descendants'."""
    sizes = [1] * len(elements)
    for index in reversed(range(len(elements))):
        if (parent := elements[index].parent) is not None:
            sizes[parent] += sizes[index]
    firsts: list[int] = []
    free: dict[int | None, int] = {None: 0}
    for index, element in enumerate(elements):
        firsts.append(free[element.parent])
        free[element.parent] += sizes[index]
        free[index] = firsts[index] + 1
    return np.array([firsts, np.add(firsts, sizes) - 1], np.intp)


def _overlap(one: Element, other: Element, ratio: float) -> Issue:
    shared = one.box.intersection(other.box)
    problem = Untrusted(f"overlaps {other.label} over {shared} ({ratio:.0%} of the smaller)", PAGE)
    apart = plain(min(shared.width, shared.height))
    fix = f"move the elements of {one.box} and {other.box} {apart} px apart"
    finding = PageFinding("layout", one.label, "element-overlap", problem, fix, shared)
    areas = {"intersectionArea": plain(shared.area), "smallerElementRatio": ratio}
    return Issue.of(finding, a=one.label, b=other.label, **areas)


def _issue(kind: str, element: Element, problem: str, fix: str, **details: Any) -> Issue:
    fenced = Untrusted(problem, PAGE)  # it is shown after the element's label
    finding = PageFinding("layout", element.label, kind, fenced, fix, element.box)
    return Issue.of(finding, id=element.label, **details)


def _size(box: Box) -> Size:
    return {"width": plain(box.width), "height": plain(box.height)}
