"""What all commands share: their common parameters, how they print, and how they exit."""

import atexit
import gc
import io
import json
import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import click

from ues.errors import UesError

CHECK_FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
_MAX_INDENTED_CHARS = 100_000

FILE = click.Path(path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

root_argument = click.argument("root", metavar="[DIR]", type=FOLDER, default=".")
json_option = click.option(
    "--json/--text",
    "as_json",
    default=lambda: not sys.stdout.isatty(),
    help="Print JSON (the default when piped) or text for people.",
)


class Number(click.FloatRange):
    """A finite number in a range; click's own range lets NaN through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number", param, ctx)
        return number


def text_or_stdin(argument: str) -> str:
    """`-` stands for standard input."""
    if argument != "-":
        return argument
    return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")


def emit(data: object, text: Callable[[], str], *, as_json: bool, holds: bool = True) -> None:
    """Print a result as JSON or as `text()`, and exit 1 unless it holds."""
    click.echo(_json_text(data) if as_json else text())
    if not holds:
        raise click.exceptions.Exit(CHECK_FAILED)


def _json_text(data: object) -> str:
    """Indenting is five times slower, so it is kept for what a person might read."""
    dumps = partial(json.dumps, data, ensure_ascii=False, allow_nan=False)
    return one_line if len(one_line := dumps()) > _MAX_INDENTED_CHARS else dumps(indent=2)


def run(command: click.Command) -> NoReturn:
    """Run a command as a program; bad input ends it with one line and no traceback."""
    # Imports and parsed files are many objects and no garbage, during the run and at its end.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        sys.exit(command.main(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
    except click.ClickException as error:
        print_to_stderr("error", error.format_message())
    except (UesError, OSError) as error:
        print_to_stderr("error", str(error))
    except click.Abort:
        sys.exit(INTERRUPTED)
    sys.exit(BAD_INPUT)


def print_to_stderr(label: str, message: str) -> None:
    from ues.redaction import redact

    click.echo(f"{label}: {' '.join(redact(message).split())}", err=True)
