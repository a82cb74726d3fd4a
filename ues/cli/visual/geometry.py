"""`ues visual geometry`."""

from pathlib import Path

import click

from ues.cli.output import FILE, emit, json_option
from ues.errors import counted
from ues.visual.capture import Capture
from ues.visual.elements import GeometryReceipt, check_capture
from ues.visual.findings import describe, directives
from ues.visual.spec import VisualSpec


@click.command("geometry")
@click.argument("spec", type=FILE)
@click.argument("actual", type=FILE)
@json_option
def command(spec: Path, actual: Path, as_json: bool) -> None:
    """Check the boxes in ACTUAL, such as `browser inspect` prints, against SPEC."""
    receipt = check_capture(VisualSpec.load(spec), Capture.load(actual), semantics=False)
    emit(receipt.to_json(), lambda: _describe(receipt), as_json=as_json, holds=receipt.passed)


def _describe(receipt: GeometryReceipt) -> str:
    if receipt.passed:
        return f"PASS: {counted(len(receipt.elements), 'element')}"
    fixes = (f"fix: {directive}" for directive in directives(receipt.findings))
    return "\n".join(["FAIL", describe(receipt.findings), *fixes])
