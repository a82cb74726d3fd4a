"""`ues capabilities`."""

import click

from ues.cli.output import emit, json_option
from ues.errors import UesError
from ues.models.requirements import CAPABILITIES, Requirements, infer_requirements


@click.command("capabilities")
@click.argument("text", nargs=-1, required=True)
@json_option
def command(text: tuple[str, ...], as_json: bool) -> None:
    """Say what a model must be able to do for the task in TEXT."""
    task = " ".join(text).strip()
    if not task:
        raise UesError("TEXT is empty: describe the task")
    needs = infer_requirements(task)
    emit(needs.to_json(), lambda: _describe(needs), as_json=as_json)


def _describe(needs: Requirements) -> str:
    required = ", ".join(name for name in CAPABILITIES if name in needs.required)
    return f"required  {required}\ntags      {', '.join(needs.tags) or 'none'}"
