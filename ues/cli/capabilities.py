"""`ues capabilities`."""

import click

from ues.cli.output import emit, json_option
from ues.cli.task_policy import FLAGS_ARE_TEXT, task_argument
from ues.json_data import json_data
from ues.models.requirements import CAPABILITIES, Requirements, infer_requirements


@click.command("capabilities", context_settings=FLAGS_ARE_TEXT)
@task_argument
@json_option
def command(text: str, as_json: bool) -> None:
    """Say what a model must be able to do for the task in TEXT."""
    needs = infer_requirements(text)
    emit(json_data(needs.report()), lambda: _describe(needs), as_json=as_json)


def _describe(needs: Requirements) -> str:
    required = ", ".join(name for name in CAPABILITIES if name in needs.required)
    return f"required  {required}\ntags      {', '.join(needs.tags) or 'none'}"
