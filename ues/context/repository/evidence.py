"""What a search of a repository gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

Bucket = Literal["declared", "tests", "references"]
BUCKETS: tuple[Bucket, ...] = ("declared", "tests", "references")


class LineRange(Protocol):
    """Lines of a file, counted from 1, both ends included. Excerpts and pointers are such."""

    @property
    def path(self) -> str: ...
    @property
    def start_line(self) -> int: ...
    @property
    def end_line(self) -> int: ...


@dataclass(frozen=True)
class Lines:
    path: str
    start_line: int
    end_line: int


@dataclass(frozen=True)
class Excerpt(Lines):
    text: str
    """Exactly those lines, each with its line ending."""
    bucket: Bucket
    score: float
    """Value per character, as a share of the best in this search."""
    reasons: tuple[str, ...]
    symbols: tuple[str, ...]


@dataclass(frozen=True)
class Pointer(Lines):
    """A place that is worth a look and did not fit."""

    symbol: str
    """Empty outside any definition or heading."""
    bucket: Bucket
    score: float


@dataclass(frozen=True)
class Withheld:
    """A file that was declared or ranked high, and may not be shown."""

    path: str
    cause: str


@dataclass(frozen=True)
class Evidence:
    excerpts: tuple[Excerpt, ...]
    pointers: tuple[Pointer, ...]
    withheld: tuple[Withheld, ...]
    texts: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Each file that is quoted or pointed at, as the search read it. It may have changed since."""
