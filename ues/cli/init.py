"""`ues init`."""

from pathlib import Path

import click

from ues.cli.output import FOLDER, emit, json_option
from ues.errors import location
from ues.evals.authoring.starter import CASES, start
from ues.settings import Project


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=FOLDER)
@click.option(
    "--source",
    metavar="URL",
    help="Where the CI job installs UES from. By default, where this one came from.",
)
@json_option
def command(folder: Path | None, source: str | None, as_json: bool) -> None:
    """Write settings, a starter case file and a CI job. Nothing is overwritten.

    DIR is by default the root of the project. The job goes to the root of its git repository.
    """
    project = Project(folder.resolve()) if folder else Project.find()
    done = start(project, source)

    def shown(name: str) -> str:
        return location((project.root / name).resolve())

    steps = [
        f"add prompts to {shown(CASES)}, or draft some: ues skills draft SKILL --agent claude",
        "record the verdicts, which the job replays: ues skills test --agent claude",
    ]
    if not done.source and done.workflow in done.written:
        steps.append(
            f"this UES did not come from a URL that CI can reach, so set UES_SOURCE in "
            f"{shown(done.workflow)} to one, as git+https://HOST/PATH@COMMIT (a repository "
            "variable of that name also works, but not for forks)"
        )
    lines = [
        *(f"wrote {shown(name)}" for name in done.written),
        *(f"kept  {shown(name)}" for name in done.kept),
        *(f"next: {step}" for step in steps),
    ]
    emit(done._asdict() | {"next": steps}, lambda: "\n".join(lines), as_json=as_json)
