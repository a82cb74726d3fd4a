"""The rows of an 8-bit RGB or RGBA PNG, as browsers write it: inflate them, and undo filters."""

from concurrent.futures import Executor
from itertools import pairwise
from typing import TypeAlias

import deflate
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ues.visual.png import RGB, RGBA, Png

Rows: TypeAlias = NDArray[np.uint8]
"""Each row is its filter's number, then the bytes of its pixels."""

NONE, SUB, UP, AVERAGE = range(4)
STRIP_BYTES = 1 << 20
MIN_SHARED_BYTES = 1 << 18


def channels_of(png: Png) -> int | None:
    """None for an image that this module cannot read."""
    plain = png.depth == 8 and not png.interlaced and not png.transparency
    return {RGB: 3, RGBA: 4}.get(png.colour) if plain else None


def inflate(png: Png) -> Rows:
    return np.frombuffer(png.inflate(), np.uint8).reshape(png.height, -1)


def decode(png: Png, channels: int) -> Rows:
    """The bytes of every row's pixels, in no more memory than they need."""
    rows = inflate(png)
    rows[0, 1:], rows[0, 0] = _decode(rows[:1], channels), NONE
    step = max(STRIP_BYTES // rows.shape[1], 1)
    for top in range(0, len(rows), step):
        unfilter(rows[top : top + step + 1], channels)
    return rows[:, 1:]


def unfilter(rows: Rows, channels: int, pool: Executor | None = None) -> None:
    """Undo the filters in place. The first row must not depend on one above it.

    Up, the commonest filter, is a sum that numpy does many times faster than a decoder. So each
    run of Up rows is added up here, and Pillow gets the other rows with one row for each run.
    """
    filters, pixels = rows[:, 0], rows[:, 1:]
    is_up = filters == UP
    ups, add = runs(is_up), np.add
    for start, end in ups.tolist():
        for above, row in pairwise(pixels[start:end]):
            add(row, above, row)
    needed = (filters != NONE) & ~is_up
    needed[:-1] |= filters[1:] > UP
    # The last row of a run is decoded from the row that the run starts under.
    unders, lasts = ups.T - 1
    needed[unders[needed[lasts]]] = True
    [serial] = needed.nonzero()
    _decode_in_place(rows, serial, channels, pool)
    for under, end in zip(unders.tolist(), (lasts + 1 - needed[lasts]).tolist(), strict=True):
        if end > under + 1:
            run = pixels[under + 1 : end]
            add(run, pixels[under], run)
    rows[:, 0] = NONE


def runs(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Where each run of true values starts, and where the next false one is."""
    padded = np.zeros(len(flags) + 2, np.bool_)
    padded[1:-1] = flags
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def _decode_in_place(
    rows: Rows, chosen: NDArray[np.intp], channels: int, pool: Executor | None
) -> None:
    """Half of much work goes to `pool`, from a row that does not depend on the one above."""

    def work(part: NDArray[np.intp]) -> None:
        if len(part):
            rows[part, 1:] = _decode(rows[part], channels)

    if not pool or len(chosen) * rows.shape[1] < MIN_SHARED_BYTES:
        work(chosen)
        return
    [cuts] = (rows[chosen, 0] <= SUB).nonzero()
    cut = cuts[abs(cuts - len(chosen) // 2).argmin()]
    job = pool.submit(work, chosen[:cut])
    work(chosen[cut:])
    job.result()


def _decode(rows: Rows, channels: int) -> Rows:
    size = ((rows.shape[1] - 1) // channels, len(rows))
    mode = "RGB" if channels == 3 else "RGBA"
    # Pillow undoes filters only as it inflates, so the rows are wrapped in an uncompressed stream.
    image = Image.frombytes(mode, size, deflate.zlib_compress(rows.data, 0), "zip", mode)
    return np.frombuffer(image.tobytes(), np.uint8).reshape(len(rows), -1)
