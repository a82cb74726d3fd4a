"""Any PNG as 8-bit RGBA, and arrays back to PNG."""

import struct
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ues.errors import InputError
from ues.visual import scanlines
from ues.visual.box import Box
from ues.visual.png import GREY, GREY_ALPHA, PALETTE, RGB, RGBA, Png, assemble, damaged

Pixels: TypeAlias = NDArray[np.uint8]
Mask: TypeAlias = NDArray[np.bool_]

STRIP_PIXELS = 1 << 18
# Colour type and bit depth -> the mode that Pillow keeps, and its name for the layout in the file.
# Samples of 16 bits keep their high byte, except grey ones, which are scaled later.
_LAYOUTS = {
    **{(kind, depth): ("P", f"P;{depth}") for kind in (GREY, PALETTE) for depth in (1, 2, 4)},
    (GREY, 8): ("P", "P"),
    (PALETTE, 8): ("P", "P"),
    (GREY, 16): ("I;16", "I;16B"),
    (RGB, 8): ("RGB", "RGB"),
    (RGB, 16): ("RGB", "RGB;16B"),
    (GREY_ALPHA, 8): ("RGBA", "LA"),
    (GREY_ALPHA, 16): ("RGBA", "LA;16B"),
    (RGBA, 8): ("RGBA", "RGBA"),
    (RGBA, 16): ("RGBA", "RGBA;16B"),
}


class Raster:
    """A decoded image. It is read a part at a time, so that no second copy of it is ever made."""

    def __init__(self, png: Png) -> None:
        self._png = png
        self.bounds = Box(0, 0, png.width, png.height)
        mode, layout = _LAYOUTS[png.colour, png.depth]
        self._image: Pixels | Image.Image
        if channels := scanlines.channels_of(png):
            self._image = scanlines.decode(png, channels).reshape(png.height, png.width, channels)
        else:
            self._image = _decode(png, mode, layout)
        self._key = _colour_key(png)
        self._table = _colour_table(png, self._key) if mode == "P" else None
        # A transparent colour is matched on all 16 bits.
        keyed_on_16_bits = self._key and (png.colour, png.depth) == (RGB, 16)
        self._low_bytes = _decode(png, "RGB", "RGB;16L") if keyed_on_16_bits else None

    def read(self, box: Box) -> Pixels:
        """RGBA of the part of `box` that lies on the image."""
        rows, columns = box.intersection(self.bounds).slices()
        if isinstance(self._image, np.ndarray):
            return np.array(Image.fromarray(self._image[rows, columns]).convert("RGBA"))
        corners = (columns.start, rows.start, columns.stop, rows.stop)
        part = self._image.crop(corners)
        if self._table is not None:
            return self._look_up(self._table, np.asarray(part))
        if part.mode == "I;16":
            samples = np.asarray(part)[..., None]
            pixels = np.full((part.height, part.width, 4), 255, np.uint8)
            pixels[..., :3] = samples >> 8
        else:
            pixels = np.array(part.convert("RGBA"))
            samples = pixels[..., :3]
        if self._low_bytes:
            samples = samples.astype(np.uint16) << 8 | np.asarray(self._low_bytes.crop(corners))
        if self._key:
            pixels[(samples == np.array(self._key)).all(axis=2), 3] = 0
        return pixels

    def _look_up(self, table: Pixels, indexes: Pixels) -> Pixels:
        if indexes.size and indexes.max() >= len(table):
            raise damaged(self._png.file, "a pixel names a colour that its palette lacks")
        return table.take(indexes, axis=0)


def strips(area: Box) -> Iterator[Box]:
    """`area` cut into runs of rows that fit in a processor's cache."""
    step = max(STRIP_PIXELS // int(area.width), 1)
    for top in range(int(area.y), int(area.bottom), step):
        yield Box(area.x, top, area.width, min(step, area.bottom - top))


def crop(png: Png, box: Box) -> Pixels:
    if not box.intersection(Box(0, 0, *png.size)).area:
        raise InputError(png.file, f"is {png.width}x{png.height}, so {box} lies outside it")
    return Raster(png).read(box)


def encode(pixels: Pixels, palette: bytes = b"") -> bytes:
    """RGBA pixels, or indexes into a palette, as a PNG file; quicker than Pillow's encoder."""
    height, width = pixels.shape[:2]
    rows = pixels.reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = scanlines.UP
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    colour = PALETTE if palette else RGBA
    return assemble((width, height), colour, filtered.data, level=1, palette=palette)


def _decode(png: Png, mode: str, layout: str) -> Image.Image:
    # Pillow takes a stream that ends early for an image with black rows.
    png.inflate()
    # The chunks are already parsed, so only Pillow's decoder of the pixel stream is needed.
    try:
        return Image.frombytes(mode, png.size, png.compressed(), "zip", layout, png.interlaced)
    except ValueError as error:
        raise damaged(png.file, "its pixels cannot be decompressed") from error


def _colour_key(png: Png) -> tuple[int, ...]:
    """The one colour that `tRNS` makes transparent in a grey or RGB image."""
    channels = {GREY: 1, RGB: 3}.get(png.colour)
    if not channels or not png.transparency:
        return ()
    samples = struct.unpack(f">{channels}H", png.transparency)
    return tuple(sample % (1 << png.depth) for sample in samples)


def _colour_table(png: Png, key: tuple[int, ...]) -> Pixels:
    if png.colour == GREY:
        levels = np.arange(1 << png.depth)
        grey = levels * 255 // levels[-1]
        alpha = np.where(np.isin(levels, key), 0, 255)
        return np.column_stack([grey, grey, grey, alpha]).astype(np.uint8)
    count = len(png.palette) // 3
    colours = np.frombuffer(png.palette, np.uint8, count * 3).reshape(count, 3)
    opacity = np.frombuffer(png.transparency.ljust(count, b"\xff"), np.uint8, count)
    return np.column_stack([colours, opacity])
