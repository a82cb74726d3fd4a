"""The fast comparison: decode only the rows and columns whose pixels can differ.

A row filtered by None or Sub does not depend on the row above. Such rows cut both images into
bands, and a band whose filtered bytes are equal in both has equal pixels. In the other bands, rows
that repeat the one above and columns that repeat the one to the left are decoded once.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from ues.visual.changes import Changes, Indexes, Patch
from ues.visual.png import Png
from ues.visual.raster import Mask
from ues.visual.scanlines import AVERAGE, NONE, STRIP_BYTES, SUB, UP, Rows, runs, unfilter

# Dropping fewer columns than this saves less than the copy costs.
MIN_DROPPED = 32
# The Average filter halves a difference with each pixel, so 8 bits have settled after 8 pixels.
_SETTLING = 8


def between(expected: Png, actual: Png, channels: int, threshold: int) -> Changes:
    """The images have one size and one pixel format."""
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(expected.inflate)
        streams = actual.inflate(), job.result()
        after, before = (np.frombuffer(one, np.uint8).reshape(actual.height, -1) for one in streams)
        tops, heights = _rows_to_decode(*streams, before.shape[1])
        step = max(STRIP_BYTES // before.shape[1], 1)
        above = np.zeros((2, before.shape[1] - 1), np.uint8)
        patches = []
        for start in range(0, len(tops), step):
            part = slice(start, start + step)
            # A strip of each image. Row 0 holds the decoded row above it.
            strips = np.empty((2, len(tops[part]) + 1, before.shape[1]), np.uint8)
            strips[:, 0, 0], strips[:, 0, 1:] = NONE, above
            before.take(tops[part], axis=0, out=strips[0, 1:], mode="clip")
            after.take(tops[part], axis=0, out=strips[1, 1:], mode="clip")
            narrow, widths = _without_repeated_columns(strips, channels)
            unfilter(narrow.reshape(-1, narrow.shape[2]), channels, pool)
            last = narrow[:, -1, 1:].reshape(2, -1, channels)
            above = last.repeat(widths, axis=1).reshape(2, -1)
            changed, mask = _exceeding(narrow[0, 1:], narrow[1, 1:], channels, threshold)
            if len(changed):
                patches.append(Patch(mask, tops[part][changed], heights[part][changed], widths))
    return Changes(patches)


def _rows_to_decode(before: bytearray, after: bytearray, length: int) -> tuple[Indexes, Indexes]:
    """The rows of the bands that differ, and how many equal rows each of them stands for.

    `startswith` copies nothing and stops at the first difference, so it is faster here than numpy.
    """
    cuts = np.flatnonzero(np.maximum(before[length::length], after[length::length]) <= SUB) + 1
    repeat, view = bytes([UP]).ljust(length, b"\0"), memoryview(after)
    starts: list[int] = []
    heights: list[int] = []
    for top, bottom in pairwise([0, *(cuts * length).tolist(), len(before)]):
        if before.startswith(view[top:bottom], top):
            continue
        for start in range(top, bottom, length):
            if before.startswith(repeat, start) and after.startswith(repeat, start) and start:
                heights[-1] += 1
            else:
                starts.append(start)
                heights.append(1)
    return np.array(starts, np.intp) // length, np.array(heights, np.intp)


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
    for start, end in runs(idle).tolist():
        if end - start >= kept_of_run + MIN_DROPPED:
            kept[start + kept_of_run : end] = False
    parts = [strips[..., start:end] for start, end in (1 + runs(kept) * channels).tolist()]
    narrow = strips if kept.all() else np.concatenate([strips[..., :1], *parts], axis=2)
    [edges] = np.append(kept, True).nonzero()
    return narrow, edges[1:] - edges[:-1]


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
