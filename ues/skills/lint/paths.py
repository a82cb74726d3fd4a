"""Paths as reports show them. `Path.relative_to` is too slow for thousands of findings."""

import os
from pathlib import Path


class Shortener:
    def __init__(self, base: Path) -> None:
        self._base = base
        self._prefix = str(base).rstrip(os.sep) + os.sep

    def if_inside(self, file: Path) -> str:
        """From the base, or else unchanged."""
        return f"{file}{os.sep}".removeprefix(self._prefix)[:-1].replace(os.sep, "/") or "."

    def always(self, file: Path) -> str:
        """From the base, by way of `..` if need be."""
        if file.drive != self._base.drive:
            return file.as_posix()
        if str(file).startswith(self._prefix):
            return self.if_inside(file)
        return os.path.relpath(file, self._base).replace(os.sep, "/")
