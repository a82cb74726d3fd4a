"""Where the expected pixels of a spec come from: its baselines, or a reference page."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from ues.browser.pixel_check import WHOLE_PAGE, PixelCheck
from ues.errors import UesError
from ues.files import read_bytes
from ues.settings import Project
from ues.visual.baselines import Baselines, owner_of
from ues.visual.environment import Environment
from ues.visual.findings import PageFinding
from ues.visual.png import is_stamped
from ues.visual.spec import ScreenshotRule, VisualSpec
from ues.visual.verification import Checkpoint

if TYPE_CHECKING:
    from ues.browser.screenshots import Screenshotter
    from ues.browser.site import Site


def spec_owner(
    project: Project, spec: VisualSpec, site: "Site", overrides: Environment
) -> PurePosixPath:
    """The folder of the baselines of a spec's file for one page, whichever interface runs it."""
    assert spec.file is not None
    name = "--".join(filter(None, (site.name(spec.file.parent), overrides.variant(spec))))
    return owner_of(project, spec.file, name)


@dataclass
class BaselinePixels:
    rule: ScreenshotRule
    baselines: Baselines
    file_of: Callable[[str], Path]
    """The baseline of a scope."""
    is_named: bool
    """The user chose the file, which may be a design and not a screenshot."""
    new: dict[Path, bytes] = field(default_factory=dict)

    def shoot(self, checkpoint: Checkpoint, screenshotter: "Screenshotter") -> None:
        file = self.file_of(checkpoint.scope)
        if not self.is_named:
            self.baselines.use(file)
        accept = self.new.__setitem__ if self.baselines.update else None
        options = self.baselines.settings.options(self.rule)
        _compare(
            PixelCheck(file, options, accept, WHOLE_PAGE), checkpoint, screenshotter, self.rule
        )

    def has_baseline(self, screen: str, first: str) -> bool:
        """False only for a first screen from 0.1.0 or a designer, which came with no others."""
        if self.baselines.update or self.file_of(screen).exists():
            return True
        file = self.file_of(first)
        return not file.exists() or is_stamped(read_bytes(file), WHOLE_PAGE)


@dataclass
class ReferencePixels:
    """It first records the screenshots of a page that is known to be right."""

    rule: ScreenshotRule
    baselines: Baselines
    is_recording: bool = True
    _shots: dict[str, bytes] = field(default_factory=dict)

    def shoot(self, checkpoint: Checkpoint, screenshotter: "Screenshotter") -> None:
        if self.is_recording:
            full_page = self.rule.full_page and not checkpoint.screen_of
            png, previous = screenshotter.stable(
                masks=self.rule.masks, full_page=full_page, may_be_masked=bool(checkpoint.screen_of)
            )
            if previous:
                raise UesError("the reference page keeps changing; mask what changes")
            self._shots[checkpoint.scope] = png
        elif expected := self._shots.get(checkpoint.scope):
            check = PixelCheck(expected, self.baselines.settings.options(self.rule))
            _compare(check, checkpoint, screenshotter, self.rule)
        else:
            problem = "the elements take more screens than on the reference page"
            fix = "bring the page back to its length"
            checkpoint.faults.append(PageFinding("pixels", "pixels", "size", problem, fix))

    def has_baseline(self, screen: str, first: str) -> bool:
        return True


def _compare(
    check: PixelCheck, checkpoint: Checkpoint, screenshotter: "Screenshotter", rule: ScreenshotRule
) -> None:
    full_page = rule.full_page and not checkpoint.screen_of
    check.of_page(checkpoint, screenshotter, masks=rule.masks, full_page=full_page)
