"""`ues ui layout`."""

from pathlib import Path
from typing import Any

import click

from ues.cli.output import FILE, Number, emit, json_option
from ues.errors import counted
from ues.visual.findings import describe
from ues.visual.layout import check_layout_file
from ues.visual.viewports import MIN_TOUCH, OVERLAP_RATIO


@click.command("layout")
@click.argument("boxes", type=FILE)
@click.option("--width", type=Number(1), help="Of the viewport; by default the file's.")
@click.option("--height", type=Number(1), help="Of the viewport; by default the file's.")
@click.option(
    "--min-touch",
    type=Number(0),
    default=MIN_TOUCH,
    show_default=True,
    help="The smallest size of a control, in pixels.",
)
@click.option(
    "--overlap-ratio",
    type=Number(0, 1),
    default=OVERLAP_RATIO,
    show_default=True,
    help="The share by which two boxes may overlap.",
)
@json_option
def command(boxes: Path, as_json: bool, **options: Any) -> None:
    """Check the boxes in BOXES, such as `browser inspect` prints."""
    report = check_layout_file(boxes, **options)
    passed = f"PASS: {counted(report.element_count, 'element')}"
    emit(
        report.model_dump(mode="json"),
        lambda: f"FAIL\n{describe(report.findings)}" if report.issues else passed,
        as_json=as_json,
        holds=not report.issues,
    )
