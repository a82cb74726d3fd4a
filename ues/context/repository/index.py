"""The terms of every file, kept up to date file by file. It holds no text, so none can go stale."""

import codecs
import io
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ues.context.repository.indexing import Row, index_file
from ues.context.repository.safety import MAX_FILE_BYTES
from ues.context.repository.terms import Integers, Terms, Vocabulary
from ues.errors import InputError
from ues.files import read_bytes
from ues.paths import is_secret_path

_SECOND_NS = 10**9
_CLOCK_TICK_NS = 20 * 10**6
_UNSETTLED = -1
_NEW = -1
_LONGEST_MEAN_LINE = 500
_ARRAY_TYPES = ("u1", "<i8", "u1", "<u4", "<u4", "<u4", "u1")


@dataclass(frozen=True)
class Index:
    """The entries of all files, end to end."""

    paths: list[str]
    stamps: NDArray[np.int64]
    """For each file: size, change time, modification time, inode."""
    roles: NDArray[np.uint8]
    row_counts: NDArray[np.uint32]
    row_sizes: NDArray[np.uint32]
    terms: Terms
    counts: NDArray[np.uint8]

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {path: number for number, path in enumerate(self.paths)}

    @cached_property
    def first_rows(self) -> Integers:
        """Where each file's rows start, and where the last one's end."""
        return np.concatenate([[0], np.cumsum(self.row_counts, dtype=np.intp)])

    @cached_property
    def row_starts(self) -> Integers:
        return np.concatenate([[0], np.cumsum(self.row_sizes, dtype=np.intp)])

    @cached_property
    def row_files(self) -> Integers:
        return np.repeat(np.arange(len(self.paths)), self.row_counts)

    @cached_property
    def row_kinds(self) -> Integers:
        places = np.arange(len(self.row_sizes)) - self.first_rows[self.row_files]
        return np.asarray(np.minimum(places, Row.PASSAGE))

    def field(self, kind: Row) -> tuple[Integers, Terms]:
        """The terms in one row of every file, each with its file."""
        rows = self.first_rows[:-1] + kind
        sizes = self.row_sizes[rows].astype(np.intp)
        files = np.repeat(np.arange(len(rows)), sizes)
        shifts = self.row_starts[rows] - (np.cumsum(sizes) - sizes)
        return files, self.terms[np.arange(len(files)) + shifts[files]]

    def part(self, first: int, end: int) -> tuple[NDArray[Any], ...]:
        """Those files' roles, row counts, row sizes, terms and counts."""
        rows = slice(self.first_rows[first], self.first_rows[end])
        span = slice(self.row_starts[rows.start], self.row_starts[rows.stop])
        by_file = self.roles[first:end], self.row_counts[first:end]
        return *by_file, self.row_sizes[rows], self.terms[span], self.counts[span]

    def to_bytes(self) -> bytes:
        names = np.frombuffer("\n".join(self.paths).encode(), np.uint8)
        arrays: list[NDArray[Any]] = [names, self.stamps, self.roles, self.row_counts]
        arrays += [self.row_sizes, self.terms, self.counts]
        stream = io.BytesIO()
        for array, kind in zip(arrays, _ARRAY_TYPES, strict=True):
            stream.write(array.size.to_bytes(8, "little"))
            stream.write(array.astype(kind, copy=False).tobytes())
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, content: memoryview) -> Self | None:
        """None unless the parts agree with each other."""
        try:
            names, stamps, roles, row_counts, row_sizes, terms, counts = _arrays(content)
            paths = names.tobytes().decode().split("\n")
        except (ValueError, OverflowError):
            return None
        if not (
            len(paths) == len(roles) == len(row_counts) == len(stamps) / 4
            and row_counts.min() > Row.PASSAGE
            and row_counts.sum() == len(row_sizes)
            and row_sizes.sum() == len(terms) == len(counts)
        ):
            return None
        index = cls(paths, stamps.reshape(-1, 4), roles, row_counts, row_sizes, terms, counts)
        return index if (row_sizes[index.first_rows[:-1] + Row.MODULE] == 1).all() else None


def _arrays(content: memoryview) -> Iterator[NDArray[Any]]:
    place = 0
    for kind in _ARRAY_TYPES:
        size = int.from_bytes(content[place : place + 8], "little")
        array = np.frombuffer(content, kind, size, place + 8)
        place += 8 + array.nbytes
        yield array


def updated(
    old: Index | None, root: Path, files: Mapping[str, os.stat_result], vocabulary: Vocabulary
) -> Index:
    """`old` itself if no file changed. `files` is not empty."""
    paths = list(files)
    stamps = np.array([_stamp(status) for status in files.values()], np.int64)
    if old and old.paths == paths and np.array_equal(old.stamps, stamps):
        return old
    places = np.full(len(paths), _NEW)
    if old:
        places = np.array([old.numbers.get(path, _NEW) for path in paths])
        places[(old.stamps[places] != stamps).any(axis=1)] = _NEW
    # Unchanged neighbours are copied as one piece.
    starts = np.flatnonzero(np.r_[True, (np.diff(places) != 1) | (places[:-1] == _NEW)])
    parts = []
    for start, end in pairwise([*starts, len(paths)]):
        if old and places[start] != _NEW:
            parts.append(old.part(places[start], places[end - 1] + 1))
            continue
        if _may_change_unseen(files[path := paths[start]]):
            stamps[start, 1] = _UNSETTLED
        entry = index_file(path, _searchable_content(root, path), vocabulary)
        by_file = np.array([entry.role], np.uint8), np.array([len(entry.row_sizes)], np.uint32)
        parts.append((*by_file, entry.row_sizes, entry.terms, entry.counts))
    return Index(paths, stamps, *map(np.concatenate, zip(*parts, strict=True)))


def _stamp(status: os.stat_result) -> tuple[int, int, int, int]:
    # The change time moves with every write, even one that puts size and mtime back.
    return status.st_size, status.st_ctime_ns, status.st_mtime_ns % 2**63, status.st_ino % 2**63


def _may_change_unseen(status: os.stat_result) -> bool:
    """Whether another write could still fall into the same tick of the file system's clock."""
    tick = _CLOCK_TICK_NS if status.st_ctime_ns % _SECOND_NS else 2 * _SECOND_NS
    return abs(time.time_ns() - status.st_ctime_ns) < tick


def _searchable_content(root: Path, path: str) -> bytes:
    """Nothing for a file that is secret, binary, minified, too large or unreadable."""
    if is_secret_path(path):
        return b""
    try:
        content = read_bytes(root / path, limit=MAX_FILE_BYTES)
    except InputError:
        return b""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.replace(b"\0", b"")  # so that a match is at least named as left out
    if b"\0" in content or len(content) > _LONGEST_MEAN_LINE * (content.count(b"\n") + 10):
        return b""
    return content
