"""The verdict on a page: every checkpoint, what was found at each, and what to look at."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from ues.context.trust import Untrusted
from ues.errors import counted, location
from ues.files import write_atomically
from ues.json_data import json_data
from ues.records import Record
from ues.visual.box import Box
from ues.visual.capture import PAGE, Element
from ues.visual.elements import ElementResult
from ues.visual.findings import (
    JsonBox,
    Layer,
    Omittable,
    PageFinding,
    PassOrFail,
    RepairPlan,
    describe,
    directives,
    timestamp,
    verdict_of,
)
from ues.visual.pixels import PixelDiff
from ues.visual.png import Png

if TYPE_CHECKING:
    from ues.visual.layout import LayoutReport
    from ues.visual.pictures import FailureImages

TRUST_LEVEL = "untrusted-external"
NOT_NAMED = "is not a named origin"
MAX_OUTLINES = 10
_SEMANTIC_CHECKS = ("role", "name", "text", "value", "state")

Landmarks = Sequence[tuple[str, Box]]


@dataclass(frozen=True)
class Screenshot:
    png: Png
    shown: Box
    """The part of the page that it shows."""

    def place(self, box: Box) -> Box:
        return box.in_image(self.shown, self.png.width / self.shown.width)

    def landmarks(self, elements: Sequence[Element], results: Sequence[ElementResult]) -> Landmarks:
        """An element that the spec names goes by that name."""
        ids = {one.element.label: one.wanted.id for one in results if one.element}
        seen = (element for element in elements if element.visible and element.box.measured)
        return [(ids.get(one.label, one.label), self.place(one.box)) for one in seen]


class NamedBox(Record):
    name: str
    box: JsonBox


class FindingReport(Record):
    key: str
    layer: Layer
    problem: str
    fix: str
    box: JsonBox | None
    boxes: list[NamedBox]
    """The element that failed, then what explains it, in CSS pixels from the top of the page."""
    crop: Path | None


class CheckpointReport(Record):
    id: str
    verdict: PassOrFail
    action: Omittable[dict[str, Any]]
    elements: Omittable[list[ElementResult]]
    baseline_written: Omittable[Path]
    layout: Omittable[Any]
    """A `LayoutReport`, which is not imported here because it needs numpy."""
    pixels: Omittable[dict[str, Any]]


class VerificationReport(Record):
    schema_version: int = 1
    kind: str = "visual-verification"
    verdict: PassOrFail
    trust_level: str = TRUST_LEVEL
    layers: dict[str, PassOrFail | None]
    findings: list[FindingReport]
    screenshots: list[dict[str, Any]]
    repair_plan: RepairPlan
    checkpoints: list[CheckpointReport]
    notes: list[str]
    trace: Omittable[Path] = None
    generated_at: str = Field(default_factory=timestamp)


@dataclass(kw_only=True)
class Checkpoint:
    """The page at one moment: after loading, after a step, or at another viewport."""

    scope: str = ""
    screen_of: "Checkpoint | None" = None
    """The same moment on its first screen, if this one only shows more of the page."""
    action: dict[str, Any] | None = None
    elements: list[ElementResult] = field(default_factory=list)
    layout: "LayoutReport | None" = None
    diff: PixelDiff | None = None
    faults: list[PageFinding] = field(default_factory=list)
    """Those that belong to no element."""
    shot: Screenshot | None = None
    """What failed elements are cropped from."""
    landmarks: Landmarks = ()
    """Labelled boxes in the compared image, to say what lies under a change."""
    unmatched: bytes | None = None
    """A screenshot that has no baseline."""
    accepted: Path | None = None
    """The baseline that was written here, in place of a comparison."""
    actual: Path | None = None
    pictures: "FailureImages | None" = None
    crops: dict[str, Path] = field(default_factory=dict)

    @property
    def findings(self) -> list[PageFinding]:
        found = [*self.faults, *(found for one in self.elements for found in one.findings)]
        found += self.layout.findings if self.layout else []
        if self.diff is not None and not self.diff.passed:
            found.append(self._pixel_finding(self.diff))
        return [replace(finding, scope=self.scope) for finding in found]

    def boxes_to_crop(self) -> list[Box]:
        boxes = (found.box for found in self.findings if found.layer != "pixels")
        return list(dict.fromkeys(box for box in boxes if box and box.measured))[:MAX_OUTLINES]

    def write_images(self, stem: Path) -> None:
        from ues.visual.pictures import write_outlines, write_pictures

        if self.unmatched:
            self.actual = stem.with_name(f"{stem.name}.actual.png")
            write_atomically(self.actual, self.unmatched)
        if self.diff is not None and not self.diff.passed:
            self.pictures = write_pictures(self.diff, stem, self.landmarks)
        if self.shot:
            boxed = [found for found in self.findings if found.layer != "pixels"]
            files = {
                box: stem.with_name(f"{stem.name}.element-{number}.png")
                for number, box in enumerate(self.boxes_to_crop(), 1)
            }
            outlines = {file: self.shot.place(box) for box, file in files.items()}
            written = write_outlines(self.shot.png, outlines)
            self.crops = {
                found.key: files[found.box]
                for found in boxed
                if found.box in files and files[found.box] in written
            }

    def describe_files(self) -> list[str]:
        files = {"wrote": self.accepted, "actual": self.actual}
        lines = [f"{name}: {location(file)}" for name, file in files.items() if file]
        lines += self.pictures.describe_files() if self.pictures else []
        # A layout finding's key holds the page's own name for the element.
        return lines + [
            f"crop of {found.check if found.layer == 'layout' else found.key}: {location(crop)}"
            for found in self.findings
            if (crop := self.crops.get(found.key))
        ]

    def report(self) -> CheckpointReport:
        return CheckpointReport(
            id=self.scope or "page",
            verdict=verdict_of(self.findings),
            action=self.action,
            elements=self.elements or None,
            baseline_written=self.accepted,
            layout=self.layout,
            pixels=None if self.diff is None else json_data(self.diff.report()),
        )

    def _pixel_finding(self, diff: PixelDiff) -> PageFinding:
        problem: Untrusted | str = diff.describe()
        box = diff.bounds
        if self.pictures and self.pictures.regions:
            text = "\n  ".join([diff.describe(), *self.pictures.describe_regions()])
            problem = Untrusted(text, PAGE) if self.landmarks else text
        if not diff.same_size:
            fix = f"bring the size back to {diff.expected.width}x{diff.expected.height}"
            return PageFinding("pixels", "pixels", "size", problem, fix, box)
        if self.pictures and self.pictures.regions:
            box = self.pictures.regions[0].area
        fix = f"restore the look of the region of {box}" if box else "restore the look of the page"
        return PageFinding("pixels", "pixels", "changed", problem, fix, diff.bounds)


@dataclass(frozen=True)
class Verification:
    checkpoints: list[Checkpoint]
    notes: Sequence[Untrusted] = ()
    """What the page tried and was refused, and files that it could not load."""
    trace: Path | None = None
    remarks: Sequence[str] = ()
    """What was left unchecked, in our own words."""

    @property
    def findings(self) -> list[PageFinding]:
        return [finding for checkpoint in self.checkpoints for finding in checkpoint.findings]

    @cached_property
    def passed(self) -> bool:
        return bool(self.checkpoints) and not self.findings

    def __bool__(self) -> bool:
        return self.passed

    def write_images(self, stem_for: Callable[[str], Path]) -> None:
        """Write the images of every checkpoint that failed."""
        for checkpoint in self.checkpoints:
            if checkpoint.findings:
                checkpoint.write_images(stem_for(checkpoint.scope or "page"))

    def layers(self) -> dict[str, PassOrFail | None]:
        """A layer that nothing asked about is None."""
        wanted = [one.wanted for at in self.checkpoints for one in at.elements if not one.reason]
        asked = {
            "semantics": any(
                getattr(one, key) is not None for one in wanted for key in _SEMANTIC_CHECKS
            ),
            "geometry": any(one.measures() or one.relations for one in wanted),
            "pixels": any(at.diff is not None for at in self.checkpoints),
            "interaction": any(at.action for at in self.checkpoints),
            "layout": any(at.layout for at in self.checkpoints),
        }
        failed = {finding.layer for finding in self.findings}
        return {
            layer: "FAIL" if layer in failed else "PASS" if was_asked else None
            for layer, was_asked in asked.items()
        }

    def describe(self) -> str:
        findings = self.findings
        layers = ", ".join(
            f"{name} {verdict}" for name, verdict in self.layers().items() if verdict
        )
        verdict = f"FAIL, {counted(len(findings), 'finding')}" if findings else "PASS"
        lines = [f"{verdict}: {layers}" if layers else verdict]
        lines += [describe(findings)] if findings else []
        if self.notes:
            lines.append(Untrusted("\n".join(note.reveal() for note in self.notes), PAGE).fenced())
            if any(note.reveal().endswith(NOT_NAMED) for note in self.notes):
                lines.append("the user can name an origin that it needs in browser.allowOrigins")
        lines += [f"fix: {directive}" for directive in directives(findings)]
        for checkpoint in self.checkpoints:
            lines += checkpoint.describe_files()
        lines += [f"note: {remark}" for remark in self.remarks]
        lines += [f"trace: {location(self.trace)}"] if self.trace else []
        return "\n".join(lines)

    def report(self) -> VerificationReport:
        findings = [
            FindingReport(
                key=one.key,
                layer=one.layer,
                problem=one.bare_problem,
                fix=one.fix,
                box=one.box,
                boxes=_named_boxes(one),
                crop=at.crops.get(one.key),
            )
            for at in self.checkpoints
            for one in at.findings
        ]
        screenshots = [
            {"id": at.scope or "page"}
            | (json_data(at.pictures) if at.pictures else {"images": {"actual": str(at.actual)}})
            for at in self.checkpoints
            if at.pictures or at.actual
        ]
        return VerificationReport(
            verdict="PASS" if self.passed else "FAIL",
            layers=self.layers(),
            findings=findings,
            screenshots=screenshots,
            repair_plan=RepairPlan.of(self.findings),
            checkpoints=[checkpoint.report() for checkpoint in self.checkpoints],
            notes=[*(note.reveal() for note in self.notes), *self.remarks],
            trace=self.trace,
        )


def _named_boxes(finding: PageFinding) -> list[NamedBox]:
    own = [(finding.subject, finding.box)] if finding.box and finding.layer != "pixels" else []
    return [NamedBox(name=name, box=box) for name, box in (*own, *finding.related)]
