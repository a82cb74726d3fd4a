"""`ues run`."""

import sys
import threading
from pathlib import Path

import click

from ues.cli.output import FILE, FOLDER, emit, json_option
from ues.cli.work.shared import Step
from ues.errors import counted
from ues.settings import Project
from ues.workflow.dispatch import OnProgress, crew_for
from ues.workflow.item import WorkItem
from ues.workflow.plan import PlanFile
from ues.workflow.runner import RunReport, adopt_plan, item_for, run_plan
from ues.workflow.scheduler import Limits

_REASON_LINES = 12
_REASONS_SHOWN = 20

concurrency_option = click.option(
    "--max-concurrent", type=click.IntRange(1, 16), default=4, show_default=True
)


@click.command(cls=Step)
@click.argument("plan", type=FILE)
@click.argument("root", metavar="[DIR]", type=FOLDER, required=False)
@click.option("--agent", metavar="NAME", help="The profile that does the tasks.")
@click.option("--model", metavar="ID", help="For first attempts; retries follow the model policy.")
@click.option("--slug", help="The work item; by default it is named after the goal.")
@click.option("--approve", is_flag=True, help="Accept a plan that changed since it last ran.")
@click.option(
    "--accept-edits", is_flag=True, help="What changed in the project during earlier runs is yours."
)
@concurrency_option
@click.option("--max-attempts", type=click.IntRange(1, 20), help="By default 3; 2 at high risk.")
@click.option("--timeout-ms", type=click.IntRange(1), help="For each session of an agent.")
@click.option("--stall-ms", type=click.IntRange(1), help="Without progress.")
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

    PLAN's verification lines run in your shell, so read a plan that is not yours.
    """
    source, project = PlanFile.load(plan), Project(root.resolve()) if root else Project.find()
    crew = crew_for(project, agent, model, timeout_ms=timeout_ms, stall_ms=stall_ms)
    item = item_for(project.root, source, slug)
    adopt_plan(item, source, approve=approve)
    limits = Limits(max_concurrent=max_concurrent)
    report = run_plan(
        item,
        crew,
        limits=limits,
        max_attempts=max_attempts,
        accept_edits=accept_edits,
        on_progress=progress_lines(item),
    )
    emit_report(report, as_json)


def progress_lines(item: WorkItem) -> OnProgress:
    """On stderr, so that stdout stays JSON."""
    lock = threading.Lock()

    def show(task_id: str, text: str) -> None:
        state = item.state
        count = f"[{len(state.tasks) - len(state.unfinished)}/{len(state.tasks)}]"
        with lock:
            print(count, f"{task_id}: {text}" if task_id else text, file=sys.stderr, flush=True)

    return show


def emit_report(report: RunReport, as_json: bool) -> None:
    shown = report.to_json()

    def text() -> str:
        lines = [f"warning: {warning}" for warning in shown["warnings"]]
        for task_id, reason in list(report.reasons.items())[:_REASONS_SHOWN]:
            first, *rest = reason.splitlines()
            lines.append(f"{task_id}: {first}" if task_id else first)
            lines += [f"    {line}" for line in rest[-_REASON_LINES:]]
        done = sum(task["status"] == "completed" for task in shown["tasks"].values())
        verdict = "completed" if report.completed else "not completed"
        verdict += " (synthetic)" * shown["synthetic"]
        total = counted(len(shown["tasks"]), "task")
        return "\n".join([*lines, f"{shown['slug']}: {verdict}, {done} of {total} verified"])

    emit(shown, text, as_json=as_json, holds=report.completed)
