"""`--ues-report`, and the step summary of a GitHub job."""

from collections.abc import Callable
from typing import Any

import pytest

from pytest_ues.options import output_file
from ues.errors import location
from ues.evals.report.destination import claim, is_wanted
from ues.settings import Project

Reader = Callable[[dict[str, Any]], list[str]]
"""Takes the summary of a run, and gives lines for the terminal."""


def report_writers(config: pytest.Config) -> list[Reader]:
    """Call it on the controller, before anything can fail: it removes the earlier report."""
    file = output_file(config, "ues_report")
    if file:
        claim(file, beside=[output_file(config, "ues_summary")])

    def write(summary: dict[str, Any]) -> list[str]:
        from ues.evals.report.content import Report
        from ues.evals.report.writing import publish
        from ues.evals.stored_summary import StoredSummary

        here = config.invocation_params.dir
        run = StoredSummary(
            output_file(config, "ues_summary") or here,
            summary["modes"]["ues"],
            summary["provenance"],
            tuple(summary["cases"]),
        )
        publish(Report(run), file, Project.find(here))
        return [f"report: {location(file)}"] if file else []

    return [write] if is_wanted(file) else []
