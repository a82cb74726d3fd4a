"""The optional rules on top of the exact one: ignored boxes, anti-aliasing and SSIM."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from ues.errors import InputError, UesError
from ues.visual import bands
from ues.visual.box import Box
from ues.visual.changes import Changes, between
from ues.visual.png import Png
from ues.visual.raster import Mask, Pixels, Raster, strips
from ues.visual.scanlines import channels_of

_SSIM_WINDOW = 7
_SSIM_CONSTANTS = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def changes_that_count(
    expected: Png, actual: Png, threshold: int, ignore: Sequence[Box], *, ignore_antialiasing: bool
) -> Changes:
    if ignore and _covers_all(ignore, expected):
        raise UesError("the masks cover the whole image, which leaves nothing to compare")
    channels = channels_of(expected)
    if channels and channels == channels_of(actual):
        changes = bands.between(expected, actual, channels, threshold)
    else:
        changes = between(Raster(expected), Raster(actual), threshold)
    if not changes.patches or not (ignore or ignore_antialiasing):
        return changes
    mask = changes.mask(*expected.size)
    del changes
    for box in ignore:
        mask[box.slices()] = False
    if ignore_antialiasing:
        _clear_antialiasing(mask, Raster(expected), Raster(actual), threshold)
    return Changes.of_mask(mask)


def similarity(expected: Png, actual: Png, ignore: Sequence[Box]) -> float:
    """The mean structural similarity of the two images' brightness, laid over white."""
    if min(expected.size) < _SSIM_WINDOW:
        raise InputError(expected.file, f"is too small for SSIM, which needs {_SSIM_WINDOW} pixels")
    before, after = _brightness(expected), _brightness(actual)
    for box in ignore:
        after[box.slices()] = before[box.slices()]
    windows = expected.height - _SSIM_WINDOW + 1
    total = 0.0
    for strip in strips(Box(0, 0, expected.width, windows)):
        rows = slice(int(strip.y), int(strip.bottom) + _SSIM_WINDOW - 1)
        score = 1.0
        if not np.array_equal(before[rows], after[rows]):
            score = _ssim(before[rows], after[rows])
        total += score * strip.height
    return total / windows


def _covers_all(boxes: Sequence[Box], png: Png) -> bool:
    covered = np.zeros((png.height, png.width), np.bool_)
    for box in boxes:
        covered[box.slices()] = True
    return bool(covered.all())


def _ssim(one: Pixels, other: Pixels) -> float:
    """Wang et al. (2004) on uniform windows with sample covariance, as scikit-image has it."""
    x, y = one.astype(np.int32), other.astype(np.int32)
    mean_x, mean_y = _window_means(x), _window_means(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    unbiased = _SSIM_WINDOW**2 / (_SSIM_WINDOW**2 - 1)
    covariance = (_window_means(x * y) - product) * unbiased
    variances = (_window_means(x * x + y * y) - squares) * unbiased
    c1, c2 = _SSIM_CONSTANTS
    scores = (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))
    return float(scores.mean())


def _window_means(values: NDArray[np.int32]) -> NDArray[np.float64]:
    rows, columns = (side - _SSIM_WINDOW + 1 for side in values.shape)
    down = reduce(np.add, (values[top : top + rows] for top in range(_SSIM_WINDOW)))
    sums = reduce(np.add, (down[:, left : left + columns] for left in range(_SSIM_WINDOW)))
    return sums / _SSIM_WINDOW**2


def _brightness(png: Png) -> Pixels:
    raster = Raster(png)
    grey = np.empty((png.height, png.width), np.uint8)
    for strip in strips(raster.bounds):
        pixels = raster.read(strip).astype(np.float32)
        grey[strip.slices()] = np.rint(255 - (255 - pixels[..., :3] @ _LUMA) * pixels[..., 3] / 255)
    return grey


def _clear_antialiasing(mask: Mask, expected: Raster, actual: Raster, threshold: int) -> None:
    """Forgive a pixel if, both ways, it could be a blend of the other image's pixels around it."""
    for strip in strips(expected.bounds):
        changed = mask[strip.slices()]
        if changed.any():
            before, after = (_with_border(raster, strip) for raster in (expected, actual))
            changed &= _no_blend(before, after, threshold) | _no_blend(after, before, threshold)


def _with_border(raster: Raster, strip: Box) -> Pixels:
    missing_rows = (int(strip.y == 0), int(strip.bottom == raster.bounds.bottom))
    return np.pad(raster.read(strip.padded(1)), (missing_rows, (1, 1), (0, 0)), mode="edge")


def _no_blend(image: Pixels, other: Pixels, threshold: int) -> Mask:
    own = image[1:-1, 1:-1].astype(np.int16)
    low, high = _around(np.minimum, other), _around(np.maximum, other)
    outside: Mask = ((own + threshold < low) | (own - threshold > high)).view(np.uint32)[..., 0] > 0
    return outside


def _around(pick: np.ufunc, image: Pixels) -> Pixels:
    """The least or the greatest value in each 3x3 block."""
    rows = pick(pick(image[:-2], image[1:-1]), image[2:])
    picked: Pixels = pick(pick(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])
    return picked
