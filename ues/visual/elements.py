"""Finds a spec's elements in a capture, and judges each by geometry and semantics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from ues.documents import json_time
from ues.visual.box import Box
from ues.visual.capture import Capture, Element
from ues.visual.findings import Finding, repair_plan
from ues.visual.geometry import Check, check_relation, check_sides
from ues.visual.semantics import check_semantics
from ues.visual.spec import ElementSpec, Viewport, VisualSpec


@dataclass(frozen=True)
class Judged:
    wanted: ElementSpec
    element: Element | None
    checks: list[Check]
    reason: str | None = None
    """Why it could not be measured: `missing`, `unknown`, `ambiguous` or `hidden`."""

    @property
    def findings(self) -> list[Finding]:
        return [finding for _, finding in self.checks if finding]

    def to_json(self) -> dict[str, Any]:
        results = {
            "failures": [finding.check for finding in self.findings],
            "checks": {name: finding is None for name, finding in self.checks},
        }
        return {
            "id": self.wanted.id,
            "verdict": "FAIL" if self.findings else "PASS",
            **({"reason": self.reason} if self.reason else results),
            "expected": self.wanted.measures(),
            "actual": self.element and self.element.box.to_json(),
        }


@dataclass(frozen=True)
class GeometryReceipt:
    viewport: Viewport
    elements: list[Judged]
    findings: list[Finding]

    @property
    def passed(self) -> bool:
        return not self.findings

    def to_json(self) -> dict[str, Any]:
        failed = sum(bool(judged.findings) for judged in self.elements)
        of_spec = [found.bare_problem for found in self.findings if found.subject == "spec"]
        return {
            "schemaVersion": 1,
            "kind": "visual-geometry",
            "verdict": "PASS" if self.passed else "FAIL",
            **({"reason": "; ".join(of_spec)} if of_spec else {}),
            "viewport": self.viewport.model_dump(exclude_none=True),
            "total": len(self.elements),
            "passed": len(self.elements) - failed,
            "failed": failed,
            "elements": [judged.to_json() for judged in self.elements],
            "repairPlan": repair_plan(self.findings),
            "generatedAt": json_time(datetime.now(UTC)),
        }


def check_capture(spec: VisualSpec, capture: Capture, *, semantics: bool) -> GeometryReceipt:
    """Judge the elements that the spec wants at first, on a recorded capture."""
    known = {wanted.id: wanted for wanted in spec.elements}
    judged = judge_elements(spec.elements, known, capture, semantics=semantics)
    findings = [finding for one in judged for finding in one.findings]
    findings += unchecked(judged)
    if capture.viewport and "viewport" in spec.model_fields_set:
        seen, wanted = (f"{at.width}x{at.height}" for at in (capture.viewport, spec.viewport))
        if seen != wanted:
            problem = f"the capture was taken at {seen}, and the spec is for {wanted}"
            findings.append(Finding("geometry", "spec", "viewport", problem, f"capture {wanted}"))
    return GeometryReceipt(spec.viewport, judged, findings)


def unchecked(judged: Sequence[Judged]) -> list[Finding]:
    """The finding for a spec whose elements, if it has any, are all optional and not shown."""
    if any(one.findings or not one.reason for one in judged):
        return []
    problem = "no element was checked, and that is no pass"
    fix = "name at least one element that is on the page"
    return [Finding("geometry", "spec", "empty", problem, fix)]


def judge_elements(
    elements: Sequence[ElementSpec],
    known: Mapping[str, ElementSpec],
    capture: Capture,
    *,
    semantics: bool = True,
) -> list[Judged]:
    """`known` says how to find each id, among them the ids that relations name."""

    def box_of(element_id: str) -> Box | None:
        found = capture.find(known[element_id])
        return found[0].box if len(found) == 1 and found[0].visible else None

    def checks(wanted: ElementSpec, element: Element) -> Iterator[Check]:
        if semantics:
            yield from check_semantics(wanted, element)
        yield from check_sides(wanted, element.box)
        for relation in wanted.relations or ():
            yield check_relation(wanted, relation, element.box, box_of(relation.other))

    judged = []
    for wanted in elements:
        found = capture.find(known[wanted.id])
        element = found[0] if len(found) == 1 else None
        if unusable := _unusable(wanted, found, capture):
            reason, finding = unusable
            judged.append(Judged(wanted, element, [(reason, finding)], reason))
        elif element:
            judged.append(Judged(wanted, element, list(checks(wanted, element))))
    return judged


def _unusable(
    wanted: ElementSpec, found: list[Element], capture: Capture
) -> tuple[str, Finding | None] | None:
    """Why the matches are not the one element to measure, and whether that is a failure."""

    def fails(reason: str, problem: str, fix: str) -> tuple[str, Finding]:
        box = found[0].box if found and found[0].visible else None
        return reason, Finding("semantics", wanted.id, reason, problem, fix, box)

    should_show = wanted.state.visible if wanted.state else None
    if len(found) > 1:
        fix = f"give {wanted.id} a selector or an id that only it has"
        return fails("ambiguous", f"{len(found)} elements match {_sought(wanted)}", fix)
    if not found:
        if wanted.required:
            return fails("missing", f"nothing matches {_sought(wanted)}", f"add {wanted.id}")
        if capture.omitted or (capture.selective and should_show is False):
            problem = "is not in the capture, but that lists only a part of the page"
            return fails("unknown", problem, f"check {wanted.id} with `ues visual verify`")
        return "missing", None
    if should_show is False:
        shown = fails("visible", "is visible, expected hidden", f"hide {wanted.id}")
        return shown if found[0].visible else None
    if found[0].visible:
        return None
    if not wanted.required and not should_show:
        return "hidden", None
    return fails("hidden", "is on the page but not visible", f"show {wanted.id}")


def _sought(wanted: ElementSpec) -> str:
    if wanted.selector:
        return f"the selector {wanted.selector!r}"
    by_name = f", or a {wanted.role} named {wanted.name!r}" if wanted.role and wanted.name else ""
    return f"the id or test id {wanted.id!r}{by_name}"
