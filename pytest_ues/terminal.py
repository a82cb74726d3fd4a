"""What a run prints before and after pytest's own output."""

from collections.abc import Generator
from typing import Any

import pytest

from pytest_ues.options import command_line
from pytest_ues.recorder import Recorder
from ues.errors import counted
from ues.evals.overview import overview
from ues.evals.suites import Selection

MANY_FAILURES = 20
FAILURES_SHOWN_OF_MANY = 5


class Terminal:
    def __init__(self, selection: Selection, recorder: Recorder) -> None:
        self._selection = selection
        self._recorder = recorder

    def pytest_report_header(self) -> list[str]:
        return [f"ues: {note}" for note in self._selection.notes]

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        if getattr(report, "ues_status", "failed") in ("error", None) and report.failed:
            return "error", "E", "ERROR"
        return None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter, config: pytest.Config
    ) -> Generator[None, None, None]:
        everything = dict(terminalreporter.stats)
        hidden = 0 if config.get_verbosity() > 0 else self._hide_most(terminalreporter.stats)
        try:
            yield
        finally:
            terminalreporter.stats.update(everything)  # the closing line still counts them all
        lines = overview(
            self._recorder.results,
            self._selection.options,
            update_command=f"{command_line(config)} --ues-update",
        )
        if config.get_verbosity() < 0:
            # -q drops the header, and the user must still be told what was left untested.
            lines = self._selection.notes + lines
        if hidden:
            lines.append(f"{counted(hidden, 'more failure')} not shown; -v shows them all")
        if lines := lines + self._recorder.closing_notes:
            terminalreporter.section("UES")
            for line in lines:
                terminalreporter.line(line)

    def _hide_most(self, stats: dict[str, list[Any]]) -> int:
        """Hundreds of misses bury the digest, so only the first few are printed in full."""
        hidden = 0
        for category in ("failed", "error"):
            reports = stats.get(category, [])
            ours = [report for report in reports if report.nodeid in self._selection.cases]
            if len(ours) > MANY_FAILURES:
                surplus = set(ours[FAILURES_SHOWN_OF_MANY:])
                stats[category] = [report for report in reports if report not in surplus]
                hidden += len(surplus)
        return hidden
