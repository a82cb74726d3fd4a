"""The verdict on a page: every checkpoint, what was found at each, and what to look at."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ues.context.trust import Untrusted
from ues.documents import json_time
from ues.errors import counted, location
from ues.files import write_atomically
from ues.visual.box import Box
from ues.visual.capture import PAGE, Element
from ues.visual.elements import Judged
from ues.visual.findings import Finding, describe, directives, repair_plan
from ues.visual.pixels import PixelDiff
from ues.visual.png import Png

if TYPE_CHECKING:
    from ues.visual.layout import LayoutReport
    from ues.visual.pictures import Pictures

TRUST_LEVEL = "untrusted-external"
NOT_NAMED = "is not a named origin"
MAX_OUTLINES = 10
_SEMANTIC_CHECKS = ("role", "name", "text", "value", "state")

Landmarks = Sequence[tuple[str, Box]]


@dataclass(frozen=True)
class Shot:
    png: Png
    shown: Box
    """The part of the page that it shows."""

    def place(self, box: Box) -> Box:
        return box.in_image(self.shown, self.png.width / self.shown.width)

    def landmarks(self, elements: Sequence[Element], judged: Sequence[Judged]) -> Landmarks:
        """An element that the spec names goes by that name."""
        ids = {one.element.label: one.wanted.id for one in judged if one.element}
        seen = (element for element in elements if element.visible and element.box.measured)
        return [(ids.get(one.label, one.label), self.place(one.box)) for one in seen]


@dataclass(kw_only=True)
class Checkpoint:
    """The page at one moment: after loading, after a step, or at another viewport."""

    scope: str = ""
    action: dict[str, Any] | None = None
    elements: list[Judged] = field(default_factory=list)
    layout: "LayoutReport | None" = None
    diff: PixelDiff | None = None
    faults: list[Finding] = field(default_factory=list)
    """Those that belong to no element."""
    shot: Shot | None = None
    """What failed elements are cropped from."""
    landmarks: Landmarks = ()
    """Labelled boxes in the compared image, to say what lies under a change."""
    unmatched: bytes | None = None
    """A screenshot that has no baseline."""
    accepted: Path | None = None
    """The baseline that was written here, in place of a comparison."""
    actual: Path | None = None
    pictures: "Pictures | None" = None
    crops: dict[str, Path] = field(default_factory=dict)

    @property
    def findings(self) -> list[Finding]:
        found = [*self.faults, *(found for one in self.elements for found in one.findings)]
        found += self.layout.findings if self.layout else []
        if self.diff is not None and not self.diff.passed:
            found.append(self._pixel_finding(self.diff))
        return [replace(finding, scope=self.scope) for finding in found]

    def boxes_to_crop(self) -> list[Box]:
        boxes = (found.box for found in self.findings if found.layer != "pixels")
        return list(dict.fromkeys(box for box in boxes if box and box.measured))[:MAX_OUTLINES]

    def illustrate(self, stem: Path) -> None:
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

    def to_json(self) -> dict[str, Any]:
        parts = {
            "action": self.action,
            "elements": [judged.to_json() for judged in self.elements] or None,
            "baselineWritten": self.accepted and str(self.accepted),
            "layout": self.layout and self.layout.to_json(),
            "pixels": None if self.diff is None else self.diff.to_json(),
        }
        return {
            "id": self.scope or "page",
            "verdict": "FAIL" if self.findings else "PASS",
            **{name: part for name, part in parts.items() if part},
        }

    def _pixel_finding(self, diff: PixelDiff) -> Finding:
        problem: Untrusted | str = diff.describe()
        box = diff.bounds
        if self.pictures and self.pictures.crops:
            text = "\n  ".join([diff.describe(), *self.pictures.describe_regions()])
            problem = Untrusted(text, PAGE) if self.landmarks else text
        if not diff.same_size:
            fix = f"bring the size back to {diff.expected.width}x{diff.expected.height}"
            return Finding("pixels", "pixels", "size", problem, fix, box)
        if self.pictures and self.pictures.crops:
            box = self.pictures.crops[0].region.box
        fix = f"restore the look of the region of {box}" if box else "restore the look of the page"
        return Finding("pixels", "pixels", "changed", problem, fix, diff.bounds)


@dataclass(frozen=True)
class Verification:
    checkpoints: list[Checkpoint]
    notes: Sequence[Untrusted] = ()
    """What the page tried and was refused, and files that it could not load."""

    @property
    def findings(self) -> list[Finding]:
        return [finding for checkpoint in self.checkpoints for finding in checkpoint.findings]

    @cached_property
    def passed(self) -> bool:
        return bool(self.checkpoints) and not self.findings

    def __bool__(self) -> bool:
        return self.passed

    def illustrate(self, stem_for: Callable[[str], Path]) -> None:
        """Write the images of every checkpoint that failed."""
        for checkpoint in self.checkpoints:
            if checkpoint.findings:
                checkpoint.illustrate(stem_for(checkpoint.scope or "page"))

    def layers(self) -> dict[str, str | None]:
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
        return "\n".join(lines)

    def evidence(self) -> dict[str, Any]:
        """What a report needs to draw a failure; the same on every run of a page that passes."""
        return {
            "layers": self.layers(),
            "findings": [
                finding.to_json() | {"crop": (crop := at.crops.get(finding.key)) and str(crop)}
                for at in self.checkpoints
                for finding in at.findings
            ],
            "screenshots": [
                {"id": at.scope or "page"}
                | (at.pictures.to_json() if at.pictures else {"images": {"actual": str(at.actual)}})
                for at in self.checkpoints
                if at.pictures or at.actual
            ],
        }

    def to_json(self) -> dict[str, Any]:
        evidence = self.evidence()
        return {
            "schemaVersion": 1,
            "kind": "visual-verification",
            "verdict": "PASS" if self.passed else "FAIL",
            "trustLevel": TRUST_LEVEL,
            "layers": evidence["layers"],
            "findings": evidence["findings"],
            "screenshots": evidence["screenshots"],
            "repairPlan": repair_plan(self.findings),
            "checkpoints": [checkpoint.to_json() for checkpoint in self.checkpoints],
            "notes": [note.reveal() for note in self.notes],
            "generatedAt": json_time(datetime.now(UTC)),
        }
