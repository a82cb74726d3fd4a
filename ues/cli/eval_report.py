"""`ues eval-report`."""

from pathlib import Path

import click

from ues.cli.output import FILE, emit, json_option
from ues.errors import counted
from ues.evals.merging import merge
from ues.evals.summary import Summary
from ues.outputs import SUMMARY, backup_note, clear_output

DEFAULT_FOLDER = Path(".ues-evals")


@click.command("eval-report")
@click.argument("paths", metavar="[FILES|FOLDERS]...", nargs=-1, type=FILE)
@click.option("--out", type=FILE, help="Write the merged summary here too.")
@json_option
def command(paths: tuple[Path, ...], out: Path | None, as_json: bool) -> None:
    """Merge summaries, or ocskill's result files, into one. The default is .ues-evals."""
    paths = paths or (DEFAULT_FOLDER,)
    # A merge that is refused must not leave an earlier result to be gated. An input stays.
    backup = None
    if out and {out.resolve(), out.resolve().parent}.isdisjoint(path.resolve() for path in paths):
        backup = clear_output(out, SUMMARY)
    try:
        summary = merge(paths)
        if out:
            backup = summary.write(out) or backup
    finally:
        if out and backup:
            click.echo(backup_note(out, backup), err=True)
    emit(summary.model_dump(), lambda: _describe(summary), as_json=as_json)


def _describe(summary: Summary) -> str:
    origin = summary.provenance
    assert origin is not None
    lines = [
        f"{counted(len(summary.outcomes), 'result')} from "
        f"{counted(len(summary.files), 'file')} ({origin.profile}, {origin.source})"
    ]
    lines += [
        f"{mode}: {figures.passed:,} passed, {figures.failed:,} failed, "
        f"{counted(figures.errors or 0, 'error')}"
        for mode, figures in summary.modes.items()
    ]
    if origin.filtered:
        lines.append("Some cases are in none of the files, so a gate will take this as filtered.")
    if not origin.complete:
        lines.append("A run was interrupted, so a gate will refuse this.")
    return "\n".join(lines)
