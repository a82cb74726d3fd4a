"""Whether the candidate spends less context, and meets the targets that were asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import fsum
from typing import NamedTuple

from ues.errors import first_few
from ues.evals.ablation.check import EPSILON, Check, Rules
from ues.evals.ablation.pairs import Pair
from ues.evals.metrics import mean, metric_named, uses_context
from ues.evals.outcome import Outcome, judged
from ues.evals.summary import Summary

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
        """A mean of 0, on either side, is no measurement."""
        if not self.reference or not self.candidate or self.gap:
            return None
        return self.candidate / self.reference


@dataclass(frozen=True)
class MeansMeter:
    reference: Summary
    candidate: Summary

    def compared(self, metric: str) -> Reading:
        return Reading(self.reference.mean(metric), self.candidate.mean(metric))

    targeted = compared


class _Side(NamedTuple):
    """One metric of one task on one side."""

    is_live: bool
    runs: list[Outcome]
    """Those that were judged. An error stopped early, so its figures would flatter a mean."""
    values: list[float]

    def without_zeros(self) -> "_Side":
        """No run costs nothing, so a 0 is a figure that was lost, and would lower the mean."""
        return self._replace(values=list(filter(None, self.values))) if 0 in self.values else self


class PairedMeter:
    def __init__(self, pairs: Sequence[Pair]) -> None:
        spending = {
            run.task for p in pairs for run in (*p.reference, *p.candidate) if uses_context(run)
        }
        self._tasks = [
            (pair.is_live, judged(pair.reference), judged(pair.candidate))
            for pair in pairs
            if pair.task in spending
        ]
        self._named = {
            name
            for _, before, after in self._tasks
            for run in before + after
            for name in run.metrics
        }
        self._compared: dict[str, Reading] = {}

    def compared(self, metric: str) -> Reading:
        """Over the tasks of both sides, so that adding cheap cases cannot lower a mean."""
        if metric not in self._compared:
            tasks = [
                (before.without_zeros(), after.without_zeros())
                for before, after in self._sides(metric)
                if before.runs and (before.values or after.values)
            ]
            gap = _gap("candidate", [after for _, after in tasks], metric)
            gap = gap or _gap("reference", [before for before, _ in tasks], metric)
            both = [(before, after) for before, after in tasks if before.values and after.values]
            self._compared[metric] = _reading(tasks if gap else both, gap)
        return self._compared[metric]

    def targeted(self, metric: str) -> Reading:
        tasks = self._sides(metric)
        return _reading(tasks, _gap("candidate", [after for _, after in tasks], metric))

    def _sides(self, metric: str) -> list[tuple[_Side, _Side]]:
        if metric not in self._named:
            return []
        return [
            (
                _Side(is_live, before, metric_named(metric).values(before)),
                _Side(is_live, after, metric_named(metric).values(after)),
            )
            for is_live, before, after in self._tasks
        ]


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
        is_owed = asked or reading.gap
        return Check(*row, "MISSING" if is_owed else "not required", "measured on neither side")
    if reading.reference is None or reading.candidate is None:
        side = "candidate" if reading.candidate is None else "reference"
        return Check(*row, "MISSING", f"the {side} did not measure it")
    side = "candidate" if reading.reference else "reference"
    return Check(*row, "MISSING", reading.gap or f"the {side} is 0, which is no measurement")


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


def _reading(tasks: Sequence[tuple[_Side, _Side]], gap: str) -> Reading:
    def over_tasks(sides: Iterator[_Side]) -> float | None:
        return mean([fsum(side.values) / len(side.values) for side in sides if side.values])

    reference = over_tasks(before for before, _ in tasks)
    return Reading(reference, over_tasks(after for _, after in tasks), gap)


def _gap(name: str, sides: Sequence[_Side], metric: str) -> str:
    short = [side for side in sides if len(side.values) < len(side.runs)]
    lost = sum(len(side.runs) - len(side.values) for side in short)
    live_runs = sum(len(side.runs) for side in sides if side.is_live)
    if all(side.is_live for side in short) and lost <= (1 - LIVE_COVERAGE) * live_runs + EPSILON:
        return ""
    bare: list[str] = []
    for side in short:
        measured = set(side.values)
        bare += [run.id for run in side.runs if run.metrics.get(metric) not in measured]
    return f"the {name} did not measure it in {first_few(bare)}"
