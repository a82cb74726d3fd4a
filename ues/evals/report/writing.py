"""Writes a report where it was asked for."""

import os
from pathlib import Path

from ues.errors import InputError
from ues.evals.report.content import Report
from ues.evals.report.destination import HTML_SUFFIXES, STEP_SUMMARY
from ues.evals.report.html import to_html
from ues.evals.report.markdown import to_markdown
from ues.files import write_atomically
from ues.settings import Project


def publish(report: Report, file: Path | None, project: Project) -> None:
    """Write `file`, which was claimed, and add to the step summary if this is a GitHub job."""
    if file:
        is_html = file.suffix.lower() in HTML_SUFFIXES
        write_atomically(file, to_html(report, project) if is_html else to_markdown(report))
    if name := os.environ.get(STEP_SUMMARY):
        try:
            with Path(name).open("a", encoding="utf-8") as stream:
                stream.write(f"\n{to_markdown(report)}")
        except OSError as error:
            cause = f"cannot be written: {error.strerror}"
            raise InputError(Path(name), cause, place=STEP_SUMMARY) from error
