"""The fast comparison: decode only the rows whose pixels can differ.

A row filtered by None or Sub does not depend on the row above. Such rows cut both images into
bands, and a band whose filtered bytes are equal in both has equal pixels.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from ues.visual.changes import Changes, Patch
from ues.visual.png import Png
from ues.visual.raster import Mask
from ues.visual.scanlines import STRIP_BYTES, SUB, UP, Rows, inflate, unfilter


def between(expected: Png, actual: Png, channels: int, threshold: int) -> Changes:
    """The images have one size and one pixel format."""
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(inflate, expected)
        after = inflate(actual)
        before = job.result()
        tops, heights = _rows_to_decode(before, after)
        step = max(STRIP_BYTES // before.shape[1], 1)
        # Row 0 of a strip carries over the last row of the one before.
        one, other = np.zeros((2, min(step, len(tops)) + 1, before.shape[1]), np.uint8)
        patches = []
        for start in range(0, len(tops), step):
            part = slice(start, start + step)
            count = len(tops[part]) + 1
            before.take(tops[part], axis=0, out=one[1:count], mode="clip")
            finish = unfilter(one[:count], channels, pool)
            after.take(tops[part], axis=0, out=other[1:count], mode="clip")
            unfilter(other[:count], channels)()
            finish()
            one[0], other[0] = one[count - 1], other[count - 1]
            changed, mask = _exceeding(one[1:count], other[1:count], channels, threshold)
            if len(changed):
                patches.append(Patch(mask, tops[part][changed], heights[part][changed]))
    return Changes(patches)


def _rows_to_decode(before: Rows, after: Rows) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows of the bands that differ, and how many equal rows each of them stands for."""
    height, length = before.shape
    step = max(STRIP_BYTES // length, 1)
    differs = np.empty(height, np.bool_)
    for top in range(0, height, step):
        part = slice(top, top + step)
        np.any(before[part] != after[part], axis=1, out=differs[part])
    band = np.cumsum(np.maximum(before[:, 0], after[:, 0]) <= SUB)
    wanted = np.isin(band, band[differs], kind="table")
    repeats = wanted & ~differs & (before[:, 0] == UP)
    repeats[0] = False
    for top, bottom in np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2):
        repeats[top:bottom] &= before[top:bottom, 1:].max(axis=1) == 0
    distinct = np.flatnonzero(~repeats)
    kept = wanted[distinct]
    return distinct[kept], np.diff(distinct, append=height)[kept]


def _exceeding(
    one: Rows, other: Rows, channels: int, threshold: int
) -> tuple[NDArray[np.intp], Mask]:
    """The rows where some pixel differs, and the mask of those rows. Overwrites `other`."""
    distance = np.maximum(one, other)
    distance -= np.minimum(one, other, out=other)
    changed = np.flatnonzero(distance.max(axis=1) > threshold)
    flags = distance[changed] > threshold
    length = flags.shape[1] - channels
    merged = flags[:, 1 : 1 + length] | flags[:, 2 : 2 + length]
    for channel in range(3, channels + 1):
        merged |= flags[:, channel : channel + length]
    return changed, np.ascontiguousarray(merged[:, ::channels])
