"""`ues init`."""

from pathlib import Path

import click

from ues.cli.output import FOLDER, emit, json_option
from ues.errors import location
from ues.evals.triggers.starter import CASES, WORKFLOW, start
from ues.settings import Project


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=FOLDER)
@json_option
def command(folder: Path | None, as_json: bool) -> None:
    """Write settings, a starter case file and a CI job. Nothing is overwritten.

    DIR is by default the root of the project.
    """
    project = Project(folder.resolve()) if folder else Project.find()
    done = start(project)
    steps = [f"add prompts to {CASES}, then run: ues skills test"]
    if not done.source and WORKFLOW in done.written:
        steps.append(
            "this UES was not installed from a URL that CI can reach, so set the repository "
            "variable UES_SOURCE to one, as git+https://HOST/PATH@COMMIT"
        )
    lines = [
        *(f"wrote {location(project.root / name)}" for name in done.written),
        *(f"kept  {location(project.root / name)}" for name in done.kept),
        *(f"next: {step}" for step in steps),
    ]
    emit(done._asdict() | {"next": steps}, lambda: "\n".join(lines), as_json=as_json)
