"""A run with two arms: what it says of their difference, and with `--ues-against` how it exits."""

from typing import TYPE_CHECKING

import pytest

from ues.errors import UesError
from ues.evals.ablation.check import Rules
from ues.evals.ablation.gate import Ablation, ablate_own_arms
from ues.evals.comparing.against import ReferenceArm
from ues.evals.comparing.comparison import compare
from ues.evals.comparing.wording import run_lines
from ues.evals.live.run import LiveRun
from ues.evals.outcome import judged
from ues.evals.suites import Selection
from ues.evals.summary import Summary

if TYPE_CHECKING:
    from pytest_ues.auto_runs import AutoRuns


def register_arms(
    config: pytest.Config, selection: Selection, live: LiveRun, reference: ReferenceArm | None
) -> "Arms | None":
    """None on a worker, and for a run with one arm."""
    choice, plugins = live.live, config.pluginmanager
    modes = {planned.case.mode for planned in selection.cases.values()}
    if reference and "reference" not in modes:
        raise UesError("--ues-against found no task or trigger case that the reference can run")
    if choice.is_auto and len(modes) < 2:
        raise UesError(
            "--ues-runs auto has nothing to compare, since no task has skills to leave out: "
            "add --ues-against REF, or give a number of runs"
        )
    is_worker, auto = hasattr(config, "workerinput"), None
    if choice.is_auto:
        from pytest_ues.auto_runs import AutoRuns, AutoRunsOnWorker

        auto = AutoRuns(selection, live)
        plugins.register(AutoRunsOnWorker() if is_worker else auto)
    if is_worker or len(modes) < 2:
        return None
    if reference:
        selection.notes.append(reference.note())
    plugins.register(arms := Arms(live, reference, auto))
    return arms


class Arms:
    def __init__(
        self, live: LiveRun, reference: ReferenceArm | None, auto: "AutoRuns | None"
    ) -> None:
        self.reference, self.auto = reference, auto
        self._tolerance = live.live.tolerance
        self._failed: set[str] = set()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failed.add(report.nodeid)

    def gate(self, summary: Summary) -> Ablation | None:
        # Whoever filters a run asks about those cases alone.
        has_both = summary.against and summary.tasks
        return ablate_own_arms(summary, Rules(allow_filtered=True)) if has_both else None

    def conclude(
        self, summary: Summary, ablation: Ablation | None, session: pytest.Session
    ) -> list[str]:
        """Set the exit code, and give the lines that explain it."""
        lines = (
            [f"stopped adding trials: {self.auto.ending}"] if self.auto and self.auto.ending else []
        )
        if summary.tasks and len(summary.modes) > 1:
            lines += run_lines(compare(summary, tolerance=self._tolerance), ablation)
        if ablation is None:
            if self.reference and not summary.tasks and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
                lines.append("exit 1: no trial of the working tree was selected")
            return lines
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            compared = (pair for pair in ablation.pairs or () if judged(pair.reference))
            others = self._failed - {run.id for pair in compared for run in pair.runs}
            others -= {run.id for run in summary.outcomes if run.mode != "ues"}
            holds = ablation.passes and not others
            session.exitstatus = pytest.ExitCode.OK if holds else pytest.ExitCode.TESTS_FAILED
            if ablation.passes and self._failed:
                lines.append(
                    "exit 0: the verdict allows for the trials that did not pass"
                    if holds
                    else f"exit 1: {min(others)} did not pass, and has no reference to compare with"
                )
        return lines
