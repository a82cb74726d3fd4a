"""Carries saved trials from a remote worker to the controller's evidence store."""

from collections.abc import Generator
from contextlib import suppress

import pytest

from ues.context.store import TRIAL_KIND, EvidenceStore
from ues.errors import UesError
from ues.evals.live.saved_trial import EVIDENCE_KEY


class TrialSender:
    """A trial goes with its report, so a worker that dies later loses none."""

    def __init__(self, store: EvidenceStore) -> None:
        self._store = store

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        outcome = getattr(item, "outcome", None)
        if report.when == "call" and outcome and EVIDENCE_KEY in outcome.evidence:
            # A resumed trial's record may since have been removed. `ues show` then says so.
            with suppress(UesError):
                content = self._store.read(outcome.evidence[EVIDENCE_KEY])
                report.ues_saved_trial = content.decode()  # type: ignore[attr-defined]
        return report


class TrialReceiver:
    def __init__(self, store: EvidenceStore) -> None:
        self._store = store
        self._lost: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off the report, which pytest keeps until the run ends.
        if content := vars(report).pop("ues_saved_trial", None):
            try:
                self._store.put(content, kind=TRIAL_KIND, summary=report.nodeid)
            except (UesError, OSError) as error:
                self._lost.append(f"the record of {report.nodeid} stays on its worker: {error}")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for line in self._lost:
            terminalreporter.line(line)
