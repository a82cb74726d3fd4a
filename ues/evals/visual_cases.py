"""Visual cases: recorded captures and images, checked with no browser."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ues.documents import Document
from ues.evals.case import Case, ListedCase
from ues.evals.options import RunOptions
from ues.evals.outcome import Outcome
from ues.evals.report.images import name_of, pinned
from ues.files import read_bytes
from ues.hashing import content_digest
from ues.records import Record
from ues.visual.baselines import Baselines, owner_of
from ues.visual.box import Box
from ues.visual.capture import Capture
from ues.visual.elements import check_capture
from ues.visual.environment import Text
from ues.visual.pixels import compare_images
from ues.visual.png import Png
from ues.visual.settings import VisualSettings
from ues.visual.spec import PixelRule, Responsive, VisualSpec
from ues.visual.verification import Checkpoint, Screenshot, Verification

_EVIDENCE = {"layers", "findings", "screenshots", "trace"}


class Recorded(PixelRule):
    id: Text
    description: str = ""
    spec: Text | None = None
    capture: Text | None = None
    layout: bool = False
    expected: Text | None = None
    actual: Text | None = None
    catches: list[Text] = Field(default_factory=list)
    """The findings that a faulty fixture must give: all of them, and no other."""

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if bool(self.spec or self.layout) != bool(self.capture):
            raise ValueError("a capture goes with a spec, with layout, or with both")
        if self.expected and not self.actual:
            raise ValueError("an expected image needs an actual one")
        if not (self.capture or self.expected):
            raise ValueError("give a spec and a capture, or an expected and an actual image")
        return self


class VisualFile(Record):
    version: Literal[1] = 1
    description: str = ""
    visual: list[Recorded] = Field(min_length=1)


@dataclass(frozen=True, kw_only=True)
class VisualCase(ListedCase):
    kind = "visual"
    listed_under = "visual"

    recorded: Recorded
    options: RunOptions

    def run(self, **fixtures: Any) -> Outcome:
        project = self.options.project
        baselines = Baselines(project, owner_of(project, self.file, self.id))
        verification = Verification([self._checkpoint(baselines.settings)])
        return outcome_of(verification, self.recorded.catches, baselines)

    def definition(self) -> object:
        named = (self.recorded.spec, self.recorded.expected)
        return [
            self.recorded.model_dump(),
            [name and material_digest(self.file.parent / name) for name in named],
            VisualSettings.of(self.options.project).options(),
        ]

    def _checkpoint(self, rule: PixelRule) -> Checkpoint:
        case, folder = self.recorded, self.file.parent
        spec = VisualSpec.load(folder / case.spec) if case.spec else None
        capture = Capture.load(folder / case.capture) if case.capture else Capture([])
        viewport = capture.viewport or (spec and spec.viewport)
        checkpoint = Checkpoint()
        if spec:
            if spec.steps:
                raise self.error("its spec has steps, which need a browser; list it under `pages`")
            receipt = check_capture(spec, capture, semantics=True)
            checkpoint.elements = receipt.elements
            checkpoint.faults = [found for found in receipt.findings if found.subject == "spec"]
        if case.layout:
            from ues.visual.layout import check_viewport

            if not viewport:
                raise self.error("layout needs a viewport, in the capture or in a spec")
            limits = (spec and spec.responsive) or Responsive()
            checkpoint.layout = check_viewport(
                capture.elements, viewport, limits, omitted=capture.omitted
            )
        if case.actual:
            actual = Png.load(folder / case.actual)
            scale = viewport.device_scale_factor if viewport else 1
            checkpoint.shot = shot = Screenshot(
                actual, Box(0, 0, *(n / scale for n in actual.size))
            )
            checkpoint.landmarks = shot.landmarks(capture.elements, checkpoint.elements)
            if case.expected:
                options = rule.options(*([spec.pixels] if spec and spec.pixels else []), case)
                expected = folder / case.expected
                checkpoint.diff = compare_images(expected, actual, **options)
        return checkpoint


def outcome_of(verification: Verification, catches: list[str], baselines: Baselines) -> Outcome:
    """A case passes when it finds exactly what it says that it catches, which is mostly nothing."""
    found = {finding.key for finding in verification.findings}
    if found == set(catches):
        baselines.clear_failures()
        return Outcome("passed", evidence={"layers": verification.layers(), "caught": catches})
    verification.write_images(baselines.failure_stem)
    missed = [f"should have caught {key}, and did not" for key in catches if key not in found]
    if catches and not missed:
        missed = [f"should have caught only {', '.join(catches)}"]
    message = "\n".join([*missed, verification.describe()])
    evidence = verification.report().model_dump(mode="json", include=_EVIDENCE)
    if verification.trace:
        evidence["trace"] = name_of(verification.trace, baselines.project.root)
    return Outcome("failed", message, pinned(evidence, baselines.project.root))


def material_digest(file: Path) -> str | None:
    """None for what is no file. Line endings do not count, since git may change them."""
    if not file.is_file():
        return None
    return content_digest(read_bytes(file), line_ends=False)


def read_cases(document: Document, options: RunOptions) -> list[Case]:
    document.refuse_newer("version", 1)
    cases = document.validate(VisualFile).visual
    document.require_unique((case.id for case in cases), "visual")
    return [
        VisualCase(
            id=case.id,
            file=document.file,
            recorded=case,
            document=document,
            index=index,
            options=options,
        )
        for index, case in enumerate(cases)
    ]
