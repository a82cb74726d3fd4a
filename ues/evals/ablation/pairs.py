"""The runs of each task in the candidate, beside those of the same task in the reference."""

from collections.abc import Sequence
from typing import NamedTuple

from ues.evals.outcome import Outcome, count
from ues.evals.summary import Summary


class Pair(NamedTuple):
    task: str
    reference: Sequence[Outcome]
    """Empty for a task that the candidate added or changed."""
    candidate: Sequence[Outcome]
    is_live: bool
    passed_before: bool
    passes: bool
    """Most of its runs if it is live, and else all of them."""

    @property
    def suite(self) -> str:
        return self.candidate[0].suite

    @property
    def newly_broken(self) -> bool:
        if self.is_live:
            return self.passed_before and not self.passes
        # A case that the reference lacks, or could not judge, is not known to have failed before.
        return not self.passes and not count(self.reference, "failed")

    @property
    def newly_fixed(self) -> bool:
        return self.passes and not self.passed_before and count(self.reference, "failed") > 0


def pair_up(reference: Summary, candidate: Summary) -> list[Pair]:
    pairs = []
    for task, runs in candidate.tasks.items():
        before = [] if _was_changed(reference, runs) else reference.tasks.get(task, [])
        is_live = {run.source for run in before + runs} != {"deterministic"}
        pairs.append(
            Pair(task, before, runs, is_live, _passes(before, is_live), _passes(runs, is_live))
        )
    return pairs


def dropped_tasks(reference: Summary, candidate: Summary) -> list[str]:
    return [task for task in reference.tasks if task not in candidate.tasks]


def changed_tasks(reference: Summary, candidate: Summary) -> list[str]:
    return [task for task, runs in candidate.tasks.items() if _was_changed(reference, runs)]


def _was_changed(reference: Summary, runs: list[Outcome]) -> bool:
    """Whether the task of these runs is defined otherwise in the reference."""
    before = reference.tasks.get(runs[0].task)
    return before is not None and len({run.digest for run in before + runs}) > 1


def _passes(runs: Sequence[Outcome], is_live: bool) -> bool:
    passed = count(runs, "passed")
    return 2 * passed > len(runs) if is_live else 0 < passed == len(runs)
