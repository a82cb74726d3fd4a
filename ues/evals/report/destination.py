"""Where a report goes. It imports little, since every run asks whether one is wanted."""

import os
from collections.abc import Iterable
from pathlib import Path

from ues.errors import InputError

STEP_SUMMARY = "GITHUB_STEP_SUMMARY"
HTML_SUFFIXES = (".html", ".htm")
MARKDOWN_SUFFIXES = (".md", ".markdown")


def is_wanted(file: Path | None) -> bool:
    return bool(file or os.environ.get(STEP_SUMMARY))


def claim(file: Path, *, beside: Iterable[Path | None] = ()) -> None:
    """Remove an earlier report, so that a command that dies leaves none that looks like its own.

    `beside` has the summaries of the same command, which the report must not replace.
    """
    if file.suffix.lower() not in (*HTML_SUFFIXES, *MARKDOWN_SUFFIXES):
        raise InputError(file, "cannot be a report: its name must end in .html or .md")
    if any(other and other.resolve() == file.resolve() for other in beside):
        raise InputError(file, "cannot be both a summary and the report")
    try:
        file.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(file, f"cannot be written: {error.strerror}") from error
