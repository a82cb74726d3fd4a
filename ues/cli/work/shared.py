"""What the commands on a work item have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ues.cli.output import CHECK_FAILED, FILE, FOLDER, emit, print_to_stderr
from ues.files import read_text
from ues.workflow.items.item import WorkItem
from ues.workflow.items.progress import status
from ues.workflow.items.state import Json
from ues.workflow.locks import RefusedError

_TASKS_SHOWN = 40

run_id_option = click.option("--run-id", required=True, help="As `start` printed it.")
evidence_option = click.option("--evidence", default="", help="What was checked, and the result.")
report_option = click.option(
    "--report-file",
    "report",
    type=FILE,
    callback=lambda _context, _parameter, file: file and read_text(file),
    help="A longer report, saved under reports/.",
)


class Step(click.Command):
    """A command whose refusal exits 1, like a failed check, since it is not a usage error."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RefusedError as error:
            print_to_stderr("refused", str(error))
            ctx.exit(CHECK_FAILED)


def on_item(*names: str, cls: type[Step] = Step) -> Callable[[Callable[..., None]], click.Command]:
    """A command that takes SLUG, `names` and [DIR]. Its function gets the item first."""

    def decorate(function: Callable[..., None]) -> click.Command:
        command = click.command(function.__name__.replace("_", "-"), cls=cls)(function)
        arguments = [click.Argument([name]) for name in ("slug", *names)]
        folder = click.Argument(["root"], metavar="[DIR]", type=FOLDER, default=".")
        command.params[:0] = [*arguments, folder]

        def with_item(slug: str, root: Path, **given: Any) -> None:
            function(WorkItem.open(root, slug), **given)

        command.callback = with_item
        return command

    return decorate


def emit_status(item: WorkItem, as_json: bool, view: Json | None = None) -> None:
    view = view or status(item)
    emit(view, lambda: _status_text(view), as_json=as_json)


def _status_text(view: Json) -> str:
    counts = ", ".join(f"{number} {name}" for name, number in view["counts"].items() if number)
    lines = [f"{view['slug']}: {view['status']}" + (f" ({counts})" if counts else "")]
    open_tasks = [each for each in view["tasks"].items() if each[1]["status"] != "completed"]
    open_tasks.sort(key=lambda each: each[1]["status"] == "pending")
    for task_id, record in open_tasks[:_TASKS_SHOWN]:
        failure = record["lastFailure"]
        cause = f", last: {failure['reason'].strip().splitlines()[0]}" if failure else ""
        lines.append(f"  {task_id}: {record['status']}{cause}")
    lines += [f"blocked: {blocker['text']}" for blocker in view["blockers"]]
    return "\n".join([*lines, f"next: {view['nextAction']}"])
