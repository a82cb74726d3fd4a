"""`ues schema`."""

import json
from pathlib import Path

import click

from ues.cli.output import FILE
from ues.files import write_atomically
from ues.schemas import MODELS, schema_of


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--out", type=FILE, metavar="DIR", help="Write NAME.schema.json; by default all.")
def command(names: tuple[str, ...], out: Path | None) -> None:
    """Print the JSON Schema of a file that you write, for an editor. With no NAME, list them."""
    if not (names or out):
        click.echo("\n".join(MODELS))
        return
    texts = {name: json.dumps(schema_of(name), indent=1) for name in names or MODELS}
    for name, text in texts.items():
        if out:
            write_atomically(file := out / f"{name}.schema.json", f"{text}\n")
        click.echo(file if out else text)
