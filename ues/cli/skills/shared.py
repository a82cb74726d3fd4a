"""What the commands that run an agent client have in common: options, caps and progress."""

import sys
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ues.cli.output import FOLDER, Number
from ues.evals.options import LiveOptions, RunOptions
from ues.evals.verdicts.options import DEFAULT_JOBS, Limits, Progress
from ues.settings import Project

_CONFIRMED_TRIALS = 200
_PROGRESS_STEP = 25

Command = Callable[..., None]

skills_option = click.option(
    "--skills",
    "folders",
    metavar="DIR",
    multiple=True,
    type=FOLDER,
    callback=lambda _context, _option, folders: tuple(map(Path.resolve, folders)),
    help="The catalog. By default it is found in the project. Repeatable.",
)
yes_option = click.option("--yes", is_flag=True, help="Start a large run without asking.")


def agent_options(command: Command) -> Command:
    """For the commands that always need an agent."""
    click.option("--fresh", is_flag=True, help="Do not reuse earlier answers and trials.")(command)
    click.option("--model", metavar="ID", help="By default the recorded one, or the client's.")(
        command
    )
    return click.option(
        "--agent", metavar="NAME", required=True, help="claude, codex, opencode or a profile."
    )(command)


def author_options(agent: str, model: str | None, folders: tuple[Path, ...]) -> RunOptions:
    """The options of a run in which this agent judges."""
    from ues.evals.verdicts.updating import chosen_model

    project = Project.find()
    return RunOptions(
        project=project,
        skills=folders,
        model=chosen_model(project, agent, model),
        live=LiveOptions(agent=agent, records_triggers=True),
    )


def limit_options(
    *, max_trials: int | None = None, runs_trials: bool = True
) -> Callable[[Command], Command]:
    """Adds the caps, and hands them to the command as `limits`."""
    whole = click.IntRange(min=1)
    options = [
        click.option(
            "--jobs",
            metavar="N",
            type=click.IntRange(1, 64),
            default=DEFAULT_JOBS,
            help=f"Trials that run side by side. Default: {DEFAULT_JOBS}.",
        ),
        click.option(
            "--max-trials",
            metavar="N",
            type=whole,
            default=max_trials,
            show_default=True,
            help="Stop after this many trials.",
        ),
        click.option("--max-tokens", metavar="N", type=whole, help="Stop at this many tokens."),
        click.option(
            "--max-cost",
            metavar="USD",
            type=Number(min=0, min_open=True),
            help="Stop at this estimated cost.",
        ),
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_limits(**values: Any) -> None:
            caps = {field.name: values.pop(field.name, field.default) for field in fields(Limits)}
            command(limits=Limits(**caps), **values)

        for option in reversed(options if runs_trials else options[2:]):
            option(with_limits)
        return with_limits

    return decorate


class TerminalProgress(Progress):
    """Writes to stderr, which leaves stdout to the result."""

    def __init__(self, *, confirm: bool) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._confirms = confirm and self._is_terminal and sys.stdin.isatty()

    def announce(self, text: str, trials: int) -> None:
        click.echo(text, err=True)
        if self._confirms and trials >= _CONFIRMED_TRIALS:
            click.confirm("Start?", default=True, abort=True, err=True)

    def advance(self, done: int, total: int) -> None:
        line = f"  {done:,} of {total:,}"
        if self._is_terminal:
            click.echo(f"\r{line}", err=True, nl=done == total)
        elif done % _PROGRESS_STEP == 0:
            click.echo(line, err=True)
