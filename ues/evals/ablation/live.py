"""Whether the pass rate of live cases held, in all and in each suite."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ues.errors import counted, first_few
from ues.evals.ablation.check import EPSILON, Check, Rules
from ues.evals.ablation.correctness import KEY
from ues.evals.ablation.pairs import Pair
from ues.evals.outcome import count, judged
from ues.evals.statistics import DEFAULT_MARGIN, Change, Tally, Verdict, runs_to_settle


@dataclass(frozen=True)
class LiveChange:
    suite: str | None
    """None for all suites together."""
    tasks: int
    change: Change
    verdict: Verdict
    more_runs: int | None

    def check(self) -> Check:
        change = self.change
        why = (
            f"{change.candidate - change.reference:+.3f} a task, between {change.lower:+.3f} "
            f"and {change.upper:+.3f}, over {counted(self.tasks, 'task')}"
        )
        if self.verdict == "INCONCLUSIVE":
            why += f"; {self._advice()}"
        metric = f"live pass rate, {self.suite}" if self.suite else "live pass rate"
        limit = "no regression" if self.suite else f"lower bound > {change.bar:g}"
        return Check(KEY, metric, change.reference, change.candidate, limit, self.verdict, why)

    def to_json(self) -> dict[str, Any]:
        return {
            "suite": self.suite,
            "verdict": self.verdict,
            "tasks": self.tasks,
            "reference": self.change.reference,
            "candidate": self.change.candidate,
            "change": self.change.candidate - self.change.reference,
            "lowerBound": self.change.lower,
            "upperBound": self.change.upper,
            "margin": self.change.margin,
            "moreRunsPerTask": self.more_runs,
        }

    def _advice(self) -> str:
        if self.more_runs:
            return f"about {counted(self.more_runs, 'more run')} of each task would settle it"
        if self.change.bar == 0 and self.change.margin:
            return "the reference passes too little to lose, so only a gain would settle it"
        return "at these rates, more runs would not settle it"


def live_changes(pairs: Sequence[Pair], rules: Rules) -> list[LiveChange]:
    """The total first, then each suite if there are several; empty if no task can be paired."""
    margin = DEFAULT_MARGIN if rules.pass_rate_tolerance is None else rules.pass_rate_tolerance
    paired = [pair for pair in pairs if judged(pair.reference)]
    suites = sorted({pair.suite for pair in paired})
    groups = [None, *suites] if len(suites) > 1 else [None] * len(suites)
    return [
        _change(suite, [pair for pair in paired if suite in (None, pair.suite)], margin)
        for suite in groups
    ]


def check_live(
    pairs: Sequence[Pair], changes: Sequence[LiveChange], rules: Rules
) -> Iterator[Check]:
    yield from (change.check() for change in changes)
    if not changes:
        why = "the reference judged none of the live tasks"
        yield Check(KEY, "live pass rate", None, None, "paired tasks", "MISSING", why)
    # They are in no pair, so without this a failing task could be edited out of the statistics.
    failing = [pair.task for pair in pairs if not pair.reference and not pair.passes]
    if failing and rules.allow_changed_cases:
        row = (KEY, "new live tasks", None, None, "most runs pass")
        yield Check(*row, "FAIL", f"mostly did not pass: {first_few(failing)}")
    sides = [
        [run for pair in pairs for run in getattr(pair, side)]
        for side in ("reference", "candidate")
    ]
    before, after = (count(runs, "error") / len(runs) if runs else None for runs in sides)
    holds = max(before or 0, after or 0) <= rules.max_error_rate + EPSILON
    why = " and ".join(f"{count(runs, 'error')} of {len(runs)}" for runs in sides)
    errors = ("errorsBounded", "live errors", before, after, f"<= {rules.max_error_rate:g}")
    yield Check(*errors, "PASS" if holds else "FAIL", f"{why} runs could not be judged")


def _change(suite: str | None, pairs: Sequence[Pair], margin: float) -> LiveChange:
    # An error is never a pass, so it weighs against the candidate; but it proves no regression.
    strict = Counter(_tally(pair, len(pair.candidate)) for pair in pairs)
    lenient = Counter(_tally(p, len(runs)) for p in pairs if (runs := judged(p.candidate)))
    change = Change.of(strict, margin)
    verdict = change.verdict
    if verdict == "REGRESSED" and not (lenient and Change.of(lenient, margin).upper < 0):
        verdict = "INCONCLUSIVE"
    # One suite rarely has the runs for a bound of its own; it must only not look worse.
    looks_level = change.candidate - change.reference > -margin + EPSILON
    if suite and verdict == "INCONCLUSIVE" and looks_level:
        verdict = "PASS"
    more_runs = runs_to_settle(strict, margin) if verdict == "INCONCLUSIVE" else None
    return LiveChange(suite, len(pairs), change, verdict, more_runs)


def _tally(pair: Pair, candidate_runs: int) -> Tally:
    before, after = count(pair.reference, "passed"), count(pair.candidate, "passed")
    return Tally(before, len(judged(pair.reference)), after, candidate_runs)
