"""A PNG file whose structure and checksums have been checked, with its pixels still compressed."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import deflate

from ues.errors import InputError
from ues.files import read_bytes

MAX_PIXELS = 100_000_000
MAX_SIDE = 500_000
MAX_CHUNKS = 200_000
SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6

_DEPTHS = {
    GREY: (1, 2, 4, 8, 16),
    RGB: (8, 16),
    PALETTE: (1, 2, 4, 8),
    GREY_ALPHA: (8, 16),
    RGBA: (8, 16),
}
_SAMPLES = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
# The first column and row of each pass, and its steps across and down.
_INTERLACE_PASSES = [
    (0, 0, 8, 8),
    (4, 0, 8, 8),
    (0, 4, 4, 8),
    (2, 0, 4, 4),
    (0, 2, 2, 4),
    (1, 0, 2, 2),
    (0, 1, 1, 2),
]
_LAST_FILTER = 4
_HEADER = struct.Struct(">IIBBBBB")
_CHUNK_START = struct.Struct(">I4s")
_CHECKSUM = struct.Struct(">I")
_HEADER_END = len(SIGNATURE) + _CHUNK_START.size + _HEADER.size + _CHECKSUM.size
_STAMP = b"Software\0UES"
_ORDER = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
# Deflate spends at least two bits on 258 bytes.
_BEST_COMPRESSION = 1032

Source: TypeAlias = "str | PathLike[str] | bytes | Png"


@dataclass(frozen=True, slots=True)
class Png:
    file: Path
    """What an error calls the image."""
    data: bytes
    width: int
    height: int
    depth: int
    colour: int
    interlaced: bool
    palette: bytes
    transparency: bytes
    _pixel_chunks: list[memoryview]

    @classmethod
    def load(cls, source: Source, *, label: str = "image", like: "Png | None" = None) -> "Png":
        """`label` names bytes in an error. A file that equals `like` gives that, unparsed."""
        if isinstance(source, Png):
            return like if like and like.data == source.data else source
        file = Path(label if isinstance(source, bytes) else source)
        data = source if isinstance(source, bytes) else read_bytes(file)
        return like if like and like.data == data else cls._parse(data, file)

    @classmethod
    def _parse(cls, data: bytes, file: Path) -> "Png":
        if not data.startswith(SIGNATURE):
            raise InputError(file, _not_png(data))
        kept, pixel_chunks = _chunks(data, file)
        if len(kept.get(b"IHDR", b"")) != _HEADER.size or not pixel_chunks:
            raise damaged(file, "it has no header or no pixels")
        width, height, depth, colour, *methods, interlace = _HEADER.unpack(kept[b"IHDR"])
        if depth not in _DEPTHS.get(colour, ()) or any(methods) or interlace > 1:
            raise damaged(file, "its header names no known pixel format")
        if not width or not height:
            raise damaged(file, f"its size is {width}x{height}")
        _require_size(width, height, file)
        palette, transparency = kept.get(b"PLTE", b""), kept.get(b"tRNS", b"")
        png = cls(
            file,
            data,
            width,
            height,
            depth,
            colour,
            bool(interlace),
            palette,
            transparency,
            pixel_chunks,
        )
        if fault := png._fault():
            raise damaged(file, fault)
        return png

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def stream_size(self) -> int:
        """The bytes of all rows once they are inflated."""
        return sum(rows * length for rows, length in self._passes())

    def inflate(self) -> bytearray:
        """Every row, still filtered.

        Checksums show that the file is as it was written; this, that it was written right.
        """
        try:
            stream: bytearray = deflate.zlib_decompress(self.compressed(), self.stream_size())
        except deflate.DeflateError as error:
            raise damaged(self.file, "its pixels cannot be decompressed") from error
        if len(stream) != self.stream_size():
            raise damaged(self.file, "its pixels do not fill its size")
        start = 0
        for rows, length in self._passes():
            if max(stream[start : start + rows * length : length]) > _LAST_FILTER:
                raise damaged(self.file, "a row has an unknown filter")
            start += rows * length
        return stream

    def compressed(self) -> bytes:
        return b"".join(self._pixel_chunks)

    def _fault(self) -> str | None:
        """What shows without inflating. No memory is then set aside for a size that is a lie."""
        if sum(map(len, self._pixel_chunks)) * _BEST_COMPRESSION < self.stream_size():
            return "its pixels do not fill its size"
        if self.colour == PALETTE:
            if len(self.palette) not in range(3, 3 * 256 + 1, 3):
                return "it has no palette of 1 to 256 colours"
            fits = len(self.transparency) <= len(self.palette) // 3
        else:
            has_alpha = self.colour in (GREY_ALPHA, RGBA)
            fits = has_alpha or len(self.transparency) in (0, 2 * _SAMPLES[self.colour])
        return None if fits else "its tRNS chunk does not fit its colours"

    def _passes(self) -> Iterator[tuple[int, int]]:
        """The rows of each pass that has pixels, and the bytes of one with its filter's number."""
        for left, top, across, down in _INTERLACE_PASSES if self.interlaced else [(0, 0, 1, 1)]:
            bits = len(range(left, self.width, across)) * _SAMPLES[self.colour] * self.depth
            if bits and top < self.height:
                yield len(range(top, self.height, down)), 1 + (bits + 7) // 8


def _require_size(width: int, height: int, file: Path) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        limits = f"{MAX_PIXELS:,} pixels in all and {MAX_SIDE:,} a side"
        raise InputError(file, f"is {width}x{height}, past the limit of {limits}")


def damaged(file: Path, cause: str) -> InputError:
    return InputError(file, f"is a damaged PNG: {cause}")


def assemble(
    size: tuple[int, int], colour: int, scanlines: memoryview, *, level: int, palette: bytes = b""
) -> bytes:
    """An 8-bit PNG file from rows that each start with their filter's number."""
    chunks: list[tuple[bytes, bytes | bytearray]] = [
        (b"IHDR", _HEADER.pack(*size, 8, colour, 0, 0, 0)),
        *([(b"PLTE", palette)] if palette else []),
        (b"IDAT", deflate.zlib_compress(scanlines, level)),
        (b"IEND", b""),
    ]
    return b"".join([SIGNATURE, *(_chunk(kind, body) for kind, body in chunks)])


def stamped(data: bytes, text: bytes = _STAMP) -> bytes:
    """A PNG file with a text chunk. The default names UES, so that a command may replace it."""
    return data[:_HEADER_END] + _chunk(b"tEXt", text) + data[_HEADER_END:]


def unstamped(data: bytes, text: bytes) -> bytes:
    return data.replace(_chunk(b"tEXt", text), b"", 1) if is_stamped(data, text) else data


def is_stamped(data: bytes, text: bytes = _STAMP) -> bool:
    return data.startswith(SIGNATURE) and data.startswith(_chunk(b"tEXt", text), _HEADER_END)


def _chunk(kind: bytes, body: bytes | bytearray) -> bytes:
    checksum = deflate.crc32(body, deflate.crc32(kind))
    return b"".join([_CHUNK_START.pack(len(body), kind), body, _CHECKSUM.pack(checksum)])


def _chunks(data: bytes, file: Path) -> tuple[dict[bytes, bytes], list[memoryview]]:
    """Those that decide the pixels. Readers disagree on one that repeats or is out of order."""
    kept: dict[bytes, bytes] = {}
    pixel_chunks: list[memoryview] = []
    reached = -1
    for kind, body in _checked_chunks(data, file):
        if kind == b"IDAT" and pixel_chunks:  # Chromium writes one for every few kilobytes
            pixel_chunks.append(body)
        elif kind in _ORDER:
            if _ORDER.index(kind) < reached or kind in kept:
                raise damaged(file, f"its {kind.decode()} chunk repeats or is out of order")
            reached = _ORDER.index(kind)
            if kind == b"IDAT":
                pixel_chunks.append(body)
            else:
                kept[kind] = bytes(body)
        elif kind == b"acTL":
            raise InputError(file, "is an animated PNG; save the one frame to compare")
        elif kind[:1].isupper():
            cause = f"needs the chunk {kind.decode('latin-1')!r}, which is no part of standard PNG"
            raise InputError(file, cause)
    return kept, pixel_chunks


def _checked_chunks(data: bytes, file: Path) -> Iterator[tuple[bytes, memoryview]]:
    view, start = memoryview(data), len(SIGNATURE)
    for _ in range(MAX_CHUNKS):
        try:
            length, kind = _CHUNK_START.unpack_from(data, start)
            end = start + 8 + length
            [checksum] = _CHECKSUM.unpack_from(data, end)
        except struct.error as error:
            raise damaged(file, f"it is cut short at byte {len(data)}") from error
        if checksum != deflate.crc32(view[start + 4 : end]):
            raise damaged(file, f"the checksum of the chunk at byte {start} is wrong")
        yield kind, view[start + 8 : end]
        if kind == b"IEND":
            return
        start = end + 4
    raise InputError(file, f"has more chunks than the limit of {MAX_CHUNKS:,}")


def _not_png(data: bytes) -> str:
    if data.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not a PNG file; run `git lfs pull`"
    if data.startswith(SIGNATURE[:4]):
        return "is a damaged PNG: its signature is altered, as a change of line endings does"
    return "is not a PNG file" if data else "is empty, not a PNG file"
