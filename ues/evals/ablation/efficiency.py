"""Whether the candidate spends less context, and meets the targets that were asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ues.evals.ablation.check import EPSILON, Check, Rules, some
from ues.evals.ablation.pairs import Pair, judged
from ues.evals.results import CaseResult
from ues.evals.stored_summary import StoredSummary, is_sound
from ues.evals.summary import is_run, mean

DEFAULT_TOKEN_RATIO = 1.05
DEFAULT_DURATION_RATIO = 1.10
# A real client loses its usage now and then; a deterministic case has no such excuse.
LIVE_COVERAGE = 0.9


@dataclass(frozen=True)
class Reading:
    """One metric on both sides."""

    reference: float | None
    candidate: float | None
    gap: str = ""
    """Why the means, though they may exist, rest on too few of the runs."""

    @property
    def ratio(self) -> float | None:
        if not self.reference or self.candidate is None or self.gap:
            return None
        return self.candidate / self.reference


@dataclass(frozen=True)
class MeansMeter:
    reference: StoredSummary
    candidate: StoredSummary

    def compared(self, metric: str) -> Reading:
        return Reading(self.reference.mean(metric), self.candidate.mean(metric))

    targeted = compared


class PairedMeter:
    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._pairs = [
            pair for pair in pairs if any(map(is_run, (*pair.reference, *pair.candidate)))
        ]

    def compared(self, metric: str) -> Reading:
        """Over the tasks of both sides, so that adding cheap cases cannot lower a mean."""
        pairs = [
            pair
            for pair in self._pairs
            if judged(pair.reference) and _values([*pair.reference, *pair.candidate], metric)
        ]
        before = [(pair, pair.reference) for pair in pairs]
        after = [(pair, pair.candidate) for pair in pairs]
        gap = _gap("candidate", after, metric) or _gap("reference", before, metric)
        both = [
            pair
            for pair in pairs
            if _values(pair.reference, metric) and _values(pair.candidate, metric)
        ]
        return _reading(pairs if gap else both, metric, gap)

    def targeted(self, metric: str) -> Reading:
        gap = _gap("candidate", [(pair, pair.candidate) for pair in self._pairs], metric)
        return _reading(self._pairs, metric, gap)


def check_efficiency(meter: MeansMeter | PairedMeter, rules: Rules) -> Iterator[Check]:
    most_initial = 1 - rules.min_initial_reduction
    for key, label, metric, given, default in (
        ("initialInputReduced", "initial input tokens", "initialInputTokens", most_initial, 0),
        (
            "totalTokensBounded",
            "total tokens",
            "totalTokens",
            rules.max_token_ratio,
            DEFAULT_TOKEN_RATIO,
        ),
        (
            "durationBounded",
            "duration, ms",
            "durationMs",
            rules.max_duration_ratio,
            DEFAULT_DURATION_RATIO,
        ),
    ):
        limit = default if given is None else given
        yield _bounded(key, label, meter.compared(metric), limit, asked=given is not None)
    for key, label, metric, sign, target in (
        (
            "cacheableRatioTarget",
            "cacheable ratio",
            "cacheableRatio",
            ">=",
            rules.min_cacheable_ratio,
        ),
        (
            "evidenceReuseTarget",
            "evidence reuse ratio",
            "evidenceReuseRatio",
            ">=",
            rules.min_evidence_reuse_ratio,
        ),
        (
            "repeatedStableTarget",
            "repeated stable ratio",
            "repeatedStableRatio",
            "<=",
            rules.max_repeated_stable_ratio,
        ),
    ):
        yield _targeted(key, label, meter.targeted(metric), sign, target)


def _bounded(key: str, label: str, reading: Reading, limit: float, *, asked: bool) -> Check:
    row = (key, label, reading.reference, reading.candidate, f"<= {limit:g} x reference")
    if reading.ratio is not None:
        holds = reading.ratio <= limit + EPSILON
        return Check(*row, "PASS" if holds else "FAIL", f"{reading.ratio:.3f} x reference")
    if reading.reference is None and reading.candidate is None:
        return Check(*row, "MISSING" if asked else "not required", "measured on neither side")
    if reading.reference is None or reading.candidate is None:
        side = "candidate" if reading.candidate is None else "reference"
        return Check(*row, "MISSING", f"the {side} did not measure it")
    return Check(*row, "MISSING", reading.gap or "the reference is 0, so there is no ratio")


def _targeted(key: str, label: str, reading: Reading, sign: str, target: float | None) -> Check:
    if target is None:
        return Check(key, label, reading.reference, reading.candidate, "", "not required", "")
    row = (key, label, reading.reference, reading.candidate, f"{sign} {target:g}")
    if reading.candidate is None:
        return Check(*row, "MISSING", "the candidate did not measure it")
    if reading.gap:
        return Check(*row, "MISSING", reading.gap)
    room = (reading.candidate - target) * (1 if sign == ">=" else -1)
    if room < -EPSILON:
        return Check(*row, "FAIL", f"misses by {-room:.3f}")
    return Check(*row, "PASS", f"{abs(room):.3f} to spare")


def _reading(pairs: Sequence[Pair], metric: str, gap: str) -> Reading:
    def over_tasks(tasks: Iterator[Sequence[CaseResult]]) -> float | None:
        means = (mean(_values(runs, metric)) for runs in tasks)
        return mean([value for value in means if value is not None])

    before = over_tasks(pair.reference for pair in pairs)
    return Reading(before, over_tasks(pair.candidate for pair in pairs), gap)


def _gap(side: str, tasks: Sequence[tuple[Pair, Sequence[CaseResult]]], metric: str) -> str:
    bare = [
        (pair, run) for pair, runs in tasks for run in judged(runs) if not _values([run], metric)
    ]
    live_runs = sum(len(judged(runs)) for pair, runs in tasks if pair.is_live)
    excused = all(pair.is_live for pair, _ in bare)
    if excused and len(bare) <= (1 - LIVE_COVERAGE) * live_runs + EPSILON:
        return ""
    return f"the {side} did not measure it in {some([run['id'] for _, run in bare])}"


def _values(runs: Sequence[CaseResult], metric: str) -> list[float]:
    """A run that ended in an error stopped early, so its figures would flatter a mean."""
    found: Iterator[Any] = (run["metrics"].get(metric) for run in judged(runs))
    return [value for value in found if is_sound(metric, value)]
