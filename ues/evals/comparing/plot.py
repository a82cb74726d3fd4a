"""Where the arms lie in the plot of success against cost."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ues.evals.comparing.comparison import Comparison
from ues.evals.comparing.wording import dollars, seconds, tokens

_AXES: dict[str, tuple[str, Callable[[float], str]]] = {
    "cost_per_trial": ("Cost per trial", dollars),
    "tokens_per_trial": ("Tokens per trial", tokens),
    "seconds_per_trial": ("Time per trial", seconds),
}
_TICKS = 4
_MARK_SIZE = 0.04


class Mark(NamedTuple):
    """Arms that would hide each other share one mark. Places are shares of their axis."""

    x: float
    y: float
    numbers: list[int]
    title: str
    is_beaten: bool
    """Another arm solves more for no more, or as much for less."""


class Plot(NamedTuple):
    x_title: str
    y_title: str
    ticks: list[tuple[float, str]]
    marks: list[Mark]
    left_out: list[str]


def plot_of(comparison: Comparison) -> Plot | None:
    """Against the first of cost, tokens and time that the most arms measured."""
    is_score = comparison.measure == "score"
    success = [arm.mean_score if is_score else arm.pass_rate for arm in comparison.arms]

    def places(field: str) -> dict[int, tuple[float, float]]:
        spent = (getattr(arm, field) for arm in comparison.arms)
        both = enumerate(zip(spent, success, strict=True), 1)
        found = {number: (x, y) for number, (x, y) in both if x is not None and y is not None}
        return found if any(x for x, _ in found.values()) else {}

    field = max(_AXES, key=lambda field: len(places(field)))
    if not (found := places(field)):
        return None
    title, style = _AXES[field]
    step = _round_up(1.05 * max(x for x, _ in found.values()) / _TICKS)
    marks: list[Mark] = []
    for number, (x, y) in found.items():
        is_beaten = any(a <= x and b >= y and (a, b) != (x, y) for a, b in found.values())
        text = f"{comparison.arms[number - 1].name}: {y:.1%} at {style(x)}"
        mark = Mark(x / step / _TICKS, y, [number], text, is_beaten)
        for index, other in enumerate(marks):
            if math.dist(other[:2], mark[:2]) < _MARK_SIZE:
                numbers, text = [*other.numbers, number], f"{other.title}; {text}"
                marks[index] = Mark(*other[:2], numbers, text, other.is_beaten and is_beaten)
                break
        else:
            marks.append(mark)
    return Plot(
        x_title=title,
        y_title="Mean score" if is_score else "Pass rate",
        ticks=[(tick / _TICKS, style(tick * step)) for tick in range(_TICKS + 1)],
        marks=marks,
        left_out=[arm.name for number, arm in enumerate(comparison.arms, 1) if number not in found],
    )


def _round_up(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return next(
        unit * factor for factor in (1, 1.5, 2, 3, 4, 5, 8, 10, 20) if unit * factor >= value
    )
