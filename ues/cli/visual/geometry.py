"""`ues visual geometry`."""

from pathlib import Path

import click

from ues.cli.output import FILE, emit, json_option
from ues.errors import counted
from ues.visual.capture import Capture
from ues.visual.elements import GeometryReceipt, check_capture
from ues.visual.findings import describe
from ues.visual.spec import VisualSpec


@click.command("geometry")
@click.argument("spec", type=FILE)
@click.argument("actual", type=FILE)
@json_option
def command(spec: Path, actual: Path, as_json: bool) -> None:
    """Check the boxes in ACTUAL, such as `browser inspect` prints, against SPEC."""
    receipt = check_capture(VisualSpec.load(spec), Capture.load(actual), semantics=False)
    data = receipt.model_dump(mode="json")
    emit(data, lambda: _describe(receipt), as_json=as_json, holds=not receipt.findings)


def _describe(receipt: GeometryReceipt) -> str:
    if not receipt.findings:
        return f"PASS: {counted(len(receipt.elements), 'element')}"
    fixes = (f"fix: {directive}" for directive in receipt.repair_plan.directives)
    return "\n".join(["FAIL", describe(receipt.findings), *fixes])
