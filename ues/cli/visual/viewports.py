"""`ues visual viewports`."""

import click

from ues.cli.output import emit, json_option
from ues.visual.viewports import MATRIX


@click.command("viewports")
@json_option
def command(as_json: bool) -> None:
    """List the screen sizes of the responsive matrix."""
    lines = ("{id:8} {width}x{height}".format_map(viewport) for viewport in MATRIX)
    emit(MATRIX, lambda: "\n".join(lines), as_json=as_json)
