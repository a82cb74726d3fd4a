"""The mean change per task, its verdict, and its one-sided 95% bounds under the fixed design."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

Verdict = Literal["PASS", "REGRESSED", "INCONCLUSIVE"]
Answer = Literal["better", "no worse", "worse", "undecided"]

# The normal 95% point is 1.645, which sits right on 5% false passes; counts are discrete.
_Z = 1.68


class Tally(NamedTuple):
    """One task, on both sides. Each side has at least one run."""

    reference_passed: float
    reference_runs: int
    candidate_passed: float
    candidate_runs: int
    partial_credit: float = 0
    """The sum of score * (1 - score) over all runs: scores vary that much less than passes."""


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
        for (before, before_runs, after, after_runs, partial), count in tallies.items():
            share, runs = count / tasks, before_runs + after_runs
            reference += share * before / before_runs
            candidate += share * after / after_runs
            pooled, weight = (before + after) / runs, share / tasks
            spread = max(0, pooled * (1 - pooled) * runs - partial) / (runs - 1)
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
    def difference(self) -> float:
        return self.candidate - self.reference

    @property
    def verdict(self) -> Verdict:
        if self.upper < 0:
            return "REGRESSED"
        return "PASS" if self.lower > self.bar else "INCONCLUSIVE"

    @property
    def answer(self) -> Answer:
        if self.verdict == "PASS":
            return "better" if self.lower > 0 else "no worse"
        return "worse" if self.verdict == "REGRESSED" else "undecided"

    @property
    def bar(self) -> float:
        """A reference under twice the margin has too little to lose, so it must be beaten."""
        return 0 if self.reference < 2 * self.margin - 1e-9 else -self.margin
