"""A plan's validity, its dependency waves, and those waves split until they are safe."""

from itertools import islice
from typing import Literal

from ues.records import Record
from ues.workflow.plans.conflicts import Conflicts, TaskSet, first, members, set_of
from ues.workflow.plans.plan import Plan, PlanFile, Task

_CONFLICTS_SHOWN = 20


class Postponed(Record):
    """A task whose dependencies are done, but which must wait for tasks that share its files."""

    task: str
    conflicts_with: list[str]
    reason: str


class TaskGraph(Record):
    """The result of `ues task-graph`."""

    schema_version: Literal[1] = 1
    valid: bool
    errors: list[str]
    warnings: list[str]
    topological_waves: list[list[str]]
    safe_waves: list[list[str]]
    serialized: list[Postponed]
    task_count: int


def task_graph(plan_file: PlanFile) -> TaskGraph:
    """Validate a plan, and find which of its tasks can run at the same time."""
    errors = [str(error) for error in plan_file.errors()]
    waves = [] if errors else _dependency_waves(plan_file.plan)
    safe_waves, postponed = [], []
    for wave in waves:
        conflicts = Conflicts(wave)
        batches = _split(len(wave), conflicts)
        safe_waves += [[wave[index].id for index in members(batch)] for batch in batches]
        postponed += [
            _postponed(wave, index, conflicts.of(index) & batches[0])
            for batch in batches[1:]
            for index in members(batch)
        ]
    return TaskGraph(
        valid=not errors,
        errors=errors,
        warnings=[str(warning) for warning in plan_file.warnings()],
        topological_waves=[[task.id for task in wave] for wave in waves],
        safe_waves=safe_waves,
        serialized=postponed,
        task_count=len(plan_file.plan.tasks),
    )


def _dependency_waves(plan: Plan) -> list[list[Task]]:
    position = {task.id: index for index, task in enumerate(plan.tasks)}
    sorter, waves = plan.sorter(), []
    while ready := sorter.get_ready():
        waves.append([plan.tasks[index] for index in sorted(map(position.__getitem__, ready))])
        sorter.done(*ready)
    return waves


def _split(size: int, conflicts: Conflicts) -> list[TaskSet]:
    waiting, batches = set_of(range(size)), []
    while waiting:
        batch, candidates = 0, waiting
        while candidates:
            index = first(candidates)
            batch |= 1 << index
            candidates &= ~(batch | conflicts.of(index))
        batches.append(batch)
        waiting &= ~batch
    return batches


def _postponed(wave: list[Task], index: int, conflicting: TaskSet) -> Postponed:
    others = [wave[other] for other in islice(members(conflicting), _CONFLICTS_SHOWN)]
    undeclared = any(not task.files.written + task.files.read for task in (wave[index], *others))
    reason = "they share a file that one of them writes"
    if undeclared:
        reason = "a task with no declared files runs alone"
    return Postponed(task=wave[index].id, conflicts_with=[t.id for t in others], reason=reason)
