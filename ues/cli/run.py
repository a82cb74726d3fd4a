"""`ues run`."""

import sys
import threading
from pathlib import Path

import click

from ues.cli.output import FILE, FOLDER, emit, json_option
from ues.cli.work.shared import Step
from ues.errors import counted
from ues.settings import Project
from ues.workflow.execution.dispatch import OnProgress, agent_selector
from ues.workflow.execution.runner import RunReport, adopt_plan, item_for, run_plan
from ues.workflow.items.item import WorkItem
from ues.workflow.plans.plan import PlanFile
from ues.workflow.plans.scheduler import WaveLimits

_REASON_LINES = 12
_REASONS_SHOWN = 20

concurrency_option = click.option(
    "--max-concurrent",
    type=click.IntRange(1, 16),
    default=4,
    show_default=True,
    help="Tasks in a wave.",
)


@click.command(cls=Step)
@click.argument("plan", type=FILE)
@click.argument("root", metavar="[DIR]", type=FOLDER, required=False)
@click.option(
    "--agent",
    metavar="NAME",
    help="The profile that does the tasks. By default the setting workflow.agent.",
)
@click.option("--model", metavar="ID", help="For first attempts; retries follow the model policy.")
@click.option("--slug", help="The work item; by default it is named after the goal.")
@click.option(
    "--approve",
    is_flag=True,
    help="Accept a plan that changed since it last ran. Unchanged tasks keep their records.",
)
@click.option(
    "--accept-edits",
    is_flag=True,
    help="Confirm that you made the edits that earlier runs noticed.",
)
@concurrency_option
@click.option(
    "--max-attempts",
    type=click.IntRange(1, 20),
    help="For each task: by default 3, or 2 at high risk.",
)
@click.option(
    "--timeout-ms",
    type=click.IntRange(1),
    help="The time limit of each agent session. By default the profile's, else 10 minutes, or "
    "20 for long-horizon work.",
)
@click.option(
    "--stall-ms",
    type=click.IntRange(1),
    help="How long an agent may make no progress, apart from its tools. By default the "
    "profile's, else 60 s for OpenCode and 300 s for other clients.",
)
@json_option
def command(
    *,
    plan: Path,
    root: Path | None,
    agent: str | None,
    model: str | None,
    slug: str | None,
    approve: bool,
    accept_edits: bool,
    max_concurrent: int,
    max_attempts: int | None,
    timeout_ms: int | None,
    stall_ms: int | None,
    as_json: bool,
) -> None:
    """Run PLAN to verified completion. The same command resumes it.

    PLAN's checks are shell commands that can read your files and change the project, so read
    a plan that is not yours.
    """
    source, project = PlanFile.load(plan), Project(root.resolve()) if root else Project.find()
    selector = agent_selector(project, agent, model, timeout_ms=timeout_ms, stall_ms=stall_ms)
    item = item_for(project.root, source, slug)
    adopt_plan(item, source, approve=approve)
    limits = WaveLimits(max_concurrent=max_concurrent)
    report = run_plan(
        item,
        selector,
        limits=limits,
        max_attempts=max_attempts,
        accept_edits=accept_edits,
        on_progress=progress_lines(item),
    )
    emit_report(report, as_json)


def progress_lines(item: WorkItem) -> OnProgress:
    """A callback that prints progress on stderr, so that stdout stays JSON."""
    lock = threading.Lock()

    def show(task_id: str, text: str) -> None:
        state = item.state
        count = f"[{len(state.tasks) - len(state.unfinished)}/{len(state.tasks)}]"
        with lock:
            print(count, f"{task_id}: {text}" if task_id else text, file=sys.stderr, flush=True)

    return show


def emit_report(report: RunReport, as_json: bool) -> None:
    emit(report.model_dump(), lambda: _describe(report), as_json=as_json, holds=report.completed)


def _describe(report: RunReport) -> str:
    lines = [f"warning: {warning}" for warning in report.warnings]
    reasons = [f"{name}: {task.reason}" for name, task in report.tasks.items() if task.reason]
    for reason in filter(None, (*reasons[:_REASONS_SHOWN], report.reason)):
        first, *rest = reason.splitlines()
        lines += [first, *(f"    {line}" for line in rest[-_REASON_LINES:])]
    done = sum(task.status == "completed" for task in report.tasks.values())
    verdict = "completed" if report.completed else "not completed"
    if report.synthetic:
        verdict += " (synthetic)"
    total = counted(len(report.tasks), "task")
    return "\n".join([*lines, f"{report.slug}: {verdict}, {done} of {total} verified"])
