"""Decides each gate as passed, failed or missing, with its evidence and what to do next."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from pydantic import Field

from ues.errors import UesError, counted, first_few, location
from ues.evals.ablation.check import KEYS, Check, Rules
from ues.evals.ablation.gate import Ablation, ablate
from ues.evals.ablation.pairs import changed_plugins, changed_tasks, dropped_tasks
from ues.evals.release.baseline import Baseline
from ues.evals.release.evidence import (
    COLLECT,
    EvidenceFolder,
    MissingEvidenceError,
    missing_on_bad_input,
)
from ues.evals.release.settings import ACCEPTED, AGAINST, Comparison, Gate
from ues.evals.summary import Summary
from ues.records import Record
from ues.settings import Project

_Status = Literal["passed", "failed", "missing"]

BASELINE_GATE = "The accepted baseline moves only by --promote"
_REPAIR = "fix what is named above and commit; then"


class GateResult(Record):
    number: int = 0
    name: str = ""
    status: _Status
    evidence: str
    next_step: str | None = Field(alias="next")


class ReleaseResult(Record):
    """What `ues release-gate` prints."""

    schema_version: Literal[1] = 1
    kind: Literal["ues-release-gate"] = "ues-release-gate"
    passed: bool
    commit: str
    uncommitted_changes: bool
    blockers: list[str]
    """What blocks the release, whatever its gates say."""
    promoted: bool
    gates: list[GateResult]


def decide(project: Project, *, promote: bool, accept_changed_cases: bool) -> ReleaseResult:
    """Decide every gate. With `promote`, also move the accepted baseline if the others pass."""
    evidence = EvidenceFolder.of(project)
    checker, candidate = _GateChecker(evidence, accept_changed_cases), evidence.settings.promoted
    if promote and candidate is None:
        raise UesError('there is nothing to promote: no gate has reference = "accepted"')
    results = [(gate.name, checker.decide(gate)) for gate in evidence.settings.gates]
    blockers = list(evidence.blockers())
    passed = not blockers and all(result.status == "passed" for _, result in results)
    promoted = False
    if candidate:
        # An edited baseline made the comparison with it worthless, so it stops a promotion.
        if promote and passed and checker.check_baseline().status != "failed":
            checker.baseline.promote(evidence.summary_file(candidate), evidence.commit)
            promoted = True
        results.append((BASELINE_GATE, baseline := checker.check_baseline()))
        passed &= baseline.status == "passed"
    return ReleaseResult(
        passed=passed,
        commit=evidence.commit,
        uncommitted_changes=evidence.is_dirty,
        blockers=blockers,
        promoted=promoted,
        gates=[
            result.model_copy(update={"number": number, "name": name})
            for number, (name, result) in enumerate(results, 1)
        ],
    )


def _result(status: _Status, evidence: str, next_step: str | None = None) -> GateResult:
    return GateResult(status=status, evidence=evidence, next=next_step)


@dataclass(frozen=True)
class _GateChecker:
    evidence: EvidenceFolder
    accept_changed_cases: bool

    @property
    def baseline(self) -> Baseline:
        return Baseline(self.evidence.root / self.evidence.settings.baseline)

    def decide(self, gate: Gate) -> GateResult:
        try:
            if gate.ablation:
                return self._compare(gate.ablation)
            return self._cases(gate.cases) if gate.cases else self._commands(gate)
        except MissingEvidenceError as error:
            return _result("missing", str(error), error.next_step)

    def _commands(self, gate: Gate) -> GateResult:
        record = self.evidence.record(gate)
        detail = f"{record.account} ({location(self.evidence.record_file(gate))})"
        if record.status == "passed":
            return _result("passed", detail)
        return _result("failed", detail, f"read the output in that file; then {COLLECT}")

    def _cases(self, wanted: dict[str, list[str]]) -> GateResult:
        details = []
        for name, patterns in wanted.items():
            summary, command = self.evidence.summary(name), self.evidence.summary_command(name)
            where, runs = location(summary.file), {}
            for pattern in patterns:
                tasks = [task for task in summary.tasks if fnmatchcase(task, pattern)]
                if not tasks:
                    raise MissingEvidenceError(f"{where} has no case {pattern}", command)
                runs.update({run.id: run for task in tasks for run in summary.tasks[task]})
            if missed := [key for key, run in runs.items() if run.status != "passed"]:
                why = f"did not pass in {where}: {first_few(missed)}"
                return _result("failed", why, f"{_REPAIR} {command}")
            if any(run.source == "synthetic" for run in runs.values()):
                where += " (synthetic)"
            details.append(f"{counted(len(runs), 'case')} in {where}")
        return _result("passed", "; ".join(details))

    def _compare(self, comparison: Comparison) -> GateResult:
        candidate = self._side(comparison.candidate, comparison)
        command = self.evidence.summary_command(comparison.candidate)
        if comparison.reference == ACCEPTED:
            reference = self._accepted(comparison)
        elif comparison.reference == AGAINST:
            with missing_on_bad_input(command):
                reference = candidate.of_arm("reference")
        else:
            reference = self._side(comparison.reference, comparison)
            if comparison.real_model and reference.outcomes == candidate.outcomes:
                raise MissingEvidenceError("the reference is a copy of the candidate", command)
        limits = comparison.limits.model_dump(by_alias=False, exclude_none=True)
        is_accepted = comparison.reference == ACCEPTED
        may_change = self.accept_changed_cases and is_accepted
        rules = Rules(
            **limits,
            allow_changed_cases=may_change,
            allow_other_plugins=may_change,
            allow_same_trials=is_accepted,
        )
        ablation = ablate(reference, candidate, rules)
        keys = [key for aspect in comparison.checks for key in KEYS[aspect]]
        checks = [c for c in ablation.checks if c.key in keys and c.verdict != "not required"]
        blocking = [check for check in checks if check.blocks]
        sides = f"{location(candidate.file)} against {location(reference.file)}"
        if candidate.provenance and candidate.provenance.source == "synthetic":
            sides += " (synthetic)"
        changes = _changes(reference, candidate) if is_accepted else []
        if ablation.blockers:
            advice = "if cases were changed on purpose, add --accept-changed-cases"
            next_step = advice if changes and not may_change else command
            return _result("failed", f"{sides}: {'; '.join(ablation.blockers)}", next_step)
        if not checks:
            return _result("missing", "no target is set", "give the gate a limit in the settings")
        detail = f"{sides}: {'; '.join(map(_describe, blocking or checks))}"
        detail += "".join(f"; --accept-changed-cases let through {each}" for each in changes)
        if any(check.verdict in ("FAIL", "REGRESSED") for check in blocking):
            return _result("failed", detail, f"{_REPAIR} {command}")
        if not blocking:
            return _result("passed", detail)
        is_open = any(check.verdict == "INCONCLUSIVE" for check in blocking)
        next_step = self._more_runs(comparison, ablation) if is_open else command
        return _result("missing", detail, next_step)

    def _more_runs(self, comparison: Comparison, ablation: Ablation) -> str:
        """Commands that give each side which lacks runs enough of them."""
        changes = [change for change in ablation.live if change.runs_of_a_new_run]
        command = self.evidence.summary_command(comparison.candidate)
        if not changes:
            return f"more runs would not help: {_REPAIR} {command}"
        runs = max(change.runs_of_a_new_run or 0 for change in changes)
        if comparison.reference == AGAINST:
            return self.evidence.summary_command(comparison.candidate, runs)
        steps = []
        if any(change.more_reference_runs for change in changes):
            steps.append(f"for the reference, {self._new_reference(comparison, ablation, runs)}")
        if any(change.more_candidate_runs for change in changes) or (
            comparison.reference == ACCEPTED  # a new commit needs a new run
        ):
            command = self.evidence.summary_command(comparison.candidate, runs)
            steps.append(f"for the candidate, {command}")
        return "; then ".join(steps)

    def _new_reference(self, comparison: Comparison, ablation: Ablation, runs: int) -> str:
        if comparison.reference != ACCEPTED:
            return self.evidence.summary_command(comparison.reference, runs)
        origin, file = ablation.reference.provenance, comparison.first_reference or "FILE"
        run = self.evidence.settings.summaries[comparison.candidate].with_runs(runs)
        step = f"run {run.command_line(file)} at the commit {origin and origin.commit!s:.10}"
        if self.baseline.was_promoted:
            baseline = location(self.baseline.file)
            step += f", name that as first_reference, delete {baseline} and its seal"
        return f"{step}, and commit {file} here"

    def _side(self, name: str, comparison: Comparison) -> Summary:
        summary = self.evidence.summary(name)
        source = summary.provenance and summary.provenance.source
        if comparison.real_model and source != "live":
            why = f"{location(summary.file)} is {source}, and this gate needs a real model"
            raise MissingEvidenceError(why, self.evidence.summary_command(name))
        return summary

    def _accepted(self, comparison: Comparison) -> Summary:
        file = self.baseline.file
        if not self.baseline.was_promoted and comparison.first_reference:
            file = self.evidence.root / comparison.first_reference
            if file.exists() and not self.evidence.is_committed(file):
                why = f"{location(file)} is not committed, so it may be the candidate itself"
                raise MissingEvidenceError(why, "commit it, if it is the run to compare with")
        next_step = "restore it from git, or commit a summary and name it as first_reference"
        with missing_on_bad_input(next_step):
            return Summary.load(file)

    def check_baseline(self) -> GateResult:
        baseline = self.baseline
        if tampering := baseline.tampering():
            return _result("failed", tampering, "restore it and its seal from git")
        if not baseline.was_promoted:
            why = f"nothing has been promoted to {location(baseline.file)} yet"
            return _result("missing", why, "ues release-gate --promote, once the others pass")
        promoted_at = baseline.seal().commit
        # A promotion of this very commit cannot be committed yet.
        if promoted_at != self.evidence.commit:
            for file in (baseline.file, baseline.seal_file):
                if not self.evidence.is_committed(file):
                    why = f"{location(file)}, from {promoted_at:.10}, is not committed"
                    return _result(
                        "failed", why, "commit the baseline and its seal, or delete both"
                    )
        return _result("passed", f"{location(baseline.file)}, from {promoted_at:.10}")


def _changes(reference: Summary, candidate: Summary) -> list[str]:
    """Names every case, since nothing else shows what a release no longer checks."""
    found = {
        "dropped": dropped_tasks(reference, candidate),
        "changed": changed_tasks(reference, candidate),
    }
    total = counted(len(reference.tasks), "case")
    return [
        f"{len(tasks)} {how} of {total}: {', '.join(tasks)}"
        for how, tasks in found.items()
        if tasks
    ] + changed_plugins(reference, candidate)


def _describe(check: Check) -> str:
    verdict = "" if check.verdict in ("PASS", "FAIL") else f" {check.verdict}"
    return f"{check.metric}{verdict} ({check.limit}): {check.why}"
