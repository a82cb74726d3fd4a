"""`ues task-graph`."""

from pathlib import Path

import click

from ues.cli.output import FILE, emit, json_option
from ues.errors import counted
from ues.workflow.plans.plan import PlanFile
from ues.workflow.plans.task_graph import TaskGraph, task_graph


@click.command("task-graph")
@click.argument("plan", type=FILE)
@json_option
def command(plan: Path, as_json: bool) -> None:
    """Validate PLAN and show which of its tasks can run side by side."""
    graph = task_graph(PlanFile.load(plan))
    emit(graph.model_dump(), lambda: _describe(graph), as_json=as_json, holds=graph.valid)


def _describe(graph: TaskGraph) -> str:
    lines = [f"error: {error}" for error in graph.errors]
    lines += [f"warning: {warning}" for warning in graph.warnings]
    lines += [f"wave {index}: {', '.join(wave)}" for index, wave in enumerate(graph.safe_waves)]
    lines += [
        f"{wait.task} waits for {', '.join(wait.conflicts_with)}: {wait.reason}"
        for wait in graph.serialized
    ]
    verdict = "valid" if graph.valid else "not valid"
    return "\n".join([*lines, f"{counted(graph.task_count, 'task')}, {verdict}"])
