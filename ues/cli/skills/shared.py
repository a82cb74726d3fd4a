"""What the commands that run an agent client have in common: options, caps and progress."""

import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ues.cli.output import FOLDER, Number
from ues.evals.verdicts.options import DEFAULT_JOBS, Limits, Progress

_CONFIRMED_TRIALS = 200
_PROGRESS_LINES = 10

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


def limit_options(*, max_trials: int | None = None) -> Callable[[Command], Command]:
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
            help="Stop at this cost, as the client reports it.",
        ),
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_limits(**values: Any) -> None:
            caps = {
                key: values.pop(key) for key in ("jobs", "max_trials", "max_tokens", "max_cost")
            }
            command(limits=Limits(**caps), **values)

        for option in reversed(options):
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
        elif done * _PROGRESS_LINES // total > (done - 1) * _PROGRESS_LINES // total:
            click.echo(line, err=True)
