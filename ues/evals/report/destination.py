"""Writes a report where it was asked for. It imports little, since every run loads it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ues.errors import InputError
from ues.outputs import OutputKind, append_output, clear_output, is_stream, write_output

if TYPE_CHECKING:
    from ues.evals.report.content import Report
    from ues.settings import Project

STEP_SUMMARY = "GITHUB_STEP_SUMMARY"
HTML_SUFFIXES = (".html", ".htm")
_SUFFIXES = (*HTML_SUFFIXES, ".md", ".markdown")
_OPENING = re.compile(
    r"\s*(?:## \S+ UES (?:run|gate): |<!doctype html>.*<title>[^<]* · UES (?:run|gate)</title>)",
    re.DOTALL,
)
_OPENING_BYTES = 2000


def _is_report(_: Path, content: bytes) -> bool:
    return bool(_OPENING.match(content[:_OPENING_BYTES].decode("utf-8-sig", errors="replace")))


REPORT = OutputKind("report", _SUFFIXES, _is_report)


def step_summary() -> Path | None:
    """The file that the steps of a GitHub job add Markdown to."""
    name = os.environ.get(STEP_SUMMARY)
    return Path(name).absolute() if name else None


def is_wanted(file: Path | None) -> bool:
    return bool(file or step_summary())


def clear_report(file: Path, *, inputs: Iterable[Path | None] = ()) -> None:
    """Remove an earlier report, so that a command that dies leaves none that looks like its own.

    `inputs` are the summaries of the same command, which the report must not replace.
    """
    if is_stream(file) or file.absolute() == step_summary():
        return
    if file.suffix.lower() not in _SUFFIXES:
        raise InputError(file, "cannot be a report: its name must end in .html or .md")
    clear_output(file, REPORT, inputs=inputs)


def publish(report: "Report", file: Path | None, project: "Project") -> None:
    """Write the report to `file`, and add it to the step summary if this is a GitHub job."""
    from ues.evals.report.html import to_html
    from ues.evals.report.markdown import to_markdown

    steps = step_summary()
    if file and file.absolute() != steps:
        is_html = file.suffix.lower() in HTML_SUFFIXES
        write_output(file, to_html(report, project) if is_html else to_markdown(report), REPORT)
    if steps:
        try:
            append_output(steps, f"\n{to_markdown(report)}".encode())
        except InputError as error:
            raise InputError(steps, error.cause, place=STEP_SUMMARY) from error
