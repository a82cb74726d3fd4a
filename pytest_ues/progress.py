"""A line for each trial as it ends, and a reminder of those that are taking long."""

import os
import threading
import time
from collections.abc import Generator
from typing import Any

import pytest

from pytest_ues.items import outcome_on
from ues.evals.live.figures import trial_line
from ues.evals.suites import Selection

HEARTBEAT_SECONDS = 30


class Progress:
    """Runs on the xdist controller only."""

    def __init__(self, selection: Selection, config: pytest.Config) -> None:
        self._trials = {key for key, each in selection.cases.items() if each.task != key}
        self._config = config
        self._running: dict[str, float] = {}
        self._ended = 0
        self._session: pytest.Session | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if reporter is None or self._config.get_verbosity() < 0:
            return (yield)
        reporter.showfspath = False
        over = threading.Event()
        # pytest captures the standard streams while a trial runs, and leaves a copy alone.
        with os.fdopen(os.dup(2), "w", errors="replace") as terminal:
            thread = threading.Thread(
                target=self._report_slow_trials, args=(terminal, over), daemon=True
            )
            thread.start()
            self._session = session
            try:
                return (yield)
            finally:
                self._session = None
                over.set()
                thread.join()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if nodeid in self._trials:
            self._running[nodeid] = time.monotonic()

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        status = yield
        is_ours = self._session and report.nodeid in self._trials
        # Its line stands in for the letter. The word stays, so that pytest still counts it.
        return (status[0], "", status[2]) if is_ours else status

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.passed and report.when != "call":
            return
        self._ended += 1
        if self._running.pop(report.nodeid, None) is not None and self._session:
            result = outcome_on(report)
            line = trial_line(result) if result else f"error  {report.nodeid}"
            reporter: Any = self._config.pluginmanager.get_plugin("terminalreporter")
            if self._config.get_terminal_writer().width_of_current_line:
                reporter.line("")
            reporter.line(f"[{self._ended}/{self._session.testscollected}] {line}")

    def _report_slow_trials(self, terminal: Any, over: threading.Event) -> None:
        while not over.wait(HEARTBEAT_SECONDS):
            for nodeid, started in self._running.copy().items():
                if (seconds := time.monotonic() - started) >= HEARTBEAT_SECONDS:
                    print(f"still running, {seconds:.0f} s: {nodeid}", file=terminal, flush=True)
