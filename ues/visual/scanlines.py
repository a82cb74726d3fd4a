"""The rows of an 8-bit RGB or RGBA PNG, as browsers write it: inflate them, and undo filters."""

from collections.abc import Callable
from concurrent.futures import Executor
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
        unfilter(rows[top : top + step + 1], channels)()
    return rows[:, 1:]


def unfilter(rows: Rows, channels: int, pool: Executor | None = None) -> Callable[[], None]:
    """Undo the filters in place. The first row must not depend on one above it.

    Up, the commonest filter, is a sum that numpy does many times faster than a decoder. So each
    run of Up rows is added up here, and Pillow gets the other rows with one row for each run.
    Its part runs in `pool`, if there is one; call the result to finish.
    """
    filters, pixels = rows[:, 0].copy(), rows[:, 1:]
    is_up = filters == UP
    add = np.add
    for index in np.flatnonzero(is_up[1:] & is_up[:-1]).tolist():
        row = pixels[index + 1]
        add(row, pixels[index], row)
    needed = (filters != NONE) & ~is_up
    needed[:-1] |= filters[1:] > UP
    # The last row of a run is decoded from the row that the run starts under.
    starts, ends = np.flatnonzero(np.diff(is_up, append=False)).reshape(-1, 2).T
    needed[starts[needed[ends]]] = True
    serial = np.flatnonzero(needed)
    job = pool.submit(_decode, rows[serial], channels) if pool and len(serial) else None

    def finish() -> None:
        if len(serial):
            pixels[serial] = job.result() if job else _decode(rows[serial], channels)
        for start, end in zip(starts.tolist(), (ends + 1 - needed[ends]).tolist(), strict=True):
            if end > start + 1:
                run = pixels[start + 1 : end]
                add(run, pixels[start], run)
        rows[:, 0] = NONE

    return finish


def _decode(rows: Rows, channels: int) -> Rows:
    size = ((rows.shape[1] - 1) // channels, len(rows))
    mode = "RGB" if channels == 3 else "RGBA"
    # Pillow undoes filters only as it inflates, so the rows are wrapped in an uncompressed stream.
    image = Image.frombytes(mode, size, deflate.zlib_compress(rows.data, 0), "zip", mode)
    return np.frombuffer(image.tobytes(), np.uint8).reshape(len(rows), -1)
