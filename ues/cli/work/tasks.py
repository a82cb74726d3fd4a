"""The `ues work` commands on one task."""

import click

from ues.cli.output import CHECK_FAILED, emit, json_option
from ues.cli.work.shared import Step, evidence_option, on_item, report_option, run_id_option
from ues.errors import first_few
from ues.workflow.items import checks, gates, leases, progress
from ues.workflow.items.item import WorkItem
from ues.workflow.items.state import TaskRecord

_ARGV = "ues.work.argv"

lease_option = click.option(
    "--lease-ms",
    type=click.IntRange(1, leases.MAX_LEASE_MS),
    default=leases.LEASE_MS,
    help="How long the lease lasts. At least 30000 is granted.",
)


class _StepWithCommand(Step):
    """click drops `--`, and could then not tell [DIR] from the command's first word."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[_ARGV] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])


def _emit_record(task: str, record: TaskRecord, as_json: bool) -> None:
    emit({"task": task, **record}, lambda: f"{task}: {record['status']}", as_json=as_json)


@on_item("task")
@lease_option
@json_option
def start(item: WorkItem, task: str, lease_ms: int, as_json: bool) -> None:
    """Take a task's lease, and print its run id and context pack."""
    from ues.workflow.items.context_pack import start_with_pack

    started = start_with_pack(item, task, lease_ms)
    text = f"{started['contextPack']['taskBrief']}\nrun id: {started['record']['runId']}"
    emit(started, lambda: text, as_json=as_json)


@on_item("task")
@run_id_option
@lease_option
@json_option
def heartbeat(item: WorkItem, task: str, run_id: str, lease_ms: int, as_json: bool) -> None:
    """Renew a lease."""
    _emit_record(task, leases.heartbeat(item, task, run_id, lease_ms), as_json)


@on_item("task")
@run_id_option
@click.option("--session-id", required=True, help="The client's id of the session.")
@click.option("--execution-dir", help="Where it works, for the record.")
@click.option("--sandbox-dir", help="Its sandbox, for the record.")
@json_option
def attach_session(item: WorkItem, task: str, as_json: bool, **given: str) -> None:
    """Note which agent session works on a task."""
    _emit_record(task, leases.attach_session(item, task, **given), as_json)


@on_item("task", cls=_StepWithCommand)
@run_id_option
@json_option
def verify_command(item: WorkItem, task: str, run_id: str, as_json: bool) -> None:
    """Run the command after `--`, or else all of the task's checks, and keep receipts.

    It exits as the command did. Only the plan's own checks count toward completion.
    """
    context = click.get_current_context()
    results = checks.verify_command(item, task, run_id, context.meta[_ARGV])
    last, output = results[-1].receipt, "".join(result.output for result in results)
    shown = {"receipt": last, "output": output, "receipts": [each.receipt for each in results]}
    emit(shown, lambda: output + ("passed" if last["passed"] else "failed"), as_json=as_json)
    disturbed = [path for each in results for path in each.receipt["disturbed"]]
    if not last["check"]:
        own = "; ".join(item.task(task).checks)
        click.echo(f"note: this completes nothing, since the plan asks for: {own}", err=True)
    elif disturbed:
        click.echo(f"note: run the checks again, as {first_few(disturbed)} changed", err=True)
    elif objection := results[-1].objection:
        click.echo(f"note: the check {objection}", err=True)
    if not last["passed"]:
        context.exit(max(last["exitCode"] or 0, CHECK_FAILED))


@on_item("task")
@run_id_option
@evidence_option
@report_option
@json_option
def complete(
    item: WorkItem, task: str, run_id: str, evidence: str, report: str | None, as_json: bool
) -> None:
    """Complete a task whose own checks have passed on the workspace as it is now."""
    _emit_record(task, gates.complete(item, task, run_id, evidence, report), as_json)


@on_item("task")
@run_id_option
@click.option("--reason", required=True, help="The next attempt is shown this.")
@json_option
def fail(item: WorkItem, task: str, run_id: str, reason: str, as_json: bool) -> None:
    """End an attempt that did not work."""
    _emit_record(task, leases.fail(item, task, run_id, reason), as_json)


@on_item("task")
@click.option("--force", is_flag=True, help="Even if its lease has not expired.")
@click.option("--reason", help="Why, for the record.")
@json_option
def recover_task(item: WorkItem, task: str, force: bool, reason: str | None, as_json: bool) -> None:
    """Free one running task."""
    _emit_record(task, leases.recover_task(item, task, force=force, reason=reason), as_json)


@on_item("task")
@run_id_option
@click.option("--reason", default="pre-compaction", show_default=True, help="Why, for the record.")
@json_option
def checkpoint(item: WorkItem, task: str, run_id: str, reason: str, as_json: bool) -> None:
    """Save the next action, before a context is compacted."""
    saved = progress.checkpoint(item, task, run_id, reason)
    emit(saved, lambda: saved["nextAction"]["instruction"], as_json=as_json)


@on_item("task")
@run_id_option
@click.option("--reason", default="", help="Why, for the record.")
@json_option
def checkpoint_resumed(item: WorkItem, task: str, run_id: str, reason: str, as_json: bool) -> None:
    """Note that work went on after the checkpoint."""
    saved = progress.checkpoint_resumed(item, task, run_id, reason)
    emit(saved, lambda: f"{task}: resumed", as_json=as_json)


COMMANDS = (
    *(start, heartbeat, attach_session, verify_command, complete, fail),
    *(recover_task, checkpoint, checkpoint_resumed),
)
