"""`ues compare`."""

from pathlib import Path

import click

from ues.cli.output import FILE, Number, json_option
from ues.errors import InputError
from ues.evals.ablation.check import Measure
from ues.evals.comparing.comparison import compare
from ues.evals.comparing.formats import COMPARISON, SUFFIXES, render
from ues.outputs import clear_output, is_stream, write_output


@click.command("compare")
@click.argument("paths", metavar="SUMMARY...", nargs=-1, required=True, type=FILE)
@click.option(
    "--format",
    "shown",
    type=click.Choice(list(dict.fromkeys(SUFFIXES.values()))),
    help="What to print, in place of --json or --text.",
)
@click.option(
    "--out",
    type=FILE,
    multiple=True,
    help="Also write it to a .html, .md, .csv, .json or .txt file. Repeatable.",
)
@click.option(
    "--measure",
    type=click.Choice(["pass-rate", "score"]),
    default="pass-rate",
    show_default=True,
    help="What the differences are about.",
)
@click.option(
    "--tolerance",
    type=Number(0, 1),
    help="The largest drop that counts as no worse. Default: that of the run, or 0.10.",
)
@json_option
def command(
    paths: tuple[Path, ...],
    shown: str | None,
    out: tuple[Path, ...],
    measure: Measure,
    tolerance: float | None,
    as_json: bool,
) -> None:
    """Set arms side by side: pass rate, difference with its interval, cost and time.

    Each run is compared with its own arm without skills or of --ues-against, and each later
    summary with the first. It gates nothing: ues-ablation does.
    """
    formats = {file: SUFFIXES.get(file.suffix.lower(), shown) for file in out}
    for file, name in formats.items():
        if name is None:
            raise InputError(file, "has no known format: end it in .html, .md, .csv, .json or .txt")
        if not is_stream(file):
            clear_output(file, COMPARISON, inputs=paths)
    comparison = compare(*paths, measure=measure, tolerance=tolerance)
    for file, name in formats.items():
        write_output(file, render(comparison, name or "text"), COMPARISON, inputs=paths)
    click.echo(render(comparison, shown or ("json" if as_json else "text")), nl=False)
