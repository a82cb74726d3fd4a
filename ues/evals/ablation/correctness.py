"""Whether the candidate still passes what the reference passed, where results are not noisy."""

from collections.abc import Iterator, Sequence

from ues.errors import counted, first_few
from ues.evals.ablation.check import EPSILON, Check, Rules
from ues.evals.ablation.pairs import Pair
from ues.evals.outcome import Outcome, count
from ues.evals.summary import Summary

KEY = "passRatePreserved"


def check_means(reference: Summary, candidate: Summary, rules: Rules) -> Check:
    """The original's rule, for summaries that do not say which cases passed."""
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
    tasks = {run.task for p in pairs for run in (*p.reference, *p.candidate) if run.must_pass}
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
