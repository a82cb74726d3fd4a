"""`ues visual compare`."""

from pathlib import Path
from typing import Any

import click

from ues.cli.output import FILE, Number, emit, json_option
from ues.json_data import json_data
from ues.visual.pixels import DEFAULT_THRESHOLD, compare_images


@click.command("compare")
@click.argument("expected", type=FILE)
@click.argument("actual", type=FILE)
@click.option(
    "--threshold",
    type=click.IntRange(0, 255),
    default=DEFAULT_THRESHOLD,
    show_default=True,
    help="A pixel differs when a channel differs by more than this.",
)
@click.option(
    "--max-diff-ratio",
    type=Number(0, 1),
    default=0,
    show_default=True,
    help="The fraction of pixels that may differ.",
)
@click.option("--ignore-antialiasing", is_flag=True, help="Allow edges that moved by a pixel.")
@click.option("--min-ssim", type=Number(0, 1), help="Also require this structural similarity.")
@click.option(
    "--images",
    type=click.Path(file_okay=False, path_type=Path),
    help="On a failure, write the diff and a crop of each changed region into this folder.",
)
@json_option
def command(expected: Path, actual: Path, images: Path | None, as_json: bool, **rule: Any) -> None:
    """Compare two PNG images pixel by pixel."""
    diff = compare_images(expected, actual, **rule)
    data = json_data(diff.report())
    lines = [f"{data['verdict']}: {diff.describe()}"]
    if images and not diff.passed:
        from ues.visual.pictures import write_pictures

        pictures = write_pictures(diff, images / actual.stem)
        data |= json_data(pictures)
        lines += [*pictures.describe_regions(), *pictures.describe_files()]
    emit(data, lambda: "\n".join(lines), as_json=as_json, holds=diff.passed)
