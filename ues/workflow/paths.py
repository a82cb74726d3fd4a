"""Declared paths, reduced so that two spellings of one file compare equal."""

import posixpath
import unicodedata
from itertools import takewhile
from pathlib import PureWindowsPath

Place = tuple[str, ...]
"""The parts of a path from the repository's root; the root itself has none."""


def normalised(path: str) -> str:
    return posixpath.normpath(path.strip().replace("\\", "/"))


def leaves_repository(path: str) -> bool:
    clean = normalised(path)
    return bool(PureWindowsPath(clean).anchor) or clean.partition("/")[0] in ("..", "~")


def place_of(path: str) -> Place:
    """Errs toward overlap: macOS and Windows ignore case, and a pattern stands for its folder."""
    parts = unicodedata.normalize("NFC", normalised(path)).casefold().split("/")
    return tuple(takewhile(lambda part: part != "." and not set(part) & set("*?{"), parts))
