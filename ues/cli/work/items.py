"""The `ues work` commands on an item as a whole."""

import sys
from pathlib import Path

import click

from ues.cli.output import emit, json_option, root_argument
from ues.cli.work.shared import Step, emit_status, on_item
from ues.workflow.items import leases, progress
from ues.workflow.items.item import WorkItem
from ues.workflow.items.planning import import_plan
from ues.workflow.plans.plan import PlanFile

# The shared option's `--text` switch would collide with a note's.
plain_json_option = click.option(
    "--json/--no-json", "as_json", default=lambda: not sys.stdout.isatty()
)


@click.command(cls=Step)
@click.argument("slug")
@root_argument
@click.option("--goal", default="", help="What will be true at the end.")
@json_option
def init(slug: str, root: Path, goal: str, as_json: bool) -> None:
    """Open a new work item."""
    emit_status(WorkItem.create(root, slug, goal), as_json)


@on_item("plan_file")
@json_option
def plan(item: WorkItem, plan_file: str, as_json: bool) -> None:
    """Import a plan, which then needs approval."""
    import_plan(item, PlanFile.load(Path(plan_file)))
    emit_status(item, as_json)


@on_item()
@json_option
def status(item: WorkItem, as_json: bool) -> None:
    """Show the status of the item and its tasks."""
    emit_status(item, as_json)


@on_item()
@json_option
def resume(item: WorkItem, as_json: bool) -> None:
    """Free the tasks whose owners are gone, and say what comes next."""
    emit_status(item, as_json, progress.resume(item))


@click.command(cls=Step)
@click.argument("slug")
@root_argument
@click.option("--force", is_flag=True, help="Free every running task.")
@click.option(
    "--accept-lost-events",
    is_flag=True,
    help="Go on with a journal that lost its last lines. The plan then needs approval again.",
)
@json_option
def recover(slug: str, root: Path, force: bool, accept_lost_events: bool, as_json: bool) -> None:
    """Free the tasks whose owners are gone."""
    if accept_lost_events and (damaged := WorkItem(root, slug)).exists():
        damaged.accept_lost_events()
    item = WorkItem.open(root, slug)
    recovered = leases.recover(item, force=force)
    emit_status(item, as_json, progress.status(item) | {"recovered": recovered})


@on_item()
@click.option(
    "--limit", type=click.IntRange(1), default=200, show_default=True, help="How many events."
)
@json_option
def events(item: WorkItem, limit: int, as_json: bool) -> None:
    """Print the latest events, oldest first."""
    found = item.journal.latest(limit)
    lines = (" ".join(str(each.get(key, "")) for key in ("at", "type", "task")) for each in found)
    emit(found, lambda: "\n".join(lines), as_json=as_json)


@on_item()
@click.option("--text", required=True, help="The decision.")
@plain_json_option
def decision(item: WorkItem, text: str, as_json: bool) -> None:
    """Record a choice, which later executors are told."""
    progress.add_note(item, "decisions", text)
    emit_status(item, as_json)


@on_item()
@click.option("--text", required=True, help="What blocks the work.")
@plain_json_option
def block(item: WorkItem, text: str, as_json: bool) -> None:
    """Record a blocker. No task starts, and the item does not close, until it is gone."""
    progress.add_note(item, "blockers", text)
    emit_status(item, as_json)


@on_item()
@click.option("--text", help="The blocker's exact text; by default all are removed.")
@plain_json_option
def unblock(item: WorkItem, text: str | None, as_json: bool) -> None:
    """Remove a blocker."""
    progress.unblock(item, text)
    emit_status(item, as_json)


COMMANDS = (init, plan, status, resume, recover, events, decision, block, unblock)
