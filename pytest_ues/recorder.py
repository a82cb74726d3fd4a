"""Gathers outcomes from reports, so that a summary is the same under any number of workers."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_ues.items import outcome_on
from pytest_ues.outputs import Outputs, is_listing
from ues.errors import UesError
from ues.evals.case import Case
from ues.evals.outcome import Outcome
from ues.evals.suites import Selection, parts_of
from ues.evals.triggers.accepted import accept
from ues.evals.triggers.options import CaseOptions

if TYPE_CHECKING:
    from pytest_ues.arms import Arms
    from ues.evals.live.run import LiveRun
    from ues.evals.summary import Summary

_RAN_TO_THE_END = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
_MODULES = "ues_modules"


class WorkerImports:
    """Tells the controller which modules of the project an xdist worker imported."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        from ues.evals.untracked_inputs import imported_modules

        worker: Any = session.config
        worker.workeroutput[_MODULES] = imported_modules(self._root)


class Recorder:
    """Runs on the xdist controller only."""

    def __init__(
        self, selection: Selection, outputs: Outputs, live: "LiveRun | None", arms: "Arms | None"
    ) -> None:
        self._live = live
        self._arms = arms
        self._selection = selection
        self._outputs = outputs
        # Only a summary names the commit, and git is slow in a large repository.
        self._at_start: tuple[str | None, bool | None] = (None, None)
        self._untracked: list[str] = []
        if outputs.are_wanted or arms:
            from ues.evals.provenance import git_state

            self._at_start = git_state(selection.options.project.root)
        if outputs.summary and self._at_start[0]:
            from ues.evals.untracked_inputs import untracked_inputs

            self._untracked = untracked_inputs(selection)
        self._workers_modules: set[str] = set()
        self._selected: set[str] = set()
        self._results: dict[str, Outcome] = {}
        self.closing_notes: list[str] = []

    @property
    def results(self) -> list[Outcome]:
        return [self._results[case_id] for case_id in sorted(self._results)]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._select(item.nodeid for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._select(ids)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._workers_modules.update(getattr(node, "workeroutput", {}).get(_MODULES, ()))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        planned = self._selection.cases.get(report.nodeid)
        result = outcome_on(report)
        if planned is None or (report.passed and not result):
            return
        # With no result on it, the report is of a crash, a skip, or a failed set-up or teardown.
        result = result or planned.result(_unjudged(planned.case, report))
        earlier = self._results.get(planned.id)
        # A case that runs twice, as under a rerun plugin, keeps its failure.
        if earlier is None or earlier.status == "passed":
            auto = self._arms and self._arms.auto
            self._results[planned.id] = auto.record(result) if auto else result

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if is_listing(session.config.option):
            return
        options = self._selection.options
        auto = self._arms and self._arms.auto
        complete = exitstatus in _RAN_TO_THE_END and (auto.is_over if auto else True)
        complete &= (auto.planned if auto else self._selected) <= self._results.keys()
        if not complete and exitstatus == pytest.ExitCode.OK and self._results:
            # xdist ends with 0 when its last busy worker dies of an internal error.
            session.exitstatus = pytest.ExitCode.INTERNAL_ERROR
        complete &= not (self._live and self._live.budget.halted())
        filtered = len(self._selected) < len(self._selection.cases)
        try:
            if options.update:
                # Entries of deleted cases are dropped only when every case is known to have run.
                whole = complete and not filtered and not CaseOptions.of(options.project).splits
                self.closing_notes += accept(options.project, self.results, complete=whole)
            if self._outputs.are_wanted or self._arms:
                summary = self._summary(complete=complete, filtered=filtered)
                ablation = self._arms.gate(summary) if self._arms else None
                written = [*self._outputs.write(summary, options.project, ablation)]
                if self._arms:
                    self.closing_notes += self._arms.conclude(summary, ablation, session)
                self.closing_notes += written
        except UesError as error:
            self.closing_notes.append(f"error: {error}")
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def _select(self, ids: Iterable[str]) -> None:
        self._selected = self._selection.cases.keys() & ids

    def _all_untracked(self) -> list[str]:
        if not (self._outputs.summary and self._at_start[0]):
            return []
        from ues.evals.untracked_inputs import imported_modules, not_in_git

        root = self._selection.options.project.root
        modules = {*self._workers_modules, *imported_modules(root)}
        return sorted({*self._untracked, *not_in_git(root, modules)})

    def _summary(self, *, complete: bool, filtered: bool) -> "Summary":
        from ues.evals.provenance import provenance_of
        from ues.evals.summary import Summary

        cases, results = self._selection.cases, self.results
        digests = {result.task: result.digest for result in results}
        digests |= {
            each.task: each.case.digest() for each in cases.values() if each.task not in digests
        }
        provenance = provenance_of(
            results,
            self._selection.options,
            digests=digests,
            complete=complete,
            filtered=filtered,
            at_start=self._at_start,
            parts=parts_of(self._selection.suites),
            untracked=self._all_untracked(),
        )
        if self._live:
            provenance = provenance.model_copy(update=self._live.conditions.provenance(results))
        if reference := self._arms and self._arms.reference:
            provenance = provenance.model_copy(update={"against": reference.provenance(results)})
        return Summary.of(results, provenance)


def _unjudged(case: Case, report: pytest.TestReport) -> Outcome:
    from ues.evals.live.evidence import unmeasured
    from ues.evals.live.trial import Trial
    from ues.redaction import redact

    crash = getattr(report.longrepr, "reprcrash", None)
    cause = crash.message if crash else report.longreprtext
    if isinstance(report.longrepr, tuple):
        cause = report.longrepr[-1]
    message = f"not judged: {redact(str(cause))}"
    if not isinstance(case, Trial):
        return Outcome("error", message)
    # The gate picks its rule by the source, and a trial that crashed is still a trial.
    live, evidence = case.live, {"trial": case.number}
    return Outcome(
        "error",
        message,
        evidence,
        unmeasured(),
        judge=case.judged_by,
        source=live.source,
    )
