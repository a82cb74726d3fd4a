"""`ues hermes`."""

import click

from ues.cli.output import emit, json_option
from ues.cli.run import concurrency_option, emit_report, progress_lines
from ues.cli.work.shared import on_item
from ues.settings import Project
from ues.workflow.execution import hermes
from ues.workflow.execution.dispatch import dispatch_task
from ues.workflow.execution.runner import run_plan
from ues.workflow.items.item import WorkItem
from ues.workflow.plans.scheduler import WaveLimits


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show whether Hermes is installed. Nothing else needs it."""
    found = hermes.status(Project.find())
    emit(found.model_dump(), lambda: found.version or found.error or "", as_json=as_json)


@on_item("task")
def prompt(item: WorkItem, task: str) -> None:
    """Print what Hermes would be told about TASK."""
    click.echo(hermes.task_prompt(item, task))


@on_item()
@concurrency_option
@json_option
def workflow(item: WorkItem, max_concurrent: int, as_json: bool) -> None:
    """Print the sidecar's terms, the schedule, and a bounded prompt for the open tasks."""
    shown = hermes.workflow(item, WaveLimits(max_concurrent=max_concurrent))
    emit(shown.model_dump(), lambda: shown.prompt, as_json=as_json)


@on_item("task")
@json_option
def exec(item: WorkItem, task: str, as_json: bool) -> None:
    """Let Hermes make one attempt at TASK, in a worktree. It counts only once verified."""
    result = dispatch_task(item, task, hermes.selector(item), on_progress=progress_lines(item))
    text = "\n".join(filter(None, (result.output, result.reason, f"{task}: {result.status}")))
    emit(result.model_dump(), lambda: text, as_json=as_json, holds=result.status == "completed")


@on_item()
@concurrency_option
@json_option
def exec_workflow(item: WorkItem, max_concurrent: int, as_json: bool) -> None:
    """Run the approved plan as `ues run` does, with a fresh Hermes for each task."""
    limits, selector = WaveLimits(max_concurrent=max_concurrent), hermes.selector(item)
    emit_report(run_plan(item, selector, limits=limits, on_progress=progress_lines(item)), as_json)


command = click.Group(
    "hermes",
    commands=[status, prompt, workflow, exec, exec_workflow],
    help="Hand tasks of a work item to the optional Hermes sidecar.",
)
