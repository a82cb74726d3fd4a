"""Whether the candidate's means stay within the limits on tokens, time and any other metric."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import fsum
from typing import NamedTuple

from ues.errors import first_few, suggestion
from ues.evals.ablation.check import EPSILON, Check, Limit, Rules
from ues.evals.ablation.pairs import Pair
from ues.evals.metrics import BUILT_IN_METRICS, SCORE, Metric, mean, metric_named, uses_context
from ues.evals.outcome import PRICE_KEY, Outcome, count, judged
from ues.evals.summary import Summary

# A real client loses its usage now and then; a deterministic case must always have its value.
LIVE_COVERAGE = 0.9


@dataclass(frozen=True)
class Means:
    """The mean of one metric on each side."""

    reference: float | None
    candidate: float | None
    gap: str = ""
    """Why the means, though they may exist, rest on too few of the runs."""

    @property
    def ratio(self) -> float | None:
        if not self.reference or not self.candidate or self.gap:
            return None
        return self.candidate / self.reference


@dataclass(frozen=True)
class StatedMeans:
    """For summaries without cases: the means as each states them."""

    reference: Summary
    candidate: Summary

    def of_shared_tasks(self, name: str) -> Means:
        return Means(self.reference.mean(name), self.candidate.mean(name))

    of_all_tasks = of_shared_tasks


class _Side(NamedTuple):
    """One metric of one task on one side."""

    is_live: bool
    runs: list[Outcome]
    """Those that were judged. An error stopped early, so its values would lower a mean."""
    values: list[float]
    is_reported: bool
    """Whether any run gave a number, even a 0 that stands for a lost value."""

    @classmethod
    def of(cls, pair: Pair, runs: Sequence[Outcome], metric: Metric) -> "_Side":
        # As in a pass rate, an error earns nothing. Left out, it could only raise the score.
        zeros = [0.0] * count(runs, "error") if metric.name == SCORE.name else []
        values = metric.values(judged(runs)) + zeros
        runs = [*runs] if zeros else judged(runs)
        kept = [*filter(None, values)] if metric.zero_is_missing else values
        return cls(pair.is_live, runs, kept, bool(values))


class PairedMeans:
    """Means over tasks, each task having equal weight."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._pairs = pairs
        tasks = {run.task for p in pairs for run in p.runs if run.metrics and uses_context(run)}
        self._with_context = [pair for pair in pairs if pair.task in tasks]
        self._measured = {
            name for pair in self._with_context for run in pair.runs for name in run.metrics
        }
        self._shared: dict[str, Means] = {}

    def of_shared_tasks(self, name: str) -> Means:
        """Over the tasks of both sides, so that adding cheap cases cannot lower a mean."""
        if name not in self._shared:
            tasks = [
                (before, after)
                for before, after in self._sides(name)
                if before.runs and (before.is_reported or after.is_reported)
            ]
            gap = _gap("candidate", [after for _, after in tasks], name)
            gap = gap or _gap("reference", [before for before, _ in tasks], name)
            if name == "cost" and not gap:
                gap = other_prices(
                    [run for before, _ in tasks for run in before.runs],
                    [run for _, after in tasks for run in after.runs],
                )
            both = [(before, after) for before, after in tasks if before.values and after.values]
            self._shared[name] = _means(tasks if gap else both, gap)
        return self._shared[name]

    def of_all_tasks(self, name: str) -> Means:
        tasks = self._sides(name)
        return _means(tasks, _gap("candidate", [after for _, after in tasks], name))

    def _sides(self, name: str) -> list[tuple[_Side, _Side]]:
        """Of the tasks that ought to have the metric."""
        metric = metric_named(name)
        if name in BUILT_IN_METRICS:
            pairs = self._with_context if name in self._measured else []
        else:
            kinds = metric.kinds if metric.measure else ()
            pairs = [
                pair
                for pair in self._pairs
                if any(name in run.metrics or run.kind in kinds for run in pair.runs)
            ]
        return [
            (_Side.of(pair, pair.reference, metric), _Side.of(pair, pair.candidate, metric))
            for pair in pairs
        ]


def check_limits(
    means: StatedMeans | PairedMeans, rules: Rules, metrics: Iterable[Metric]
) -> Iterator[Check]:
    """A row for each limit, and for each of a plugin's `metrics` that has no limit."""
    for limit in rules.context_limits():
        check = _check(limit, means)
        if rules.pass_rate_only:
            row = (check.key, check.metric, check.reference, check.candidate)
            check = Check(*row, "", "not required", "--pass-rate-only")
        yield check
    names = dict.fromkeys(metric.name for metric in metrics)
    limits = list(rules.named_limits())
    for limit in limits:
        if limit.metric in names:
            yield _check(limit, means)
        else:
            why = f"measured on neither side{suggestion(limit.metric, names)}"
            yield Check(limit.key, limit.metric, None, None, _wording(limit), "MISSING", why)
    for name in names:
        if name not in BUILT_IN_METRICS and all(limit.metric != name for limit in limits):
            yield _check(Limit("metricLimits", name, "max", None), means)


def _check(limit: Limit, source: StatedMeans | PairedMeans) -> Check:
    metric = metric_named(limit.metric)
    is_ratio = limit.bound == "max_ratio"
    means = source.of_shared_tasks(metric.name) if is_ratio else source.of_all_tasks(metric.name)
    row = (limit.key, metric.label, means.reference, means.candidate, _wording(limit))
    value = limit.default if limit.value is None else limit.value
    if value is None:
        return Check(*row, "not required", "")
    if is_ratio and means.reference is None and means.candidate is None:
        is_required = limit.value is not None or means.gap
        return Check(*row, "MISSING" if is_required else "not required", "measured on neither side")
    if why := _missing(means, metric, needs_reference=is_ratio):
        return Check(*row, "MISSING", why)
    before, after = means.reference or 0, means.candidate or 0
    if is_ratio:
        holds = after / before <= value + EPSILON if before else not after
        why = f"{after / before:.3f} x reference" if before else "the reference is 0"
        return Check(*row, "PASS" if holds else "FAIL", why)
    room = after - value if limit.bound == "min" else value - after
    if room < -EPSILON:
        return Check(*row, "FAIL", f"misses by {-room:.3f}")
    return Check(*row, "PASS", f"{abs(room):.3f} to spare")


def _wording(limit: Limit) -> str:
    value = limit.default if limit.value is None else limit.value
    forms = {"min": ">= {:g}", "max": "<= {:g}", "max_ratio": "<= {:g} x reference"}
    return "" if value is None else forms[limit.bound].format(value)


def _missing(means: Means, metric: Metric, *, needs_reference: bool) -> str:
    """Why the means cannot be held against a limit; empty if they can."""
    sides = {"candidate": means.candidate}
    if needs_reference:
        sides["reference"] = means.reference
    for side, value in sides.items():
        if value is None:
            return f"the {side} did not measure it"
        if value == 0 and metric.zero_is_missing:
            return f"the {side} is 0, which is no measurement"
    return means.gap


def _means(tasks: Sequence[tuple[_Side, _Side]], gap: str) -> Means:
    def over_tasks(sides: Iterator[_Side]) -> float | None:
        return mean([fsum(side.values) / len(side.values) for side in sides if side.values])

    reference = over_tasks(before for before, _ in tasks)
    return Means(reference, over_tasks(after for _, after in tasks), gap)


def _gap(side_name: str, sides: Sequence[_Side], metric: str) -> str:
    short = [side for side in sides if len(side.values) < len(side.runs)]
    lost = sum(len(side.runs) - len(side.values) for side in short)
    live_runs = sum(len(side.runs) for side in sides if side.is_live)
    if all(side.is_live for side in short) and lost <= (1 - LIVE_COVERAGE) * live_runs + EPSILON:
        return ""
    unmeasured: list[str] = []
    for side in short:
        measured = set(side.values)
        unmeasured += [run.id for run in side.runs if run.metrics.get(metric) not in measured]
    return f"the {side_name} did not measure it in {first_few(unmeasured)}"


def other_prices(
    reference: Iterable[Outcome],
    candidate: Iterable[Outcome],
    names: tuple[str, str] = ("the reference", "the candidate"),
) -> str:
    """A lower price for the same model would hide that the candidate uses more."""
    before, after = _prices(reference), _prices(candidate)
    for model in sorted(before.keys() & after.keys()):
        if before[model] != after[model]:
            then, now = (" and ".join(sorted(side[model])) for side in (before, after))
            return f"{model} was costed at {then} in {names[0]}, and at {now} in {names[1]}"
    return ""


def _prices(runs: Iterable[Outcome]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for run in runs:
        if isinstance(price := run.evidence.get(PRICE_KEY), dict):
            for model, rates in price.items():
                found.setdefault(model, set()).add(str(rates))
    return found
