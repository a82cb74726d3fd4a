"""The pixel layer: a screenshot against the accepted one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ues.errors import InputError, location
from ues.files import read_bytes
from ues.visual.findings import PageFinding
from ues.visual.pixels import PixelDiff, compare_images, require_fallible, require_readable
from ues.visual.png import Png, Source, stamped, unstamped
from ues.visual.verification import Checkpoint

if TYPE_CHECKING:
    from playwright.sync_api import Locator

    from ues.browser.screenshots import Screenshotter

WHOLE_PAGE = b"UES\0whole page"
"""The stamp of a baseline whose further screens, if it has any, were written with it."""


@dataclass(frozen=True)
class PixelCheck:
    expected: Path | bytes
    options: dict[str, Any]
    """Keyword arguments of `compare_images`."""
    accept: Callable[[Path, bytes], None] | None = None
    """Given only when baselines may be written."""
    stamp: bytes = b""

    def __post_init__(self) -> None:
        rule = self.options.get
        require_fallible(rule("threshold", 0), rule("max_diff_ratio", 0), rule("min_ssim"))

    def of_page(
        self,
        checkpoint: Checkpoint,
        screenshotter: "Screenshotter",
        part: "Locator | None" = None,
        *,
        masks: Sequence["str | Locator"],
        full_page: bool,
    ) -> None:
        # A new baseline is held to two equal shots, whatever the old one shows.
        known = None if self.accept else self._read()
        plain = known and unstamped(known, self.stamp)
        png, previous = screenshotter.stable(
            part,
            masks=masks,
            full_page=full_page,
            expected=plain,
            may_be_masked=bool(checkpoint.screen_of),
        )
        if previous:
            checkpoint.diff = compare_images(previous, png, threshold=0)
            problem = "the page keeps changing; the diff is between its last two screenshots"
            fix = "mask what keeps changing, or stop it"
            checkpoint.faults.append(PageFinding("pixels", "pixels", "unstable", problem, fix))
        else:
            self._judge(
                checkpoint,
                Png.load(known if known and png == plain else png, label="the screenshot"),
            )
        if checkpoint.diff is not None and not checkpoint.diff.passed:
            shot = screenshotter.locate(checkpoint.diff.actual, part, full_page=full_page)
            results = (checkpoint.screen_of or checkpoint).elements
            checkpoint.landmarks = screenshotter.landmarks(shot, results)

    def of_image(self, checkpoint: Checkpoint, source: Source) -> None:
        """No browser vouches for this image, so it is decoded even if it equals the baseline."""
        actual = Png.load(source, label="the actual image")
        require_readable(actual)
        self._judge(checkpoint, actual)

    def _judge(self, checkpoint: Checkpoint, actual: Png) -> None:
        expected = self.expected
        # A page that fails its spec is no baseline, and one that passes needs no new one.
        if self.accept and isinstance(expected, Path) and not checkpoint.findings:
            with suppress(InputError):
                checkpoint.diff = self._compare(actual)
            if not checkpoint.diff:
                self.accept(
                    expected, stamped(actual.data, self.stamp) if self.stamp else actual.data
                )
                checkpoint.diff, checkpoint.accepted = None, expected
        elif isinstance(expected, Path) and not expected.exists():
            problem = f"there is no baseline {location(expected)}"
            fix = "look at the actual image; if it is right, run again with --ues-update"
            checkpoint.faults.append(PageFinding("pixels", "pixels", "baseline", problem, fix))
            checkpoint.unmatched = actual.data
        else:
            checkpoint.diff = self._compare(actual)

    def _compare(self, actual: Png) -> PixelDiff:
        """`actual` is known to be sound: it came from the browser, or was decoded."""
        return compare_images(self.expected, actual, inflate_equal=False, **self.options)

    def _read(self) -> bytes | None:
        if isinstance(self.expected, bytes):
            return self.expected
        return read_bytes(self.expected) if self.expected.exists() else None
