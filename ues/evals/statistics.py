"""Whether a noisy pass rate held: the mean change per task, with one-sided 95% bounds."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

Verdict = Literal["PASS", "REGRESSED", "INCONCLUSIVE"]

DEFAULT_MARGIN = 0.10
MOST_RUNS_ADVISED = 1_000_000
# The normal 95% point is 1.645, which sits right on 5% false passes; counts are discrete.
_Z = 1.68


class Tally(NamedTuple):
    """One task, on both sides. Each side has at least one run."""

    reference_passed: float
    reference_runs: int
    candidate_passed: float
    candidate_runs: int


Tallies = Mapping[Tally, int]
"""How many tasks have each tally; thousands of tasks share a few."""


@dataclass(frozen=True)
class Change:
    reference: float
    candidate: float
    lower: float
    upper: float
    margin: float

    @classmethod
    def of(cls, tallies: Tallies, margin: float) -> "Change":
        """The variance is Cochran-Mantel-Haenszel's, each task being a stratum of equal weight."""
        tasks = sum(tallies.values())
        reference = candidate = variance = imbalance = reference_step = candidate_step = 0.0
        for (before, before_runs, after, after_runs), count in tallies.items():
            share, runs = count / tasks, before_runs + after_runs
            reference += share * before / before_runs
            candidate += share * after / after_runs
            pooled, weight = (before + after) / runs, share / tasks
            spread = pooled * (1 - pooled) * runs / (runs - 1)
            variance += weight * spread * (1 / before_runs + 1 / after_runs)
            imbalance += weight * (2 * pooled - 1) * (1 / after_runs - 1 / before_runs)
            reference_step += weight / before_runs
            candidate_step += weight / after_runs
        # A few runs may all agree by luck and show no variance, so 4/(runs on a side)² is added.
        variance += 4 * max(reference_step, candidate_step) ** 2
        # Pooling hides the noise of a worse side that has fewer runs. This is the first-order term
        # of the variance when the sides differ by the margin, and it is 0 for equal runs.
        variance += max(0, margin * imbalance)
        change, half_width = candidate - reference, _Z * math.sqrt(variance)
        return cls(
            reference, candidate, max(-1, change - half_width), min(1, change + half_width), margin
        )

    @property
    def verdict(self) -> Verdict:
        if self.upper < 0:
            return "REGRESSED"
        return "PASS" if self.lower > self.bar else "INCONCLUSIVE"

    @property
    def bar(self) -> float:
        """A reference under twice the margin has too little to lose, so it must be beaten."""
        return 0 if self.reference < 2 * self.margin - 1e-9 else -self.margin


def runs_to_settle(tallies: Tallies, margin: float) -> int | None:
    """About how many more runs of each task, on each side, would give a verdict at these rates."""

    def settles(extra: int) -> bool:
        grown: Counter[Tally] = Counter()
        for (before, before_runs, after, after_runs), count in tallies.items():
            tally = Tally(
                before * (1 + extra / before_runs),
                before_runs + extra,
                after * (1 + extra / after_runs),
                after_runs + extra,
            )
            grown[tally] += count
        return Change.of(grown, margin).verdict != "INCONCLUSIVE"

    extra = bisect_left(range(MOST_RUNS_ADVISED), True, key=settles)
    return extra if extra < MOST_RUNS_ADVISED else None
