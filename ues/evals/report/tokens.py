"""Where the tokens went: by kind, by part of the request, and by task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ues.evals.metrics import mean, metric_named, uses_context
from ues.evals.outcome import Outcome, grouped, judged

MAX_TASKS = 10
MAX_PARTS = 12


class Line(NamedTuple):
    label: str
    values: list[float | None]
    """One for each side."""


@dataclass(frozen=True)
class Chart:
    title: str
    lines: list[Line]
    is_of_tasks: bool = False

    @cached_property
    def top(self) -> float:
        return max((value or 0 for line in self.lines for value in line.values), default=0)


class Spending(NamedTuple):
    sides: list[str]
    basis: str
    charts: list[Chart]


def spending_of(sides: Mapping[str, Sequence[Outcome]]) -> Spending | None:
    """Means of a run. One that ended in an error stopped early, and is left out."""
    runs = {
        side: spent
        for side, rows in sides.items()
        if (spent := judged([*filter(uses_context, rows)]))
    }
    groups = list(runs.values())
    kinds = [
        Line(label, [_mean(rows, metric) for rows in groups])
        for label, metric in (
            ("total", "totalTokens"),
            ("input", "inputTokens"),
            ("input, from the cache", "cachedInputTokens"),
            ("input, first request", "initialInputTokens"),
            ("output", "outputTokens"),
        )
    ]
    if all(value is None for line in kinds for value in line.values):
        return None
    parts = {name for rows in groups for run in rows for name in _parts(run)}
    charts = [
        Chart("By kind", kinds),
        Chart(
            "Input, by part of the request",
            _largest([_by_part(rows, parts) for rows in groups], MAX_PARTS),
        ),
        Chart(
            "The costliest tasks",
            _largest([_by_task(rows) for rows in groups], MAX_TASKS),
            is_of_tasks=True,
        ),
    ]
    bases = sorted({run.token_basis for rows in groups for run in rows if run.token_basis})
    return Spending(list(runs), " and ".join(bases), [chart for chart in charts if chart.lines])


def _largest(sides: list[dict[str, float]], most: int) -> list[Line]:
    labels = sorted({label for side in sides for label in side})
    labels.sort(key=lambda label: -max(side.get(label, 0) for side in sides))
    return [Line(label, [side.get(label) for side in sides]) for label in labels[:most]]


def _parts(run: Outcome) -> dict[str, float]:
    parts: dict[str, float] = run.evidence.get("inputTokensBySection", {})
    return parts


def _by_part(runs: list[Outcome], names: set[str]) -> dict[str, float]:
    """A run that was split into parts sent nothing of a part that it does not list."""
    splits = [parts for run in runs if (parts := _parts(run))]
    means = dict.fromkeys(names if splits else (), 0.0)
    for parts in splits:
        for name, tokens in parts.items():
            means[name] += tokens / len(splits)
    return means


def _by_task(runs: list[Outcome]) -> dict[str, float]:
    means = {task: _mean(trials, "totalTokens") for task, trials in grouped(runs, "task").items()}
    return {task: value for task, value in means.items() if value is not None}


def _mean(runs: Sequence[Outcome], metric: str) -> float | None:
    return mean(metric_named(metric).values(runs))
