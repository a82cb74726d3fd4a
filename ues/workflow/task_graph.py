"""A plan's validity, its dependency waves, and those waves split until they are safe."""

from itertools import islice
from typing import Any

from ues.workflow.conflicts import Conflicts, TaskSet, first, members, set_of
from ues.workflow.plan import Plan, PlanFile, Task

_RIVALS_NAMED = 20


def task_graph(plan_file: PlanFile) -> dict[str, Any]:
    errors = [str(error) for error in plan_file.errors()]
    graph: dict[str, Any] = {
        "schemaVersion": 1,
        "valid": not errors,
        "errors": errors,
        "warnings": [str(warning) for warning in plan_file.warnings()],
        "topologicalWaves": [],
        "safeWaves": [],
        "serialized": [],
        "taskCount": len(plan_file.plan.tasks),
    }
    for wave in [] if errors else _dependency_waves(plan_file.plan):
        conflicts = Conflicts(wave)
        batches = _split(len(wave), conflicts)
        graph["topologicalWaves"].append([task.id for task in wave])
        graph["safeWaves"] += [[wave[index].id for index in members(batch)] for batch in batches]
        graph["serialized"] += [
            _put_off(wave, index, conflicts.of(index) & batches[0])
            for batch in batches[1:]
            for index in members(batch)
        ]
    return graph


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


def _put_off(wave: list[Task], index: int, rival_set: TaskSet) -> dict[str, Any]:
    rivals = [wave[rival] for rival in islice(members(rival_set), _RIVALS_NAMED)]
    undeclared = any(not task.files.written + task.files.read for task in (wave[index], *rivals))
    return {
        "task": wave[index].id,
        "conflictsWith": [rival.id for rival in rivals],
        "reason": "a task with no declared files runs alone"
        if undeclared
        else "they share a file that one of them writes",
    }
