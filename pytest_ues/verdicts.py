"""Records the trigger verdicts of the selected cases, before any of them is replayed."""

from collections.abc import Iterable

import pytest

from pytest_ues.outputs import is_listing
from pytest_ues.recorder import Recorder
from ues.errors import UesError, counted
from ues.evals.live.run import LiveRun
from ues.evals.suites import Selection
from ues.evals.verdicts.options import Limits, Progress
from ues.evals.verdicts.updating import record_verdicts

_PROGRESS_STEP = 25


class VerdictRecording(Progress):
    """Runs on the xdist controller only. Its workers then read the file."""

    def __init__(
        self, config: pytest.Config, selection: Selection, recorder: Recorder, live: LiveRun
    ) -> None:
        self._config = config
        self._selection = selection
        self._recorder = recorder
        self._live = live
        self._has_run = False

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if session.items and not is_listing(self._config.option):
            self._record(item.nodeid for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._record(ids)

    def announce(self, text: str, trials: int) -> None:
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.write_line(f"ues: {text}")

    def advance(self, done: int, total: int) -> None:
        if done % _PROGRESS_STEP == 0:
            self.announce(f"{done:,} of {total:,} prompts", 0)

    def _record(self, ids: Iterable[str]) -> None:
        if self._has_run:
            return
        self._has_run = True
        planned, live = self._selection.cases, self._live.live
        cases = [planned[each].case for each in ids if each in planned]
        try:
            report = record_verdicts(
                cases,
                Limits(max_tokens=live.max_tokens, max_cost=live.max_cost),
                self,
                fresh=bool(self._config.option.ues_fresh),
                is_whole=self._selection.is_whole and len(cases) == len(planned),
            )
        except UesError as error:
            pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)
        if report.unconfirmed and self._config.pluginmanager.has_plugin("dsession"):
            # The workers know only the file, whose earlier verdicts would pass.
            cause = f"not verified: {counted(report.unconfirmed, 'prompt')} did not run again"
            pytest.exit("\n".join([cause, *report.notes]), pytest.ExitCode.TESTS_FAILED)
        self._live.budget.charge(report.spent.tokens or 0, report.spent.cost or 0)
        self._recorder.closing_notes += report.notes
