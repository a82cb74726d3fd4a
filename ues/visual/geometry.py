"""The geometry layer: positions, sizes, and relations between elements."""

import math
from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from ues.visual.box import Box, plain
from ues.visual.capture import Element
from ues.visual.findings import PageFinding
from ues.visual.spec import ElementSpec, Measure, Relation

Check = tuple[str, PageFinding | None]
"""The name of a check, and what it found wrong."""

_ROUNDING = 1e-9
# What to do to a side that is too small, and to one that is too large.
_FIXES = {
    "x": ("move {} right", "move {} left"),
    "y": ("move {} down", "move {} up"),
    "width": ("widen {}", "narrow {}"),
    "height": ("make {} taller", "make {} shorter"),
}


def check_position(wanted: ElementSpec, element: Element) -> Iterator[Check]:
    """By default, a fixed or sticky element may be measured from the viewport or from the page."""
    on_page = list(check_sides(wanted, element.box, element.box))
    from_viewport = wanted.relative_to == "viewport" or (
        not wanted.relative_to and element.pinned and any(finding for _, finding in on_page)
    )
    if from_viewport:
        yield from check_sides(wanted, element.screen_box or element.box, element.box)
    else:
        yield from on_page


def check_sides(wanted: ElementSpec, box: Box, on_page: Box) -> Iterator[Check]:
    for side, measure in wanted.measures().items():
        tolerance = wanted.tolerance.position if side in ("x", "y") else wanted.tolerance.size
        actual: float = getattr(box, side)
        if math.isnan(actual):
            yield side, _unmeasured(wanted, side, f"its {side}")
        elif miss := _miss(actual, measure, tolerance):
            expected = _describe_measure(measure, tolerance)
            problem = f"{side} is {plain(actual)}, expected {expected} (off by {plain(miss):+} px)"
            fix = _fix(wanted, side, miss)
            yield side, PageFinding("geometry", wanted.id, side, problem, fix, on_page)
        else:
            yield side, None


def check_relation(wanted: ElementSpec, relation: Relation, box: Box, other: Box | None) -> Check:
    name = ":".join(filter(None, (to_camel(relation.kind), relation.other, relation.edge)))
    if other is None or not (box.measured and other.measured):
        return name, _unmeasured(wanted, name, f"one whole box for both it and {relation.other}")
    if relation.kind == "inside":
        fault = _outside(wanted, relation, box, other)
    elif relation.edge:
        fault = _misaligned(wanted, relation, box, other)
    else:
        fault = _out_of_order(wanted, relation, box, other)
    both = box.union(other)
    return name, fault and PageFinding(
        "geometry", wanted.id, name, *fault, both, anchor=relation.other
    )


def _outside(
    wanted: ElementSpec, relation: Relation, box: Box, other: Box
) -> tuple[str, str] | None:
    out = box.protrusion(other)
    if out <= relation.tolerance + _ROUNDING:
        return None
    problem = f"sticks out of {relation.other} by {plain(out)} px"
    return problem, f"move or shrink {wanted.id} by {plain(out)} px to fit in {relation.other}"


def _misaligned(
    wanted: ElementSpec, relation: Relation, box: Box, other: Box
) -> tuple[str, str] | None:
    side, share = {
        "left": ("x", 0),
        "centerX": ("x", 0.5),
        "right": ("x", 1),
        "top": ("y", 0),
        "centerY": ("y", 0.5),
        "bottom": ("y", 1),
    }[str(relation.edge)]
    own, its = (
        part.x + part.width * share if side == "x" else part.y + part.height * share
        for part in (box, other)
    )
    if not (miss := _miss(own, its, relation.tolerance)):
        return None
    problem = f"its {relation.edge} is at {plain(own)}, that of {relation.other} at {plain(its)}"
    return problem, _fix(wanted, side, miss)


def _out_of_order(
    wanted: ElementSpec, relation: Relation, box: Box, other: Box
) -> tuple[str, str] | None:
    # The gap between the two, the side that changes it, and whether it grows with that side.
    gap, side, direction = {
        "left_of": (other.x - box.right, "x", -1),
        "right_of": (box.x - other.right, "x", 1),
        "above": (other.y - box.bottom, "y", -1),
        "below": (box.y - other.bottom, "y", 1),
    }[relation.kind]
    if relation.gap is None:
        miss, expected = (gap if gap < -relation.tolerance - _ROUNDING else 0), "0 or more"
    else:
        miss = _miss(gap, relation.gap, relation.tolerance)
        expected = _describe_measure(relation.gap, relation.tolerance)
    if not miss:
        return None
    place = f"{relation.kind.replace('_', ' ')} {relation.other}"
    problem = f"is {plain(gap)} px {place}, expected {expected}"
    if gap < 0:
        problem = f"is not {place}: the gap is {plain(gap)} px, expected {expected}"
    return problem, _fix(wanted, side, miss * direction)


def _miss(actual: float, measure: Measure, tolerance: float) -> float:
    """Zero if `actual` is allowed; else its distance from the number, or from the range."""
    low, high = _allowed_range(measure, tolerance)
    if low - _ROUNDING <= actual <= high + _ROUNDING:
        return 0
    if isinstance(measure, tuple):
        return actual - (low if actual < low else high)
    return actual - measure


def _fix(wanted: ElementSpec, side: str, miss: float) -> str:
    return f"{_FIXES[side][miss > 0].format(wanted.id)} by {plain(abs(miss))} px"


def _unmeasured(wanted: ElementSpec, check: str, lacking: str) -> PageFinding:
    fix = f"capture {lacking}, so that {wanted.id} can be checked"
    return PageFinding("geometry", wanted.id, check, f"the capture lacks {lacking}", fix)


def _allowed_range(measure: Measure, tolerance: float) -> tuple[float, float]:
    return measure if isinstance(measure, tuple) else (measure - tolerance, measure + tolerance)


def _describe_measure(measure: Measure, tolerance: float) -> str:
    if isinstance(measure, tuple):
        return f"{plain(measure[0])} to {plain(measure[1])}"
    return f"{plain(measure)} ± {plain(tolerance)}"
