"""The fast comparison: decode only the rows and columns whose pixels can differ.

A row filtered by None or Sub does not depend on the row above. Such rows cut both images into
bands, and a band whose filtered bytes are equal in both has equal pixels. In the other bands, rows
that repeat the one above and columns that repeat the one to the left are decoded once.
"""

from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np

from ues.visual.changes import Changes, Indexes, Patch
from ues.visual.png import Png
from ues.visual.raster import Mask
from ues.visual.scanlines import AVERAGE, STRIP_BYTES, SUB, UP, Rows, inflate, unfilter

# Dropping fewer columns than this saves less than the copy costs.
MIN_DROPPED = 32
# The Average filter halves a difference with each pixel, so 8 bits have settled after 8 pixels.
_SETTLING = 8


def between(expected: Png, actual: Png, channels: int, threshold: int) -> Changes:
    """The images have one size and one pixel format."""
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(inflate, expected)
        after = inflate(actual)
        before = job.result()
        tops, heights = _rows_to_decode(before, after, pool)
        step = max(STRIP_BYTES // before.shape[1], 1)
        # A strip of each image. Row 0 holds the decoded row above it.
        buffer = np.zeros((2, min(step, len(tops)) + 1, before.shape[1]), np.uint8)
        patches = []
        for start in range(0, len(tops), step):
            part = slice(start, start + step)
            strips = buffer[:, : len(tops[part]) + 1]
            before.take(tops[part], axis=0, out=strips[0, 1:], mode="clip")
            after.take(tops[part], axis=0, out=strips[1, 1:], mode="clip")
            narrow, widths = _without_repeated_columns(strips, channels)
            finish = unfilter(narrow[0], channels, pool)
            unfilter(narrow[1], channels)()
            finish()
            last = narrow[:, -1, 1:].reshape(2, -1, channels)
            buffer[:, 0, 1:] = last.repeat(widths, axis=1).reshape(2, -1)
            changed, mask = _exceeding(narrow[0, 1:], narrow[1, 1:], channels, threshold)
            if len(changed):
                patches.append(Patch(mask, tops[part][changed], heights[part][changed], widths))
    return Changes(patches)


def _rows_to_decode(before: Rows, after: Rows, pool: Executor) -> tuple[Indexes, Indexes]:
    """The rows of the bands that differ, and how many equal rows each of them stands for."""
    half = len(before) // 2
    upper = pool.submit(_differing_rows, before[:half], after[:half])
    lower = _differing_rows(before[half:], after[half:])
    differs = np.concatenate([upper.result(), lower])
    band = np.cumsum(np.maximum(before[:, 0], after[:, 0]) <= SUB)
    wanted = np.bincount(band, weights=differs)[band] > 0
    repeats = wanted & ~differs & (before[:, 0] == UP)
    repeats[0] = False
    for top, bottom in _runs(wanted):
        repeats[top:bottom] &= before[top:bottom, 1:].max(axis=1) == 0
    distinct = np.flatnonzero(~repeats)
    kept = wanted[distinct]
    return distinct[kept], np.diff(distinct, append=len(before))[kept]


def _differing_rows(one: Rows, other: Rows) -> Mask:
    differs = np.empty(len(one), np.bool_)
    step = max(STRIP_BYTES // 4 // one.shape[1], 1)
    for top in range(0, len(one), step):
        part = slice(top, top + step)
        (one[part] != other[part]).any(axis=1, out=differs[part])
    return differs


def _without_repeated_columns(strips: Rows, channels: int) -> tuple[Rows, Indexes]:
    """The strips with fewer columns, and how many equal columns each of those stands for.

    Where every filtered byte is zero and the row above is of one colour, each row is of one colour.
    """
    filters, above = strips[:, 1:, 0], strips[:, 0, 1:]
    busy = strips[:, 1:, 1:].max(axis=1).max(axis=0)
    if filters[:, 0].max() > SUB:
        busy[channels:] |= (above[:, channels:] ^ above[:, :-channels]).max(axis=0)
    averaged = np.cumsum(filters <= SUB)[(filters == AVERAGE).ravel()]
    kept_of_run = 1 + _SETTLING * np.bincount(averaged, minlength=1).max()
    idle = np.logical_and.reduce([busy[channel::channels] == 0 for channel in range(channels)])
    kept = np.ones(len(idle), np.bool_)
    for start, end in _runs(idle):
        if end - start >= kept_of_run + MIN_DROPPED:
            kept[start + kept_of_run : end] = False
    parts = [strips[..., 1 + start * channels : 1 + end * channels] for start, end in _runs(kept)]
    narrow = strips if kept.all() else np.concatenate([strips[..., :1], *parts], axis=2)
    return narrow, np.diff(np.flatnonzero(kept), append=len(kept))


def _exceeding(one: Rows, other: Rows, channels: int, threshold: int) -> tuple[Indexes, Mask]:
    """The rows where some pixel differs, and the mask of those rows. Overwrites `other`."""
    distance = np.maximum(one, other)
    distance -= np.minimum(one, other, out=other)
    if channels == 4 and not (alpha := other[:, 4::4]).all():
        for colour in (1, 2, 3):  # a colour that is fully transparent is no colour
            distance[:, colour::4] *= alpha != 0
    changed = np.flatnonzero(distance.max(axis=1) > threshold)
    flags = distance[changed] > threshold
    # Shifted slices merge the channels far faster than a reduction along an axis of three.
    length = flags.shape[1] - channels
    merged = flags[:, 1 : 1 + length] | flags[:, 2 : 2 + length]
    for channel in range(3, channels + 1):
        merged |= flags[:, channel : channel + length]
    return changed, np.ascontiguousarray(merged[:, ::channels])


def _runs(flags: Mask) -> list[list[int]]:
    """Where each run of true values starts, and where the next false one is."""
    padded = np.concatenate([[False], flags, [False]])
    runs: list[list[int]] = np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2).tolist()
    return runs
