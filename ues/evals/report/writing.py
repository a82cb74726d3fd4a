"""Writes a report where it was asked for."""

from pathlib import Path

from ues.errors import InputError
from ues.evals.report.content import Report
from ues.evals.report.destination import HTML_SUFFIXES, REPORT, STEP_SUMMARY, step_summary
from ues.evals.report.html import to_html
from ues.evals.report.markdown import to_markdown
from ues.outputs import append_output, write_output
from ues.settings import Project


def publish(report: Report, file: Path | None, project: Project) -> None:
    """Write the report to `file`, and add it to the step summary if this is a GitHub job."""
    steps = step_summary()
    if file and file.absolute() != steps:
        is_html = file.suffix.lower() in HTML_SUFFIXES
        write_output(file, to_html(report, project) if is_html else to_markdown(report), REPORT)
    if steps:
        try:
            append_output(steps, f"\n{to_markdown(report)}".encode())
        except InputError as error:
            raise InputError(steps, error.cause, place=STEP_SUMMARY) from error
