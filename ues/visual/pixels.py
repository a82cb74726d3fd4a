"""Compare two PNG images. Equal files pass before numpy or Pillow is imported."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ues.errors import UesError, counted
from ues.json_data import OMIT_IF_NONE
from ues.visual.box import Box
from ues.visual.png import PALETTE, Png, Source

if TYPE_CHECKING:
    from ues.visual.changes import Changes

DEFAULT_THRESHOLD = 16


@dataclass(frozen=True, kw_only=True)
class PixelDiff:
    different_pixels: int
    bounds: Box | None
    """The one tight box around all pixels that differ."""
    threshold: int
    max_diff_ratio: float
    ssim: float | None = None
    min_ssim: float | None = None
    expected: Png = field(repr=False)
    actual: Png = field(repr=False)
    changes: "Changes | None" = field(default=None, repr=False)
    """None when the files are equal or the sizes are not."""

    @property
    def same_size(self) -> bool:
        return self.expected.size == self.actual.size

    @property
    def different_ratio(self) -> float:
        return self.different_pixels / (self.expected.width * self.expected.height)

    @property
    def similar_enough(self) -> bool:
        return self.min_ssim is None or (self.ssim is not None and self.ssim >= self.min_ssim)

    @property
    def passed(self) -> bool:
        within_ratio = self.different_ratio <= self.max_diff_ratio
        return self.same_size and within_ratio and self.similar_enough

    def __bool__(self) -> bool:
        """So that `assert compare_images(...)` cannot pass by accident."""
        return self.passed

    def describe(self) -> str:
        if not self.same_size:
            expected, actual = self.expected, self.actual
            return (
                f"the image is {actual.width}x{actual.height}, "
                f"expected {expected.width}x{expected.height}"
            )
        text = f"no pixel differs by more than {self.threshold}"
        if self.bounds:
            text = (
                f"{counted(self.different_pixels, 'pixel')} changed by more than {self.threshold} "
                f"({self.different_ratio * 100:.3g}%, allowed {self.max_diff_ratio * 100:g}%), "
                f"within {self.bounds}"
            )
        return (
            text if self.ssim is None else f"{text}; SSIM {self.ssim:.5f}, minimum {self.min_ssim}"
        )

    def report(self) -> "PixelReport":
        expected, actual = (
            {"width": png.width, "height": png.height} for png in (self.expected, self.actual)
        )
        mismatch = {"reason": "dimension-mismatch", "expected": expected, "actual": actual}
        sizes: dict[str, Any] = expected if self.same_size else mismatch
        return PixelReport(
            verdict="PASS" if self.passed else "FAIL",
            different_pixels=self.different_pixels,
            different_ratio=self.different_ratio,
            threshold=self.threshold,
            max_diff_ratio=self.max_diff_ratio,
            bounds=self.bounds.sides() if self.bounds else None,
            ssim=self.ssim,
            min_ssim=self.min_ssim,
            **sizes,
        )


@dataclass(frozen=True, kw_only=True)
class PixelReport:
    """The JSON of a comparison. It is a dataclass, so that comparing needs no pydantic."""

    schema_version: int = 1
    verdict: str
    width: int | None = field(default=None, metadata=OMIT_IF_NONE)
    height: int | None = field(default=None, metadata=OMIT_IF_NONE)
    reason: str | None = field(default=None, metadata=OMIT_IF_NONE)
    expected: dict[str, int] | None = field(default=None, metadata=OMIT_IF_NONE)
    actual: dict[str, int] | None = field(default=None, metadata=OMIT_IF_NONE)
    different_pixels: int
    different_ratio: float
    threshold: int
    max_diff_ratio: float
    bounds: dict[str, float | None] | None
    ssim: float | None = field(metadata=OMIT_IF_NONE)
    min_ssim: float | None = field(metadata=OMIT_IF_NONE)


def compare_images(
    expected: Source,
    actual: Source,
    *,
    threshold: int = DEFAULT_THRESHOLD,
    max_diff_ratio: float = 0,
    ignore: Sequence[Sequence[float]] = (),
    ignore_antialiasing: bool = False,
    min_ssim: float | None = None,
    inflate_equal: bool = True,
) -> PixelDiff:
    """Compare two PNG images pixel by pixel.

    A pixel differs when its R, G, B or A differs by more than `threshold`.
    Where either pixel is fully transparent, only A counts.
    Each image is a path or the bytes of a PNG file. Pixels in the `ignore` boxes never differ.
    Equal files must still decompress; with `inflate_equal=False` they pass on their checksums.
    """
    _require_range("threshold", threshold, 255)
    _require_range("max_diff_ratio", max_diff_ratio, 1)
    _require_range("min_ssim", min_ssim or 0, 1)
    boxes = [_ignored_box(sides) for sides in ignore]
    before = Png.load(expected, label="the expected image")
    after = Png.load(actual, label="the actual image", like=before)
    if before.size == after.size:
        require_fallible(threshold, max_diff_ratio, min_ssim)

    changes, ssim = None, None
    if after is before:
        if inflate_equal:
            require_readable(before)
        count, bounds = 0, None
        ssim = None if min_ssim is None else 1.0
    elif before.size != after.size:
        count = before.width * before.height
        bounds = Box(0, 0, max(before.width, after.width), max(before.height, after.height))
    else:
        from ues.visual import tolerances

        changes = tolerances.changes_that_count(
            before, after, threshold, boxes, ignore_antialiasing=ignore_antialiasing
        )
        count, bounds = changes.count(), changes.bounds()
        ssim = None if min_ssim is None else tolerances.similarity(before, after, boxes)
    return PixelDiff(
        different_pixels=count,
        bounds=bounds,
        threshold=threshold,
        max_diff_ratio=max_diff_ratio,
        ssim=ssim,
        min_ssim=min_ssim,
        expected=before,
        actual=after,
        changes=changes,
    )


def require_fallible(threshold: int, max_diff_ratio: float, min_ssim: float | None) -> None:
    """Refuse a rule that any two images of one size would meet."""
    if not min_ssim and (threshold == 255 or max_diff_ratio == 1):
        rule = "a threshold of 255" if threshold == 255 else "a maxDiffRatio of 1"
        raise UesError(f"{rule} allows every change; lower it, or give a minSsim above 0")


def require_readable(png: Png) -> None:
    """Refuse pixels that were written wrongly under a right checksum."""
    png.inflate()
    if png.colour == PALETTE:
        from ues.visual.raster import Raster, strips

        raster = Raster(png)
        for strip in strips(raster.bounds):
            raster.read(strip)


def _ignored_box(sides: Sequence[float]) -> Box:
    with suppress(TypeError):
        if all(map(math.isfinite, sides)):
            return Box(*sides)
    raise UesError(f"a box to ignore must be (x, y, width, height), not {sides!r}")


def _require_range(name: str, value: float, most: int) -> None:
    if not 0 <= value <= most:
        raise UesError(f"{name} must be from 0 to {most}, not {value!r}")
