"""The `ues work` commands that approve a plan and close an item."""

import json
from pathlib import Path
from typing import Any, get_args

import click

from ues.cli.output import FILE, emit, json_option
from ues.cli.work.shared import emit_status, evidence_option, on_item, report_option
from ues.workflow.items import gates
from ues.workflow.items.gates import GateReceipt
from ues.workflow.items.item import WorkItem
from ues.workflow.items.state import ReviewVerdict

verdict_option = click.option(
    "--verdict",
    type=click.Choice(get_args(ReviewVerdict), case_sensitive=False),
    required=True,
    help="The reviewer's verdict.",
)
receipt_option = click.option(
    "--receipt-file", type=FILE, help="From gate-receipt. A strict plan needs one."
)


@on_item("gate")
@verdict_option
@evidence_option
@click.option("--verifier", help="The name of the reviewer.")
@click.option("--session-id", help="The reviewer's session, for the record.")
@click.option("--run-id", help="The reviewer's run, for the record.")
@report_option
@click.option("--out", type=FILE, help="Also write the receipt here.")
@json_option
def gate_receipt(item: WorkItem, gate: str, as_json: bool, **given: Any) -> None:
    """Bind a verdict to the plan or to the workspace. GATE is `plan` or `integration`."""
    if gate not in get_args(gates.Gate):
        raise click.UsageError(f"GATE is plan or integration, not {gate!r}")
    receipt = gates.gate_receipt(item, "plan" if gate == "plan" else "integration", **given)
    shown = receipt.model_dump()
    emit(shown, lambda: json.dumps(shown, indent=2), as_json=as_json)


@on_item()
@evidence_option
@receipt_option
@json_option
def approve_plan(item: WorkItem, evidence: str, receipt_file: Path | None, as_json: bool) -> None:
    """Approve the plan as it is now."""
    gates.approve_plan(item, evidence, GateReceipt.load(receipt_file) if receipt_file else None)
    emit_status(item, as_json)


@on_item()
@verdict_option
@evidence_option
@report_option
@receipt_option
@json_option
def verify_integration(item: WorkItem, as_json: bool, **given: Any) -> None:
    """Record the verdict on the whole plan. A PASS runs every check of the plan again."""
    result = gates.verify_integration(item, **given)
    text = f"{result['verdict']}: {result['evidence']}"
    emit(result, lambda: text, as_json=as_json, holds=result["verdict"] == "PASS")


@on_item()
@evidence_option
@json_option
def finalize(item: WorkItem, evidence: str, as_json: bool) -> None:
    """Close the item, if nothing has changed since integration passed."""
    gates.finalize(item, evidence)
    emit_status(item, as_json)


COMMANDS = (gate_receipt, approve_plan, verify_integration, finalize)
