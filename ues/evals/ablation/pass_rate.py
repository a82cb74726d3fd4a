"""Whether the pass rate held: exactly for deterministic cases, and statistically for live ones."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pydantic import Field

from ues.errors import counted, first_few
from ues.evals.ablation.check import EPSILON, Check, Rules
from ues.evals.ablation.pairs import Pair
from ues.evals.outcome import Outcome, count, judged
from ues.evals.statistics import DEFAULT_MARGIN, Change, Tally, Verdict, runs_to_settle
from ues.evals.summary import Summary
from ues.records import Record

KEY = "passRatePreserved"


def check_means(reference: Summary, candidate: Summary, rules: Rules) -> Check:
    """The Node tool's rule, for summaries that do not say which cases passed."""
    before, after = reference.pass_rate, candidate.pass_rate
    tolerance = rules.pass_rate_tolerance or 0
    row = (KEY, "pass rate", before, after, f">= reference - {tolerance:g}")
    if before is None or after is None:
        return Check(*row, "MISSING", "nothing was measured")
    holds = after >= before - tolerance - EPSILON
    return Check(*row, "PASS" if holds else "FAIL", f"changed by {after - before:+.3f}, not paired")


def check_deterministic(pairs: Sequence[Pair]) -> Check:
    before = _pass_rate([run for pair in pairs for run in pair.reference])
    after = _pass_rate([run for pair in pairs for run in pair.candidate])
    row = (KEY, "pass rate", before, after, "no new failure")
    missed = [pair for pair in pairs if not pair.passes]
    unjudged = [pair.task for pair in missed if count(pair.candidate, "error")]
    broken = [pair.task for pair in missed if pair.newly_broken and count(pair.candidate, "failed")]
    if broken:
        why = f"{counted(len(broken), 'new failure')}: {first_few(broken)}"
        return Check(*row, "REGRESSED", why)
    if unjudged:
        return Check(*row, "MISSING", f"{counted(len(unjudged), 'error')}: {first_few(unjudged)}")
    if not pairs:
        return Check(*row, "MISSING", "nothing was measured")
    return Check(*row, "PASS", f"none in {counted(len(pairs), 'deterministic case')}")


def check_must_pass(pairs: Sequence[Pair]) -> Iterator[Check]:
    # The reference's mark counts too, so that removing it does not get a failure through.
    tasks = {run.task for pair in pairs for run in pair.runs if run.must_pass}
    marked = [pair for pair in pairs if pair.task in tasks]
    if marked:
        before = _pass_rate([run for pair in marked for run in pair.reference])
        after = _pass_rate([run for pair in marked for run in pair.candidate])
        missed = [pair.task for pair in marked if _pass_rate(pair.candidate) != 1]
        why = (
            f"did not always pass: {first_few(missed)}" if missed else counted(len(marked), "task")
        )
        row = ("mustPassHeld", "must-pass tasks", before, after, "every run")
        yield Check(*row, "FAIL" if missed else "PASS", why)


def _pass_rate(runs: Sequence[Outcome]) -> float | None:
    return count(runs, "passed") / len(runs) if runs else None


class LiveChange(Record):
    """The change in the mean pass rate of live tasks, with its one-sided bounds."""

    suite: str | None
    """None for all suites together."""
    verdict: Verdict
    tasks: int
    reference: float
    candidate: float
    change: float
    lower_bound: float
    upper_bound: float
    margin: float
    more_runs_per_task: int | None
    threshold: float = Field(exclude=True)
    """What the lower bound must be above."""

    def check(self) -> Check:
        why = (
            f"{self.change:+.3f} a task, between {self.lower_bound:+.3f} "
            f"and {self.upper_bound:+.3f}, over {counted(self.tasks, 'task')}"
        )
        if self.verdict == "INCONCLUSIVE":
            why += f"; {self._advice()}"
        metric = f"live pass rate, {self.suite}" if self.suite else "live pass rate"
        limit = "no regression" if self.suite else f"lower bound > {self.threshold:g}"
        return Check(KEY, metric, self.reference, self.candidate, limit, self.verdict, why)

    def _advice(self) -> str:
        if runs := self.more_runs_per_task:
            return f"about {counted(runs, 'more run')} of each task would settle it"
        if self.threshold == 0 and self.margin:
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
    return LiveChange(
        suite=suite,
        verdict=verdict,
        tasks=len(pairs),
        reference=change.reference,
        candidate=change.candidate,
        change=change.candidate - change.reference,
        lower_bound=change.lower,
        upper_bound=change.upper,
        margin=margin,
        more_runs_per_task=more_runs,
        threshold=change.bar,
    )


def _tally(pair: Pair, candidate_runs: int) -> Tally:
    before, after = count(pair.reference, "passed"), count(pair.candidate, "passed")
    return Tally(before, len(judged(pair.reference)), after, candidate_runs)
