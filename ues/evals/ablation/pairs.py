"""The runs of each task in the candidate, beside those of the same task in the reference."""

from collections.abc import Sequence
from dataclasses import dataclass

from ues.evals.outcome import Status
from ues.evals.results import CaseResult
from ues.evals.stored_summary import StoredSummary


@dataclass(frozen=True, slots=True)
class Pair:
    task: str
    reference: Sequence[CaseResult]
    """Empty for a task that the candidate added."""
    candidate: Sequence[CaseResult]
    is_live: bool

    @property
    def suite(self) -> str:
        return self.candidate[0]["suite"]

    @property
    def newly_broken(self) -> bool:
        if self.is_live:
            return _mostly_passed(self.reference) and not _mostly_passed(self.candidate)
        # A case that the reference lacks, or could not judge, is not known to have failed before.
        return not _mostly_passed(self.candidate) and not count(self.reference, "failed")

    @property
    def newly_fixed(self) -> bool:
        failed_before = count(self.reference, "failed") and not _mostly_passed(self.reference)
        return bool(failed_before) and _mostly_passed(self.candidate)


def pair_up(reference: StoredSummary, candidate: StoredSummary) -> list[Pair]:
    pairs = []
    for task, runs in candidate.tasks.items():
        before = reference.tasks.get(task, [])
        is_live = any(run["source"] != "deterministic" for run in (*before, *runs))
        pairs.append(Pair(task, before, runs, is_live))
    return pairs


def count(runs: Sequence[CaseResult], status: Status) -> int:
    return [run["status"] for run in runs].count(status)


def judged(runs: Sequence[CaseResult]) -> list[CaseResult]:
    return [run for run in runs if run["status"] != "error"]


def _mostly_passed(runs: Sequence[CaseResult]) -> bool:
    return 2 * count(runs, "passed") > len(runs)
