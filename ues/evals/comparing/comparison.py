"""Arms side by side: what each solves and costs, and how they differ."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain, combinations
from pathlib import Path
from typing import Literal, NamedTuple

from ues.errors import InputError, UesError, counted, first_few, location
from ues.evals.ablation.bounds import value_of
from ues.evals.ablation.check import Measure, Rules
from ues.evals.ablation.limits import LIVE_COVERAGE, other_prices
from ues.evals.ablation.pairs import Pair, changed_plugins, changed_tasks, pair_up, same_trials
from ues.evals.ablation.pass_rate import check_must_pass, live_samples, verdict_of
from ues.evals.metrics import BUILT_IN_METRICS, SCORE, mean
from ues.evals.options import DEFAULT_MARGIN
from ues.evals.outcome import Mode, Outcome, count, judged
from ues.evals.statistics import Answer
from ues.evals.summary import Summary
from ues.records import Record


class Arm(Record):
    """One set of trials. Each mean gives every task the same weight, however many runs it had."""

    name: str
    file: str
    mode: Mode
    conditions: str
    """Its agent, model, profile and commit."""
    tasks: int
    trials: int
    errors: int
    pass_rate: float | None
    """An error counts as not passed. None if nothing was judged."""
    mean_score: float | None
    cost_per_trial: float | None
    cost_per_solved: float | None
    """In US dollars, failed trials included. None if nothing was solved, or it was not measured."""
    cost_is_estimated: bool
    """It comes from tokens and prices, and not from a bill."""
    seconds_per_trial: float | None
    seconds_per_solved: float | None
    tokens_per_trial: float | None
    tokens_per_solved: float | None


class MovedTask(Record):
    """A task whose pass rate, or mean score, differs between two arms."""

    task: str
    change: float
    base_passed: int
    base_runs: int
    passed: int
    runs: int


class Difference(Record):
    """An arm minus its base, as the mean over the tasks that both have."""

    arm: str
    base: str
    answer: Answer
    design: Literal["fixed", "sequential", "exact"]
    tasks: int
    change: float | None
    lower_bound: float | None
    """Each bound is one-sided at 95%, as the gate's is."""
    upper_bound: float | None
    moved: list[MovedTask]
    """The largest change first."""


class Comparison(Record):
    """What `ues compare` prints as JSON."""

    schema_version: Literal[1] = 1
    kind: Literal["ues-comparison"] = "ues-comparison"
    measure: Measure
    tolerance: float
    synthetic: bool
    arms: list[Arm]
    differences: list[Difference]
    notes: list[str]


class _Side(NamedTuple):
    name: str
    summary: Summary


def compare(
    *summaries: Summary | str | os.PathLike[str],
    measure: Measure = "pass-rate",
    tolerance: float | None = None,
) -> Comparison:
    """Set the arms of summaries, or of summary files, side by side.

    A run is compared with its own `baseline` and `reference` arms, and each later run with the
    first. `tolerance` is the largest drop that counts as no worse: by default the runs', or 0.1.
    """
    runs = [each if isinstance(each, Summary) else Summary.load(each) for each in summaries]
    for run in runs:
        if run.provenance is None:
            raise InputError(run.file, "has means only, so its tasks cannot be paired")
        for fault in run.inconsistencies():
            raise InputError(run.file, fault)
    groups = [_sides(run, name) for run, name in zip(runs, _names(runs), strict=True)]
    sides = [side for group in groups for side in group]
    if len(sides) < 2:
        raise UesError(
            "there is only one arm: give another summary, "
            "or one of a run with --ues-against or --ues-mode both"
        )
    contrasts = [(base, group[-1]) for group in groups for base in group[:-1]]
    contrasts += [(groups[0][-1], group[-1]) for group in groups[1:]]
    if tolerance is None:
        tolerance = min((r.against.tolerance for r in runs if r.against), default=DEFAULT_MARGIN)
    rules = Rules(measure=measure, pass_rate_tolerance=tolerance)
    # A run's lint cases, say, would only water down what its trials show.
    is_live = any(each.source != "deterministic" for run in runs for each in run.outcomes)
    tasks = [_tasks(side.summary, is_live=is_live) for side in sides]
    shared = set.intersection(*map(set, tasks))
    notes = [
        note for base, side in contrasts for note in _notes(base, side, rules, is_live=is_live)
    ]
    notes += _price_notes(sides)
    if left_out := sorted(set().union(*tasks) - shared):
        notes.append(
            f"Not every arm has {first_few(left_out)}, so the arms' figures leave that out."
            if shared
            else "No task is in every arm, so each arm's figures are of other tasks."
        )
    return Comparison(
        measure=measure,
        tolerance=tolerance,
        synthetic=any(run.provenance and run.provenance.source == "synthetic" for run in runs),
        arms=[
            _arm(side, [own[task] for task in own if task in shared or not shared])
            for side, own in zip(sides, tasks, strict=True)
        ],
        differences=[_difference(base, side, rules, is_live=is_live) for base, side in contrasts],
        notes=list(dict.fromkeys(notes)),
    )


def _names(runs: Sequence[Summary]) -> list[str]:
    """The shortest names that tell the files apart; empty for a single run."""
    if len(runs) == 1:
        return [""]
    files = [run.file for run in runs]
    if Path() in files:
        return [f"run {number}" for number in range(1, len(runs) + 1)]
    for index, file in enumerate(files):
        if any(map(file.samefile, files[:index])):
            raise InputError(file, "is given twice")
    stems = [file.stem for file in files]
    return stems if len(set(stems)) == len(stems) else [location(file) for file in files]


def _sides(run: Summary, name: str) -> list[_Side]:
    """The run's own arm is the last."""
    sides: list[tuple[str, Summary]] = []
    own = ""
    if "baseline" in run.modes:
        sides.append(("without skills", run.of_arm("baseline")))
        own = "with skills"
    if (against := run.against) and run.provenance:
        sides.append((against.ref if against.commit else against.profile, run.of_arm("reference")))
        own = "working tree" if against.commit else run.provenance.profile_label
    if run.tasks or not sides:
        sides.append((own, run))
    return [_Side(", ".join(filter(None, [name, part])), each) for part, each in sides]


def _tasks(summary: Summary, *, is_live: bool) -> dict[str, list[Outcome]]:
    return {
        task: runs
        for task, runs in summary.tasks.items()
        if not is_live or any(run.source != "deterministic" for run in runs)
    }


def _arm(side: _Side, tasks: Sequence[list[Outcome]]) -> Arm:
    origin, runs = side.summary.provenance, [run for task in tasks for run in task]
    assert origin is not None
    rate = _mean_value(tasks, "pass-rate") if judged(runs) else None
    commit = (origin.commit or "")[:7]
    if commit and origin.uncommitted_changes:
        commit += " with changes"
    facts = [*origin.options.agent, origin.model, origin.profile_label, commit]
    spent: dict[str, float | None] = {}
    for name, metric, unit in (
        ("cost", "cost", 1),
        ("seconds", "durationMs", 1000),
        ("tokens", "totalTokens", 1),
    ):
        each = _mean_spent(tasks, metric)
        spent[f"{name}_per_trial"] = None if each is None else each / unit
        spent[f"{name}_per_solved"] = each / unit / rate if each is not None and rate else None
    return Arm(
        name=side.name,
        file=location(side.summary.file),
        mode=side.summary.arm,
        conditions=", ".join(filter(None, facts)),
        tasks=len(tasks),
        trials=len(runs),
        errors=count(runs, "error"),
        pass_rate=rate,
        mean_score=_mean_value(tasks, "score") if SCORE.values(runs) else None,
        cost_is_estimated=any(_has_estimated_cost(run) for run in runs),
        **spent,
    )


def _has_estimated_cost(run: Outcome) -> bool:
    receipt = run.evidence.get("receipt")
    return isinstance(receipt, dict) and "costSource" in receipt


def _mean_value(tasks: Sequence[Sequence[Outcome]], measure: Measure) -> float | None:
    return mean([sum(value_of(run, measure) for run in runs) / len(runs) for runs in tasks])


def _mean_spent(tasks: Sequence[list[Outcome]], name: str) -> float | None:
    """None unless nearly every judged trial has it. What an error is known to have spent counts."""
    metric, runs = BUILT_IN_METRICS[name], [run for task in tasks for run in judged(task)]

    def values(rows: Sequence[Outcome]) -> list[float]:
        return [value for value in metric.values(rows) if value or not metric.zero_is_missing]

    if len(values(runs)) < LIVE_COVERAGE * len(runs):
        return None
    return mean([each for task in tasks if (each := mean(values(task))) is not None])


def _difference(base: _Side, side: _Side, rules: Rules, *, is_live: bool) -> Difference:
    pairs = pair_up(base.summary, side.summary)
    pairs = [pair for pair in pairs if judged(pair.reference) and pair.is_live == is_live]
    is_sequential = base.summary.is_sequential or side.summary.is_sequential
    moved = [task for pair in pairs if (task := _moved(pair, rules.measure))]
    answer: Answer = "undecided"
    change = lower = upper = None
    if pairs and is_live:
        samples = live_samples(pairs, rules, is_sequential=is_sequential)
        bounds = samples.pop(None).change
        answer, change, lower, upper = bounds.answer, bounds.difference, bounds.lower, bounds.upper
        suites = {verdict_of(sample, is_one_suite=True) for sample in samples.values()}
        if answer != "worse" and suites - {"PASS"}:
            answer = "worse" if "REGRESSED" in suites else "undecided"
    elif pairs:
        change = lower = upper = sum(task.change for task in moved) / len(pairs)
        is_worse = any(task.change < 0 for task in moved)
        answer = "worse" if is_worse else "better" if moved else "no worse"
    if answer != "worse" and any(_doubts(base, side, is_live=is_live)):
        answer = "undecided"
    is_sound = not any(_defects(each, rules) for each in (base, side))
    return Difference(
        arm=side.name,
        base=base.name,
        answer=answer if is_sound else "undecided",
        design="exact" if not is_live else "sequential" if is_sequential else "fixed",
        tasks=len(pairs),
        change=change,
        lower_bound=lower,
        upper_bound=upper,
        moved=sorted(moved, key=lambda task: (-abs(task.change), task.change, task.task)),
    )


def _moved(pair: Pair, measure: Measure) -> MovedTask | None:
    before, after = judged(pair.reference), pair.candidate
    change = (_mean_value([after], measure) or 0) - (_mean_value([before], measure) or 0)
    if not round(change, 9):
        return None
    return MovedTask(
        task=pair.task,
        change=change,
        base_passed=count(before, "passed"),
        base_runs=len(before),
        passed=count(after, "passed"),
        runs=len(after),
    )


def _defects(side: _Side, rules: Rules) -> list[str]:
    """Why no answer can rest on this arm."""
    origin, runs = side.summary.provenance, side.summary.tasks.values()
    doubts = [] if origin and origin.complete else ["its run was interrupted"]
    errors, total = sum(count(each, "error") for each in runs), sum(map(len, runs))
    if errors > rules.max_error_rate * total:
        doubts.append(f"{errors:,} of its {counted(total, 'trial')} could not be judged")
    return doubts


def _doubts(base: _Side, side: _Side, *, is_live: bool) -> Iterator[str]:
    """Why the arm is neither better nor no worse, whatever the tasks in common show."""
    before, after = base.summary, side.summary
    wanted = _tasks(before, is_live=is_live)
    if changed := [task for task in changed_tasks(before, after) if task in wanted]:
        yield f"it has another definition of {first_few(changed)}"
    if dropped := [task for task in wanted if task not in after.tasks]:
        yield f"it did not run {first_few(dropped)}"
    if same := same_trials(before, after):
        yield f"both hold the very same trials: {first_few(same)}"
    yield from changed_plugins(before, after)
    assert before.provenance is not None
    assert after.provenance is not None
    if before.provenance.source != after.provenance.source:
        yield f"it is {after.provenance.source}, and {base.name} is {before.provenance.source}"
    judges = [each.options.judge for each in (before.provenance, after.provenance)]
    if all(judges) and judges[0] != judges[1]:
        yield "another judge graded it"
    if before.arm == "baseline" != after.arm:
        return  # the skills have an effect, even if that is not enough for a task
    pairs = pair_up(before, after)
    yield from (f"{check.metric} {check.why}" for check in check_must_pass(pairs) if check.blocks)
    is_one_run = before.arm == "reference"
    if unpaired := [
        pair.task
        for pair in pairs
        if pair.is_live and (pair.reference or is_one_run) and not judged(pair.reference)
        if count(pair.candidate, "passed") < len(pair.candidate)
    ]:
        yield f"it did not always pass {first_few(unpaired)}, which {base.name} never judged"


def _notes(base: _Side, side: _Side, rules: Rules, *, is_live: bool) -> Iterator[str]:
    for each in (base, side):
        yield from (f"No answer rests on {each.name}: {why}." for why in _defects(each, rules))
    for doubt in _doubts(base, side, is_live=is_live):
        yield f"{side.name} cannot be shown as good as {base.name}: {doubt}."


def _price_notes(sides: Sequence[_Side]) -> Iterator[str]:
    for one, other in combinations(sides, 2):
        runs = [[*chain(*side.summary.tasks.values())] for side in (one, other)]
        if difference := other_prices(runs[0], runs[1], (one.name, other.name)):
            yield f"The costs cannot be compared: {difference}."
