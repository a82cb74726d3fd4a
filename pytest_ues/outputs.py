"""What a run writes when it ends: its summary, its report, and a GitHub job's step summary."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from ues.errors import location
from ues.evals.report.destination import claim, is_wanted
from ues.settings import Project

if TYPE_CHECKING:
    from ues.evals.summary import Summary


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

    def write(self, summary: "Summary", project: Project) -> Iterator[str]:
        """Gives a line for the terminal after each file."""
        if self.summary:
            summary.write(self.summary)
            yield f"summary: {location(self.summary)}"
        if is_wanted(self.report):
            from ues.evals.report.content import Report
            from ues.evals.report.writing import publish

            publish(Report(summary), self.report, project)
        if self.report:
            yield f"report: {location(self.report)}"

    def _file(self, name: str | None) -> Path | None:
        return self._here / name if name else None
