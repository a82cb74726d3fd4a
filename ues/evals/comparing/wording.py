"""How a comparison is worded, in every format and at the end of a run."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ues.errors import counted, first_few
from ues.evals.ablation.gate import Ablation
from ues.evals.ablation.output import how_to_add_runs
from ues.evals.comparing.comparison import Arm, Comparison, Difference, MovedTask

MOST_MOVED = 10
SYNTHETIC = "SYNTHETIC: a scripted model or a stand-in answered, so this measures no real model."


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def dollars(value: float) -> str:
    return f"${value:,.2f}" if value >= 1 or not value else f"${value:.4f}"


def seconds(value: float) -> str:
    return f"{value:,.1f} s"


def tokens(value: float) -> str:
    return f"{value:,.0f}"


def points(value: float) -> str:
    return f"{round(100 * value, 1) + 0:+.1f}"


def arms_table(comparison: Comparison) -> Table:
    arms = comparison.arms
    columns = {
        "arm": [arm.name for arm in arms],
        "pass rate": [_shown(arm.pass_rate, "{:.1%}".format) for arm in arms],
    }
    if any(arm.mean_score not in (None, arm.pass_rate) for arm in arms):
        columns["mean score"] = [_shown(arm.mean_score, "{:.3f}".format) for arm in arms]
    for title, name, style in (
        ("cost", "cost", dollars),
        ("time", "seconds", seconds),
        ("tokens", "tokens", tokens),
    ):
        columns[f"{title} per solved"] = [_per_solved(arm, name, style) for arm in arms]
    for name in ("tasks", "trials", "errors"):
        columns[name] = [f"{getattr(arm, name):,}" for arm in arms]
    return Table(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def moved_table(difference: Difference, most: int | None = MOST_MOVED) -> Table:
    return Table(
        ["task that moved", difference.base, difference.arm, "points"],
        [[task.task, *_tallies(task), points(task.change)] for task in difference.moved[:most]],
    )


def interval(difference: Difference) -> str:
    change, lower, upper = difference.change, difference.lower_bound, difference.upper_bound
    if change is None or lower is None or upper is None:
        return "no task in common"
    if difference.design == "exact":
        return f"{points(change)} points, exactly, over {counted(difference.tasks, 'case')}"
    kind = "sequential 90% interval" if difference.design == "sequential" else "90% interval"
    bounds = f"{kind} {points(lower)} to {points(upper)}"
    return f"{points(change)} points ({bounds}) over {counted(difference.tasks, 'task')}"


def legend(comparison: Comparison) -> str:
    what = "mean score" if comparison.measure == "score" else "pass rate"
    is_estimated = any(arm.cost_is_estimated for arm in comparison.arms)
    return (
        f"Points are of the {what}, as the mean over tasks. No worse means that a drop of "
        f"{100 * comparison.tolerance:g} points is ruled out. Per solved counts failed trials too."
    ) + (" Cost is an estimate." if is_estimated else "")


def run_lines(comparison: Comparison, ablation: Ablation | None) -> Iterator[str]:
    """The end of a run with two arms. With `--ues-against`, the gate has the last word."""
    arms = {arm.name: arm for arm in comparison.arms}
    for difference in comparison.differences:
        base, arm = arms[difference.base], arms[difference.arm]
        answer: str = difference.answer
        if base.mode == "baseline":
            yield f"effect of the skills: {interval(difference)}: {answer}"
        else:
            if ablation and not ablation.passes:
                is_worse = any(change.verdict == "REGRESSED" for change in ablation.live)
                answer = "worse" if is_worse and not ablation.blockers else "undecided"
            yield f"{arm.name} against {base.name}: {answer.upper()}, {interval(difference)}"
        if moved := [
            f"{t.task.partition('::')[2]} {' -> '.join(_tallies(t))}" for t in difference.moved
        ]:
            yield f"  moved: {first_few(moved)}"
        if figures := ", ".join(_figures(base, arm)):
            yield f"  mean over tasks: {figures}"
    if ablation:
        yield from (f"  {ablation.verdict}: {reason}" for reason in ablation.reasons)
        yield from (f"  {line}" for line in how_to_add_runs(ablation))


def _figures(base: Arm, arm: Arm) -> Iterator[str]:
    styles: dict[str, tuple[str, Callable[[float], str]]] = {
        "pass_rate": ("pass rate", "{:.1%}".format),
        "tokens_per_trial": ("tokens", tokens),
        "cost_per_trial": ("estimated cost" if arm.cost_is_estimated else "cost", dollars),
        "seconds_per_trial": ("time", seconds),
    }
    for name, (label, style) in styles.items():
        before, after = getattr(base, name), getattr(arm, name)
        if before is not None and after is not None:
            yield f"{label} {style(before)} -> {style(after)}"


def _tallies(task: MovedTask) -> tuple[str, str]:
    return f"{task.base_passed}/{task.base_runs}", f"{task.passed}/{task.runs}"


def _per_solved(arm: Arm, name: str, style: Callable[[float], str]) -> str:
    if arm.pass_rate == 0 and getattr(arm, f"{name}_per_trial") is not None:
        return "none solved"
    return _shown(getattr(arm, f"{name}_per_solved"), style)


def _shown(value: float | None, style: Callable[[float], str]) -> str:
    return "not measured" if value is None else style(value)
