"""Whether the pass rate held: exactly for deterministic cases, and statistically for live ones."""

from collections.abc import Iterator, Sequence

from pydantic import Field

from ues.errors import counted, first_few
from ues.evals.ablation.bounds import LiveSample
from ues.evals.ablation.check import EPSILON, Check, Measure, Rules
from ues.evals.ablation.pairs import Pair
from ues.evals.outcome import Outcome, count, judged
from ues.evals.provenance import Design
from ues.evals.statistics import Answer, Verdict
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
    """The change in the mean pass rate or score of live tasks, with its one-sided bounds."""

    suite: str | None
    """None for all suites together."""
    verdict: Verdict
    answer: Answer
    measure: Measure
    design: Design
    tasks: int
    reference: float
    candidate: float
    change: float
    lower_bound: float
    upper_bound: float
    margin: float
    more_runs_per_task: int | None = None
    """The larger of the next two."""
    more_reference_runs: int | None = None
    more_candidate_runs: int | None = None
    runs_of_a_new_run: int | None = Field(default=None, exclude=True)
    threshold: float = Field(exclude=True)
    """What the lower bound must be above."""

    @classmethod
    def of(cls, sample: LiveSample, suite: str | None = None) -> "LiveChange":
        change = sample.change
        verdict = verdict_of(sample, is_one_suite=bool(suite))
        advice = {}
        if verdict == "INCONCLUSIVE" and (more := sample.shortfall()):
            advice = {
                "more_runs_per_task": max(more.reference, more.candidate),
                "more_reference_runs": more.reference,
                "more_candidate_runs": more.candidate,
                "runs_of_a_new_run": more.in_all,
            }
        return cls(
            suite=suite,
            verdict=verdict,
            answer=change.answer,
            measure=sample.measure,
            design="sequential" if sample.is_sequential else "fixed",
            tasks=len(sample.pairs),
            reference=change.reference,
            candidate=change.candidate,
            change=change.difference,
            lower_bound=change.lower,
            upper_bound=change.upper,
            margin=sample.margin,
            threshold=change.bar,
            **advice,
        )

    def check(self) -> Check:
        why = (
            f"{self.change:+.3f} a task, between {self.lower_bound:+.3f} "
            f"and {self.upper_bound:+.3f}, over {counted(self.tasks, 'task')}"
        )
        if self.design == "sequential":
            why += " (sequential bounds)"
        if self.verdict == "INCONCLUSIVE":
            why += f"; {self.advice}"
        metric = "live score" if self.measure == "score" else "live pass rate"
        metric += f", {self.suite}" if self.suite else ""
        limit = "no regression" if self.suite else f"lower bound > {self.threshold:g}"
        return Check(KEY, metric, self.reference, self.candidate, limit, self.verdict, why)

    @property
    def advice(self) -> str:
        before, after = self.more_reference_runs, self.more_candidate_runs
        if before or after:
            where = (
                "each side" if before == after else "the reference" if before else "the candidate"
            )
            more = f"about {counted(before or after or 0, 'more run')} of each task on {where}"
            if before and after and before != after:
                more += f", and {after:,} on the candidate,"
            return f"{more} would settle it"
        if self.threshold == 0 and self.margin:
            return "the reference passes too little to lose, so only a gain would settle it"
        return "at these rates, more runs would not settle it"


def verdict_of(sample: LiveSample, *, is_one_suite: bool) -> Verdict:
    """One suite of several rarely has the runs for a bound; it must only not look worse."""
    change = sample.change
    looks_level = change.difference > -sample.margin + EPSILON
    is_excused = is_one_suite and change.verdict == "INCONCLUSIVE" and looks_level
    return "PASS" if is_excused else change.verdict


def live_samples(
    pairs: Sequence[Pair], rules: Rules, *, is_sequential: bool
) -> dict[str | None, LiveSample]:
    """The total first, then each suite if there are several; empty if no task can be paired."""
    paired = [pair for pair in pairs if judged(pair.reference)]
    with_tasks = {pair.suite for pair in paired if pair.candidate[0].kind == "live"}
    groups: dict[str | None, list[Pair]] = {}
    for pair in sorted(paired, key=lambda pair: pair.suite):
        # Many trigger cases that hold must not hide that the few tasks beside them broke.
        is_apart = pair.suite in with_tasks and pair.candidate[0].kind != "live"
        groups.setdefault(f"{pair.suite} triggers" if is_apart else pair.suite, []).append(pair)
    groups = {None: paired, **(groups if len(groups) > 1 else {})}
    return {
        name: LiveSample(group, rules.margin, is_sequential, rules.measure)
        for name, group in groups.items()
        if group
    }


def live_changes(pairs: Sequence[Pair], rules: Rules, *, is_sequential: bool) -> list[LiveChange]:
    samples = live_samples(pairs, rules, is_sequential=is_sequential)
    return [LiveChange.of(sample, suite) for suite, sample in samples.items()]


def check_live(
    pairs: Sequence[Pair], changes: Sequence[LiveChange], rules: Rules, *, is_one_run: bool
) -> Iterator[Check]:
    """`is_one_run`: the sides are arms of one run, so no task is newer than the reference."""
    yield from (change.check() for change in changes)
    if not changes:
        why = "the reference judged none of the live tasks"
        yield Check(KEY, "live pass rate", None, None, "paired tasks", "MISSING", why)
    # They are in no pair, so without this a failing task could be edited out of the statistics.
    failing = [pair.task for pair in pairs if not pair.reference and not pair.passes]
    if failing and rules.allow_changed_cases:
        row = (KEY, "new live tasks", None, None, "most runs pass")
        yield Check(*row, "FAIL", f"mostly did not pass: {first_few(failing)}")
    unknown = [
        pair.task
        for pair in pairs
        if (pair.reference or is_one_run)
        and not judged(pair.reference)
        and _pass_rate(pair.candidate) != 1
    ]
    if unknown and changes:
        why = f"did not always pass, and the reference judged no run of it: {first_few(unknown)}"
        yield Check(KEY, "unpaired live tasks", None, None, "every run", "MISSING", why)
    sides = [
        [run for pair in pairs for run in getattr(pair, side)]
        for side in ("reference", "candidate")
    ]
    before, after = (count(runs, "error") / len(runs) if runs else None for runs in sides)
    holds = max(before or 0, after or 0) <= rules.max_error_rate + EPSILON
    why = " and ".join(f"{count(runs, 'error')} of {len(runs)}" for runs in sides)
    errors = ("errorsBounded", "live errors", before, after, f"<= {rules.max_error_rate:g}")
    yield Check(*errors, "PASS" if holds else "FAIL", f"{why} runs could not be judged")
