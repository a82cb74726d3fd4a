"""`ues visual crop`."""

from pathlib import Path

import click

from ues.cli.output import FILE, Number, emit, json_option
from ues.outputs import write_output
from ues.visual.box import Box
from ues.visual.outputs import IMAGE
from ues.visual.png import Png, stamped
from ues.visual.raster import crop, encode


@click.command("crop")
@click.argument("image", type=FILE)
@click.argument("output", type=FILE)
@click.option("--x", type=Number(), default=0, show_default=True, help="The left edge, in pixels.")
@click.option("--y", type=Number(), default=0, show_default=True, help="The top edge, in pixels.")
@click.option(
    "--width", type=Number(0, min_open=True), default=1, show_default=True, help="In pixels."
)
@click.option(
    "--height", type=Number(0, min_open=True), default=1, show_default=True, help="In pixels."
)
@json_option
def command(image: Path, output: Path, as_json: bool, **sides: float) -> None:
    """Write a region of IMAGE to OUTPUT as RGBA, clipped to the image."""
    pixels = crop(Png.load(image), Box(**sides))
    write_output(output, stamped(encode(pixels)), IMAGE, inputs=[image])
    height, width = pixels.shape[:2]
    data = {"file": str(output), "width": width, "height": height}
    emit(data, lambda: f"wrote {output}, {width}x{height}", as_json=as_json)
