"""Each gate as passed, failed or missing, with its evidence and what to do next."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from ues.errors import counted, first_few, location
from ues.evals.ablation.check import KEYS, Check, Rules
from ues.evals.ablation.gate import ablate
from ues.evals.ablation.pairs import changed_tasks, dropped_tasks
from ues.evals.release.baseline import Baseline
from ues.evals.release.evidence import COLLECT, Evidence, MissingEvidenceError, missing_on_bad_input
from ues.evals.release.settings import ACCEPTED, Comparison, Gate
from ues.evals.summary import Summary

BASELINE_GATE = "The accepted baseline moves only by --promote"
_REPAIR = "fix what is named above and commit; then"


class Finding(NamedTuple):
    status: Literal["passed", "failed", "missing"]
    evidence: str
    next_step: str | None = None


@dataclass(frozen=True)
class Judge:
    evidence: Evidence
    accept_changed_cases: bool

    @property
    def baseline(self) -> Baseline:
        return Baseline(self.evidence.root / self.evidence.settings.baseline)

    def decide_all(self) -> list[tuple[str, Finding]]:
        settings = self.evidence.settings
        findings = [(gate.name, self._decide(gate)) for gate in settings.gates]
        return [*findings, (BASELINE_GATE, self.unmoved())] if settings.promoted else findings

    def _decide(self, gate: Gate) -> Finding:
        try:
            if gate.ablation:
                return self._compare(gate.ablation)
            return self._cases(gate.cases) if gate.cases else self._commands(gate)
        except MissingEvidenceError as error:
            return Finding("missing", str(error), error.next_step)

    def _commands(self, gate: Gate) -> Finding:
        record = self.evidence.record(gate)
        account = f"{record.account} ({location(self.evidence.record_file(gate))})"
        if record.status == "passed":
            return Finding("passed", account)
        return Finding("failed", account, f"read the output in that file; then {COLLECT}")

    def _cases(self, wanted: dict[str, list[str]]) -> Finding:
        accounts = []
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
                return Finding("failed", why, f"{_REPAIR} {command}")
            scripted = any(run.source == "synthetic" for run in runs.values())
            accounts.append(f"{counted(len(runs), 'case')} in {where}{' (synthetic)' * scripted}")
        return Finding("passed", "; ".join(accounts))

    def _compare(self, comparison: Comparison) -> Finding:
        candidate = self._side(comparison.candidate, comparison)
        command = self.evidence.summary_command(comparison.candidate)
        if comparison.reference == ACCEPTED:
            reference = self._accepted(comparison)
        else:
            reference = self._side(comparison.reference, comparison)
            if comparison.real_model and reference.outcomes == candidate.outcomes:
                raise MissingEvidenceError("the reference is a copy of the candidate", command)
        limits = comparison.limits.model_dump(by_alias=False, exclude_none=True)
        may_change = self.accept_changed_cases and comparison.reference == ACCEPTED
        ablation = ablate(reference, candidate, Rules(**limits, allow_changed_cases=may_change))
        keys = [key for aspect in comparison.checks for key in KEYS[aspect]]
        checks = [c for c in ablation.checks if c.key in keys and c.verdict != "not required"]
        blocking = [check for check in checks if check.blocks]
        sides = f"{location(candidate.file)} against {location(reference.file)}"
        if candidate.provenance and candidate.provenance.source == "synthetic":
            sides += " (synthetic)"
        changes = _changes(reference, candidate) if comparison.reference == ACCEPTED else []
        if ablation.blockers:
            meant = "if cases were changed on purpose, add --accept-changed-cases"
            next_step = meant if changes and not may_change else command
            return Finding("failed", f"{sides}: {'; '.join(ablation.blockers)}", next_step)
        if not checks:
            return Finding("missing", "no target is set", "give the gate a limit in the settings")
        account = f"{sides}: {'; '.join(map(_told, blocking or checks))}"
        account += "".join(f"; --accept-changed-cases let through {each}" for each in changes)
        if any(check.verdict in ("FAIL", "REGRESSED") for check in blocking):
            return Finding("failed", account, f"{_REPAIR} {command}")
        return Finding("missing", account, command) if blocking else Finding("passed", account)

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
        cure = "restore it from git, or commit a summary and name it as first_reference"
        with missing_on_bad_input(cure):
            return Summary.load(file)

    def unmoved(self) -> Finding:
        baseline = self.baseline
        if tampering := baseline.tampering():
            return Finding("failed", tampering, "restore it and its seal from git")
        if not baseline.was_promoted:
            why = f"nothing has been promoted to {location(baseline.file)} yet"
            return Finding("missing", why, "ues release-gate --promote, once the others pass")
        promoted_at = baseline.seal().commit
        # A promotion of this very commit cannot be committed yet.
        if promoted_at != self.evidence.commit:
            for file in (baseline.file, baseline.seal_file):
                if not self.evidence.is_committed(file):
                    why = f"{location(file)}, from {promoted_at:.10}, is not committed"
                    return Finding(
                        "failed", why, "commit the baseline and its seal, or delete both"
                    )
        return Finding("passed", f"{location(baseline.file)}, from {promoted_at:.10}")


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
    ]


def _told(check: Check) -> str:
    verdict = "" if check.verdict in ("PASS", "FAIL") else f" {check.verdict}"
    return f"{check.metric}{verdict} ({check.limit}): {check.why}"
