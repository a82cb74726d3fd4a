"""Finds a spec's elements in a capture, and judges each by geometry and semantics."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import Field

from ues.context.trust import Untrusted
from ues.records import Record
from ues.redaction import Redactor
from ues.text import cut_end
from ues.visual.box import Box
from ues.visual.capture import (
    MAY_BE_MEANT,
    PAGE,
    Capture,
    Element,
    Obstacle,
    collapse_spaces,
    role_name,
)
from ues.visual.findings import (
    Internal,
    JsonBox,
    Omittable,
    PageFinding,
    PassOrFail,
    RepairPlan,
    timestamp,
    verdict_of,
)
from ues.visual.geometry import Check, check_position, check_relation
from ues.visual.spec import ElementSpec, Measure, State, VisualSpec

MAX_QUOTED_CHARS = 180
# What is wrong, and its fix.
_OBSTACLES = {
    "covered": ("is covered by {}", "remove what covers {0}, or raise {0} above it"),
    "clipped": ("is cut off by {}", "give {} room in the box that clips it"),
    "off-screen": ("lies off the screen, where no scrolling reaches", "move {} onto the screen"),
    "turned-away": ("faces away, and its back face is hidden", "turn {} to the front"),
    "unclickable": (
        "takes no click: it is inert or has pointer-events: none",
        "let {} take clicks",
    ),
}
_UNREADABLE = {
    "no-contrast": "has text in the colour of its background",
    "not-drawn": "has text that is transparent, has no size or lies outside its box",
    "part-hidden": "has words in a child that is transparent or has no size",
    "cut-off": "has text of which more than half is cut off",
    "too-small": "has text that is too small to read",
}


class ElementResult(Record):
    id: str
    verdict: PassOrFail
    reason: Omittable[str]
    """Why it could not be measured: `missing`, `unknown`, `ambiguous` or `hidden`."""
    failures: Omittable[list[str]]
    checks: Omittable[dict[str, bool]]
    expected: dict[str, Measure]
    actual: JsonBox | None
    wanted: Internal[ElementSpec]
    element: Internal[Element | None]
    findings: Internal[Sequence[PageFinding]]

    @classmethod
    def of(
        cls, wanted: ElementSpec, element: Element | None, checks: list[Check], reason: str | None
    ) -> "ElementResult":
        findings = [finding for _, finding in checks if finding]
        return cls(
            id=wanted.id,
            verdict=verdict_of(findings),
            reason=reason,
            failures=None if reason else [finding.check for finding in findings],
            checks=None if reason else {name: finding is None for name, finding in checks},
            expected=wanted.measures(),
            actual=element.box if element else None,
            wanted=wanted,
            element=element,
            findings=findings,
        )


class GeometryReceipt(Record):
    schema_version: int = 1
    kind: str = "visual-geometry"
    verdict: PassOrFail
    reason: Omittable[str]
    viewport: dict[str, Any]
    total: int
    passed: int
    failed: int
    elements: list[ElementResult]
    repair_plan: RepairPlan
    generated_at: str = Field(default_factory=timestamp)
    findings: Internal[Sequence[PageFinding]]


def check_capture(spec: VisualSpec, capture: Capture, *, semantics: bool) -> GeometryReceipt:
    """Judge the elements that the spec wants at first, on a recorded capture."""
    known = {wanted.id: wanted for wanted in spec.elements}
    # Geometry alone has nothing to ask of an element that is only a text.
    asked = [
        one
        for one in spec.elements
        if semantics or not one.find_by or one.measures() or one.relations
    ]
    results = check_elements(asked, known, capture, semantics=semantics)
    findings = [finding for one in results for finding in one.findings]
    findings += unchecked(results)
    if capture.viewport and "viewport" in spec.model_fields_set:
        seen, wanted = (f"{at.width}x{at.height}" for at in (capture.viewport, spec.viewport))
        if seen != wanted:
            problem = f"the capture was taken at {seen}, and the spec is for {wanted}"
            findings.append(
                PageFinding("geometry", "spec", "viewport", problem, f"capture {wanted}")
            )
    failed = sum(bool(one.findings) for one in results)
    return GeometryReceipt(
        verdict=verdict_of(findings),
        reason="; ".join(one.bare_problem for one in findings if one.subject == "spec") or None,
        viewport=spec.viewport.model_dump(exclude_none=True),
        total=len(results),
        passed=len(results) - failed,
        failed=failed,
        elements=results,
        repair_plan=RepairPlan.of(findings),
        findings=findings,
    )


def unchecked(results: Sequence[ElementResult]) -> list[PageFinding]:
    """The finding for a spec whose elements, if it has any, are all optional and not shown."""
    if any(one.findings or not one.reason for one in results):
        return []
    problem = "no element was checked, so the spec cannot pass"
    fix = "name at least one element that is on the page"
    return [PageFinding("geometry", "spec", "empty", problem, fix)]


def check_elements(
    elements: Sequence[ElementSpec],
    known: Mapping[str, ElementSpec],
    capture: Capture,
    *,
    semantics: bool = True,
) -> list[ElementResult]:
    """`known` says how to find each id, among them the ids that relations name."""

    def box_of(element_id: str) -> Box | None:
        found = capture.find(known[element_id])
        return found[0].box if len(found) == 1 and found[0].shown else None

    def checks(wanted: ElementSpec, element: Element) -> Iterator[Check]:
        if semantics:
            yield from check_reach(wanted, element)
            yield from check_semantics(wanted, element)
        yield from check_position(wanted, element)
        for relation in wanted.relations or ():
            yield check_relation(wanted, relation, element.box, box_of(relation.other))

    results = []
    for wanted in elements:
        sought = known[wanted.id]
        found = capture.find(sought)
        element = found[0] if len(found) == 1 else None
        if unusable := _unusable(wanted, sought, found, capture):
            reason, finding = unusable
            results.append(ElementResult.of(wanted, element, [(reason, finding)], reason))
        elif element:
            results.append(ElementResult.of(wanted, element, list(checks(wanted, element)), None))
    return results


def _unusable(
    wanted: ElementSpec, sought: ElementSpec, found: list[Element], capture: Capture
) -> tuple[str, PageFinding | None] | None:
    """Why the matches are not the one element to measure, and whether that is a failure."""

    def fails(reason: str, problem: Untrusted | str, fix: str) -> tuple[str, PageFinding]:
        box = found[0].box if found and found[0].visible else None
        return reason, PageFinding("semantics", wanted.id, reason, problem, fix, box)

    should_show = wanted.state.visible if wanted.state else None
    if len(found) > 1:
        fix = f"give {wanted.id} a selector or an id that only it has"
        return fails("ambiguous", f"{len(found)} elements match {_sought(sought)}", fix)
    if not found:
        reason, fault = _absence(wanted, sought, capture)
        return fails(reason, *fault) if fault else (reason, None)
    if should_show is False:
        shown = fails("visible", "is visible, expected hidden", f"hide {wanted.id}")
        return shown if found[0].visible else None
    if found[0].shown:
        return None
    if not wanted.required and not should_show:
        return "hidden", None
    problem: Untrusted | str = "is on the page but not visible"
    if obstacle := found[0].obstacle:
        problem = _described(obstacle, f"{problem}: it ")
    return fails("hidden", problem, f"show {wanted.id}")


def _absence(
    wanted: ElementSpec, sought: ElementSpec, capture: Capture
) -> tuple[str, tuple[str, str] | None]:
    """Why nothing matches, and the problem and its fix if that is a failure."""
    if wanted.find_by and capture.selective:
        problem = "is found by its text, and is not in the capture"
        fix = f"add {wanted.id}, or capture with `inspect --full --with-text`"
        return "unknown", (problem, fix)
    if wanted.required:
        return "missing", (f"nothing matches {_sought(sought)}", f"add {wanted.id}")
    if capture.omitted or (capture.selective and wanted.state and wanted.state.visible is False):
        problem = "is not in the capture, but that lists only a part of the page"
        return "unknown", (problem, f"check {wanted.id} with `ues visual verify`")
    return "missing", None


def _described(obstacle: Obstacle, start: str = "") -> Untrusted | str:
    problem = start + _OBSTACLES[obstacle.kind][0].format(obstacle.by)
    return Untrusted(problem, PAGE) if obstacle.by else problem


def check_reach(wanted: ElementSpec, element: Element) -> Iterator[Check]:
    """Whether a user can see and use an element that is shown. Only faults are listed."""

    def fails(check: str, problem: Untrusted | str, fix: str) -> Check:
        related = (
            ((obstacle.by, obstacle.box),) if obstacle and obstacle.by and obstacle.box else ()
        )
        return check, PageFinding(
            "semantics", wanted.id, check, problem, fix, element.box, related=related
        )

    state, obstacle = wanted.state or State(), element.obstacle
    if state.visible is False:
        return
    if element.load_failure:
        yield fails("request", element.load_failure, f"make what {wanted.id} shows load")
    if element.unreadable and _asks_for_its_words(wanted, element) and not obstacle:
        fix = f"make the text of {wanted.id} readable"
        yield fails("unreadable", _UNREADABLE[element.unreadable], fix)
    is_covered = obstacle is not None and obstacle.kind == "covered"
    if state.covered:
        if not is_covered:
            yield fails("covered", "is not covered, expected covered", f"cover {wanted.id}")
    elif obstacle:
        # A menu's own backdrop may lie over the button that opened it.
        is_excused = not wanted.required or (is_covered and state.expanded)
        if not is_excused or state.visible or state.covered is False:
            fix = _OBSTACLES[obstacle.kind][1].format(wanted.id)
            yield fails(obstacle.kind, _described(obstacle), fix)
    elif state.visible and _is_placed_on_screen(wanted) and _has_scrolled_away(element):
        problem = "has scrolled off the screen; to mean its place on the page, set relativeTo"
        yield fails("off-screen", problem, f"keep {wanted.id} on the screen")


def _asks_for_its_words(wanted: ElementSpec, element: Element) -> bool:
    if element.unreadable not in MAY_BE_MEANT:
        return bool(wanted.text or wanted.name or wanted.value)
    return bool(wanted.text) or element.hides_label(wanted.name)


def _is_placed_on_screen(wanted: ElementSpec) -> bool:
    return wanted.relative_to != "page" and not {"x", "y"}.isdisjoint(wanted.measures())


def _has_scrolled_away(element: Element) -> bool:
    """It lies above the viewport, which only scrolling brings about."""
    return not element.on_screen and (element.screen_box or element.box).bottom <= 0


def _sought(wanted: ElementSpec) -> str:
    nth = f" (match {wanted.nth})" if wanted.nth else ""
    if wanted.find_by:
        return f"the text {_quoted(wanted.text)}{nth}"
    if wanted.selector:
        return f"the selector {wanted.selector!r}{nth}"
    by_name = f", or a {wanted.role} named {wanted.name!r}" if wanted.role and wanted.name else ""
    return f"the id or test id {wanted.id!r}{by_name}{nth}"


def check_semantics(wanted: ElementSpec, element: Element) -> Iterator[Check]:
    def check(name: str, expected: object, actual: object, *, holds: bool) -> Check:
        if holds:
            return name, None
        seen = "unknown" if actual is None else _quoted(actual)
        problem = f"{name} is {seen}, expected {_quoted(expected)}"
        message = Untrusted(problem, PAGE) if isinstance(actual, str) else problem
        fix = f"make {name} of {wanted.id} {_quoted(expected)}"
        return name, PageFinding("semantics", wanted.id, name, message, fix, element.box)

    if wanted.role:
        same = role_name(element.role) == role_name(wanted.role)
        yield check("role", wanted.role, element.role, holds=same)
    for name in ("name", "text", "value"):
        if (expected := getattr(wanted, name)) is not None:
            words: Untrusted | None = getattr(element, name)
            actual = None if words is None else words.reveal()
            tidy = str if name == "value" else collapse_spaces
            holds = actual is not None and tidy(actual) == tidy(expected)
            yield check(name, expected, actual, holds=holds)
    states = (wanted.state or State()).model_dump(exclude_none=True, exclude={"visible", "covered"})
    for name, expected in states.items():
        state = element.state.get(name)
        yield check(name, expected, state, holds=state == expected)


def _quoted(value: object) -> str:
    if isinstance(value, str):
        value = cut_end(Redactor().mask_likely(value), MAX_QUOTED_CHARS, "…")
    return json.dumps(value, ensure_ascii=False)
