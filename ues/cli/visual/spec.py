"""`ues visual spec`."""

from pathlib import Path

import click

from ues.cli.output import FILE, emit, json_option
from ues.documents import Document
from ues.errors import counted
from ues.visual.spec import VisualSpec
from ues.visual.validation import spec_errors


@click.command("spec")
@click.argument("file", type=FILE)
@json_option
def command(file: Path, as_json: bool) -> None:
    """Validate FILE and print it with its defaults."""
    document = Document.load(file)
    errors = spec_errors(document)
    spec = None if errors else VisualSpec.of(document)
    emit(
        {"valid": not errors, "errors": errors, "spec": spec and spec.to_json()},
        lambda: f"valid: {counted(len(spec.elements), 'element')}" if spec else "\n".join(errors),
        as_json=as_json,
        holds=not errors,
    )
