"""What a run writes when it ends: its summary, its report, and a GitHub job's step summary."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from ues.errors import location
from ues.evals.report.destination import claim, is_wanted
from ues.evals.summary import write_summary
from ues.settings import Project


class Outputs:
    def __init__(self, config: pytest.Config) -> None:
        self._here = config.invocation_params.dir
        self.summary = self._file(config.option.ues_summary)
        self.report = self._file(config.option.ues_report)

    @property
    def are_wanted(self) -> bool:
        return bool(self.summary) or is_wanted(self.report)

    def remove_earlier(self) -> None:
        """A run that dies must leave nothing to be gated or believed."""
        if self.summary:
            self.summary.unlink(missing_ok=True)
        if self.report:
            claim(self.report, beside=[self.summary])

    def write(self, summary: dict[str, Any], project: Project) -> Iterator[str]:
        """Gives a line for the terminal after each file."""
        if self.summary:
            write_summary(summary, self.summary)
            yield f"summary: {location(self.summary)}"
        if is_wanted(self.report):
            from ues.evals.report.content import Report
            from ues.evals.report.writing import publish
            from ues.evals.stored_summary import StoredSummary

            means, cases = summary["modes"]["ues"], tuple(summary["cases"])
            run = StoredSummary(self.summary or self._here, means, summary["provenance"], cases)
            publish(Report(run), self.report, project)
        if self.report:
            yield f"report: {location(self.report)}"

    def _file(self, name: str | None) -> Path | None:
        return self._here / name if name else None
