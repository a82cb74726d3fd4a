"""`ues ui layout`."""

from pathlib import Path
from typing import Any

import click

from ues.cli.output import FILE, Number, emit, json_option
from ues.errors import InputError, counted
from ues.visual.capture import Capture
from ues.visual.findings import describe
from ues.visual.layout import check_layout
from ues.visual.viewports import MIN_TOUCH, OVERLAP_RATIO


@click.command("layout")
@click.argument("boxes", type=FILE)
@click.option("--width", type=Number(1), help="Of the viewport; by default the file's.")
@click.option("--height", type=Number(1), help="Of the viewport; by default the file's.")
@click.option("--min-touch", type=Number(0), default=MIN_TOUCH, show_default=True)
@click.option("--overlap-ratio", type=Number(0, 1), default=OVERLAP_RATIO, show_default=True)
@json_option
def command(
    boxes: Path, width: float | None, height: float | None, as_json: bool, **limits: Any
) -> None:
    """Check the boxes in BOXES, such as `browser inspect` prints."""
    capture = Capture.load(boxes)
    if capture.viewport:
        width, height = width or capture.viewport.width, height or capture.viewport.height
    if not width:
        raise InputError(boxes, "has no viewport; give --width and --height")
    report = check_layout(capture.elements, width, height, omitted=capture.omitted, **limits)
    passed = f"PASS: {counted(report.element_count, 'element')}"
    emit(
        report.to_json(),
        lambda: f"FAIL\n{describe(report.findings)}" if report.issues else passed,
        as_json=as_json,
        holds=not report.issues,
    )
