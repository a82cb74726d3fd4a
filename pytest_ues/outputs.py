"""What a run writes when it ends: its summary, its report, and a GitHub job's step summary."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from ues.errors import location
from ues.evals.report.destination import clear_report, is_wanted, publish
from ues.outputs import SUMMARY, backup_note, check_output, clear_output
from ues.settings import Project

if TYPE_CHECKING:
    from ues.evals.ablation.gate import Ablation
    from ues.evals.summary import Summary


_LISTING_OPTIONS = (
    *("help", "version", "markers", "cacheshow", "collectonly"),
    *("showfixtures", "show_fixtures_per_test", "setupplan", "setuponly"),
)


def is_listing(option: Namespace) -> bool:
    """Whether pytest was asked only to list something. It then runs no case and writes nothing."""
    return any(getattr(option, name, None) for name in _LISTING_OPTIONS)


class Outputs:
    def __init__(self, config: pytest.Config, option: Namespace | None = None) -> None:
        """`option` stands in for `config.option` before pytest has filled that."""
        self._option = option or config.option
        self._here = config.invocation_params.dir
        self.summary = self._file(self._option.ues_summary)
        self.report = self._file(self._option.ues_report)

    @property
    def are_wanted(self) -> bool:
        return bool(self.summary) or is_wanted(self.report)

    def remove_earlier(self) -> None:
        """A run that dies must leave nothing to be gated or believed."""
        if is_listing(self._option):
            return
        if self.summary:
            check_output(self.summary, SUMMARY, inputs=[self.report])
        if self.report:
            clear_report(self.report)
        if self.summary and (backup := clear_output(self.summary, SUMMARY)):
            print(f"ues: {backup_note(self.summary, backup)}", file=sys.stderr)

    def write(
        self, summary: "Summary", project: Project, ablation: "Ablation | None"
    ) -> Iterator[str]:
        """Write each output, and yield a line for the terminal after it."""
        if self.summary:
            summary.write(self.summary)
            yield f"summary: {location(self.summary)}"
        if is_wanted(self.report):
            from ues.evals.report.content import Report

            publish(Report(summary, ablation), self.report, project)
        if self.report:
            yield f"report: {location(self.report)}"

    def _file(self, name: str | None) -> Path | None:
        return self._here / name if name else None
