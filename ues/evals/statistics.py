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
_Z = 1.645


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

    @classmethod
    def of(cls, tallies: Tallies) -> "Change":
        """The variance is Cochran-Mantel-Haenszel's, with each task as a stratum of equal weight.

        It is zero when every run agrees, which a few runs do by luck, so 4/runs² is added.
        """
        tasks = sum(tallies.values())
        reference = candidate = variance = reference_noise = candidate_noise = 0.0
        for (before, before_runs, after, after_runs), count in tallies.items():
            weight, runs = count / tasks, before_runs + after_runs
            pooled = (before + after) / runs
            spread = pooled * (1 - pooled) * runs / (runs - 1)
            reference += weight * before / before_runs
            candidate += weight * after / after_runs
            variance += weight * spread * (1 / before_runs + 1 / after_runs) / tasks
            reference_noise += weight / before_runs / tasks
            candidate_noise += weight / after_runs / tasks
        # With equal runs a side's noise is 1/(its runs). The side with fewer is the one to fear.
        reach = _Z * math.sqrt(variance + 4 * max(reference_noise, candidate_noise) ** 2)
        change = candidate - reference
        return cls(reference, candidate, max(-1, change - reach), min(1, change + reach))

    def verdict(self, margin: float) -> Verdict:
        if self.upper < 0:
            return "REGRESSED"
        return "PASS" if self.lower > self.bar(margin) else "INCONCLUSIVE"

    def bar(self, margin: float) -> float:
        """A reference under twice the margin has too little to lose, so it must be beaten."""
        return 0 if self.reference < 2 * margin else -margin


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
        return Change.of(grown).verdict(margin) != "INCONCLUSIVE"

    extra = bisect_left(range(MOST_RUNS_ADVISED), True, key=settles)
    return extra if extra < MOST_RUNS_ADVISED else None
