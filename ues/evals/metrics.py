"""The table of metrics, which drives the means of a summary, the gate's limits and the report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache
from math import fsum
from typing import cast

from ues.errors import UesError, suggestion
from ues.evals.outcome import Outcome

# Above any real count, and far enough from infinity that no sum of values overflows.
LARGEST = 1e18
# The summary keeps the Node tool's names for these.
_COVERAGE_KEYS = {"durationMs": "duration", "toolCalls": "tools", "totalTokens": "tokens"}


@dataclass(frozen=True)
class Metric:
    """A number measured for each run of a case, averaged in the summary and open to the gate.

    Register one through the `ues_metrics` hook.
    """

    label: str
    """What tables and reports call it."""
    _: KW_ONLY
    measure: Callable[[Outcome], float | None] | None = None
    """Computes the value from a judged outcome. Without it, the case must report the value."""
    kinds: tuple[str, ...] = ("live",)
    """The kinds of case that `measure` is called for."""
    maximum: float = LARGEST
    """Values run from 0 to this; use 1 for a ratio or a score."""
    zero_is_missing: bool = False
    """No real run measures 0, so a 0 is a lost value and must not lower a compared mean."""
    name: str = ""
    """Filled in from the name that it is registered under."""

    @property
    def mean_key(self) -> str:
        """Its key under `modes.ues` in a summary."""
        name = "tokens" if self.name == "totalTokens" else self.name
        return f"avg{name[:1].upper()}{name[1:]}"

    @property
    def coverage_key(self) -> str:
        return _COVERAGE_KEYS.get(self.name, self.name)

    def is_valid(self, value: float | None) -> bool:
        return value is not None and 0 <= value <= self.maximum

    def values(self, outcomes: Iterable[Outcome]) -> list[float]:
        """The valid values of those outcomes that have one."""
        found = (outcome.metrics.get(self.name) for outcome in outcomes)
        return [value for value in found if value is not None and 0 <= value <= self.maximum]


BUILT_IN_METRICS = {
    name: replace(metric, name=name)
    for name, metric in {
        "durationMs": Metric("duration, ms", zero_is_missing=True),
        "toolCalls": Metric("tool calls"),
        "totalTokens": Metric("total tokens", zero_is_missing=True),
        "initialInputTokens": Metric("initial input tokens", zero_is_missing=True),
        "inputTokens": Metric("input tokens", zero_is_missing=True),
        "cachedInputTokens": Metric("cached input tokens"),
        "outputTokens": Metric("output tokens"),
        "cost": Metric("cost"),
        "cacheableRatio": Metric("cacheable ratio", maximum=1),
        "repeatedStableChars": Metric("repeated stable chars"),
        "repeatedStableRatio": Metric("repeated stable ratio", maximum=1),
        "evidenceReuseRatio": Metric("evidence reuse ratio", maximum=1),
        "visualRepairAttempts": Metric("visual repair attempts"),
        "contextExpansions": Metric("context expansions"),
        "modelEscalations": Metric("model escalations"),
    }.items()
}
SCORE = Metric("score", maximum=1, name="score")
"""Only the trials of tasks have one, so it is not among the metrics of every summary."""


@cache
def registered_metrics() -> dict[str, Metric]:
    """Every metric that a plugin registers, the built-in ones first."""
    from ues.plugins import registered

    table = {name: replace(metric, name=name) for name, metric in registered("ues_metrics").items()}
    owners: dict[str, str] = {}
    for name, metric in table.items():
        for key in (metric.mean_key, metric.coverage_key):
            if owners.setdefault(key, name) != name:
                raise UesError(f"the metrics {owners[key]!r} and {name!r} both use the key {key!r}")
    return table


def metric_named(name: str) -> Metric:
    """A summary may hold a metric whose plugin is not installed here; it can still be read."""
    # The built-in names cannot be registered again, so they need no search for plugins.
    found = BUILT_IN_METRICS.get(name) or registered_metrics().get(name)
    return found or Metric(name, name=name)


def metrics_in(outcomes: Iterable[Outcome]) -> list[Metric]:
    """The built-in metrics, then any other that these outcomes have."""
    others = {name for outcome in outcomes for name in outcome.metrics} - BUILT_IN_METRICS.keys()
    return [*BUILT_IN_METRICS.values(), *map(metric_named, sorted(others))]


def with_plugin_metrics(outcome: Outcome) -> Outcome:
    """Add what plugins measure. A metric that cannot be trusted makes the outcome an error."""
    table, values = registered_metrics(), dict(outcome.metrics)
    try:
        for name, metric in table.items():
            if metric.measure and outcome.kind in metric.kinds:
                values[name] = None if outcome.status == "error" else _measured(metric, outcome)
        for name in sorted(values.keys() - BUILT_IN_METRICS.keys()):
            _require_valid(name, values[name])
    except UesError as error:
        built_in = {name: value for name, value in values.items() if name in BUILT_IN_METRICS}
        built_in |= {SCORE.name: None} if SCORE.name in values else {}
        return replace(
            outcome, status="error", message=str(error), metrics=built_in, accepted=False
        )
    return outcome if values == outcome.metrics else replace(outcome, metrics=values)


def _measured(metric: Metric, outcome: Outcome) -> float | None:
    assert metric.measure
    try:
        return metric.measure(outcome)
    except Exception as error:  # a plugin's bug must not lose the evidence of a paid trial
        raise UesError(f"the metric {metric.name!r} could not be measured: {error!r}") from error


def _require_valid(name: str, value: object) -> None:
    table = registered_metrics()
    if name not in table:
        raise UesError(f"no plugin registers the metric {name!r}{suggestion(name, table)}")
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if value is not None and not (is_number and table[name].is_valid(cast(float, value))):
        limit = table[name].maximum
        raise UesError(f"the metric {name!r} must be from 0 to {limit:g}, not {value!r:.60}")


def uses_context(outcome: Outcome) -> bool:
    """Whether a case spends tokens or time, as an episode or an agent does and lint does not."""
    return not BUILT_IN_METRICS.keys().isdisjoint(outcome.metrics)


def mean(values: Sequence[float]) -> float | None:
    return fsum(values) / len(values) if values else None
