"""`ues skills test`."""

import os
import shlex
from pathlib import Path

import click

from ues.cli.output import FOLDER, emit, json_option
from ues.evals.options import RunOptions
from ues.evals.suites import OWN_SKILLS, Selection
from ues.evals.triggers.run import Run
from ues.settings import Project


@click.command()
@click.argument("names", metavar="[CASES]...", nargs=-1)
@click.option(
    "--skills",
    "folders",
    metavar="DIR",
    multiple=True,
    type=FOLDER,
    help="The catalog. By default it is found in the project. Repeatable.",
)
@click.option(
    "--router",
    type=click.Choice(["lexical", "semantic", "model"]),
    help="Who predicts triggers. Default: lexical.",
)
@click.option("--model", metavar="ID", help="The model for --router semantic or model.")
@click.option("--only", metavar="TEXT", help="Only cases whose id, or a skill they name, has this.")
@click.option("--all", "show_all", is_flag=True, help="Explain every miss; show every skill.")
@click.option("--update", is_flag=True, help="Accept today's misses, so that only new ones fail.")
@json_option
def command(
    names: tuple[str, ...],
    folders: tuple[Path, ...],
    router: str | None,
    model: str | None,
    only: str | None,
    show_all: bool,
    update: bool,
    as_json: bool,
) -> None:
    """Lint, and test that each prompt fires the right skills.

    CASES are case files or folders of them. With none, the project's skills are linted and the
    case files that their authors keep are found.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its pool takes longer than our sums
    options = RunOptions(
        project=Project.find(),
        skills=tuple(folder.resolve() for folder in folders),
        router=router,
        model=model,
        update=update,
    )
    selection = Selection.load(names or [OWN_SKILLS], options, Path.cwd())
    run = Run.of(selection, only=only, explain_all=show_all)

    chosen = {"--skills": folders, "--router": [router], "--model": [model]}
    flags = [f"{flag}={value}" for flag, values in chosen.items() for value in values if value]
    # Backslashes would be quoted, in a way that Windows' own shell does not read.
    again = shlex.join(
        word.replace(os.sep, "/") for word in ("ues", "skills", "test", *names, *flags)
    )
    emit(run.to_json(), lambda: run.as_text(again), as_json=as_json, holds=run.holds)
