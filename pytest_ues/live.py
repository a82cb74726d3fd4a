"""Opens and closes a live run, and shares it with the workers."""

from collections.abc import Generator
from typing import Any

import pytest

from pytest_ues.outputs import is_listing
from pytest_ues.transfer import IS_REMOTE, is_remote
from pytest_ues.transfer_trials import TrialReceiver, TrialSender
from ues.errors import UesError, counted
from ues.evals.comparing.against import ReferenceArm, commit_against
from ues.evals.live.run import LiveRun
from ues.evals.options import LiveOptions, RunOptions

PLUGIN_NAME = "ues-live"
_SHARED = "ues_live"
_SELECTING = ("ues_suite", "ues_case", "file_or_dir", "keyword", "markexpr", "deselect", "lf")


class LiveSession:
    def __init__(self, config: pytest.Config, options: RunOptions, live: LiveOptions) -> None:
        self._workerinput = getattr(config, "workerinput", None)
        self._asked = self._workerinput[_SHARED][0] if self._workerinput else _asked_for(config)
        if live.against and not self._workerinput:
            # Workers and a resumed run get this very commit, wherever the ref has moved.
            self._asked += [live.against, commit_against(live.against, options.project.root)]
        self.run = LiveRun(options, live, self._asked)
        self.reference = None
        if live.against:
            self.reference = ReferenceArm(self.run, live.against, self._asked[-1])
            config.add_cleanup(self.reference.close)
        self._earlier = 0
        self._ended: set[str] = set()
        self._scripted_tests: set[str] = set()
        self._is_open = False
        self._closing_notes: list[str] = []
        if self._workerinput and self._workerinput.get(IS_REMOTE):
            config.pluginmanager.register(TrialSender(self.run.store))

    @pytest.hookimpl(tryfirst=True)  # before xdist starts its workers
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        option, run = session.config.option, self.run
        try:
            if self._workerinput:
                run.journal.join(self._workerinput[_SHARED][1])
            elif not is_listing(option):
                # With --tx the client may be on other machines only, and each trial checks there.
                if set(getattr(option, "tx", ())) <= {"popen"}:
                    run.require_isolation()
                self._earlier = run.journal.open(fresh=bool(option.ues_fresh))
                self._is_open = True
                run.budget.resume()
        except UesError as error:
            raise pytest.UsageError(str(error)) from error

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: list[Any]) -> None:
        if self.run.budget.is_capped and any(spec.via or not spec.popen for spec in specs):
            raise pytest.UsageError("a cap holds only across the workers of one machine")
        if any(map(is_remote, specs)):
            config.pluginmanager.register(TrialReceiver(self.run.store))
        # Trials are long and uneven, so a worker should not be handed a batch of them.
        config.option.maxschedchunk = config.option.maxschedchunk or 1

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_SHARED] = [self._asked, self.run.journal.run_id]

    def pytest_report_header(self) -> list[str]:
        runs = f"{counted(self.run.live.runs, 'run')} of each case"
        if self.run.live.is_auto:
            runs = "trials are drawn from those collected only until the verdict is settled"
        lines = [f"ues: agent {self.run.label}, {runs}"]
        if self._earlier:
            lines.append(
                f"ues: resuming a stopped run that finished {counted(self._earlier, 'trial')}; "
                "--ues-fresh starts anew"
            )
        return lines

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (report.when == "call" or not report.passed) and not self.run.budget.is_interrupted():
            self._ended.add(report.nodeid)
        if ("ues_source", "synthetic") in report.user_properties:
            self._scripted_tests.add(report.nodeid)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # xdist also raises a kind of interrupt for -x, after which running trials have ended.
        if self._is_open and excinfo.type is KeyboardInterrupt:
            self.run.budget.interrupt()

    @pytest.hookimpl(trylast=True)  # after xdist has ended its workers
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._is_open:
            return
        halted = self.run.budget.halted()
        finished = len(self._ended) >= session.testscollected > 0 and not halted
        self._closing_notes += [f"stopped: {halted}"] if halted else []
        if (receipts := self.run.journal.receipts.folder).exists():
            self._closing_notes.append(f"receipts: {receipts}")
        self._is_open = False
        if kept := self.run.journal.close(finished=finished):
            self._closing_notes.append(
                f"kept {counted(kept, 'finished trial')}: the same command resumes"
                f"{', with another cap or none' if halted else ''}; --ues-fresh starts anew"
            )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter
    ) -> Generator[None, None, None]:
        yield
        if self._scripted_tests:
            tests = counted(len(self._scripted_tests), "test")
            terminalreporter.line(f"SYNTHETIC: a scripted model or a stand-in answered in {tests}")
        for line in self._closing_notes:
            terminalreporter.line(line)

    def pytest_unconfigure(self) -> None:
        if self._is_open:
            self.run.journal.close(finished=False)


def _asked_for(config: pytest.Config) -> list[Any]:
    """A narrower run, such as the rerun of one case, must not use up a stopped run's trials."""
    return [
        str(config.invocation_params.dir),
        *(config.getoption(name, None) for name in _SELECTING),
    ]
