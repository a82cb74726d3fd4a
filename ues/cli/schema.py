"""`ues schema`."""

import json
from pathlib import Path

import click

from ues.cli.output import FILE
from ues.outputs import check_output, json_kind, write_output
from ues.schemas import MODELS, schema_of

_SCHEMA = json_kind("schema", lambda data: data.get("title") in [f"UES {name}" for name in MODELS])


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--out", type=FILE, metavar="DIR", help="Write NAME.schema.json; by default all.")
def command(names: tuple[str, ...], out: Path | None) -> None:
    """Print the JSON Schema of a file that you write, for an editor. With no NAME, list them."""
    if not (names or out):
        click.echo("\n".join(MODELS))
        return
    texts = {name: json.dumps(schema_of(name), indent=1) for name in names or MODELS}
    if not out:
        click.echo("\n".join(texts.values()))
        return
    files = {out / f"{name}.schema.json": text for name, text in texts.items()}
    for file in files:
        check_output(file, _SCHEMA)
    for file, text in files.items():
        write_output(file, f"{text}\n", _SCHEMA)
        click.echo(file)
