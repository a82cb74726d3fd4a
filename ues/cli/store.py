"""`ues store`."""

from pathlib import Path

import click

from ues.cli.output import FILE, Number, emit, json_option, root_argument
from ues.context.references import cited_by_work
from ues.context.store import MAX_AGE_DAYS, MAX_ENTRIES, SLICE_BYTES, EvidenceStore
from ues.context.store_records import StoreStatus
from ues.errors import counted
from ues.files import read_bytes
from ues.json_data import json_data


@click.group(context_settings={"show_default": True})
def command() -> None:
    """Keep and fetch evidence by its hash, under DIR/.ues-cache/evidence-v1."""


@command.command()
@click.argument("file", type=FILE)
@root_argument
@click.option("--kind", default="file", help="What it is, such as tool-output.")
@click.option("--summary", help="A line that says what it shows.")
@json_option
def put(file: Path, root: Path, kind: str, summary: str | None, as_json: bool) -> None:
    """Store a file and print its record."""
    record = EvidenceStore(root).put(
        read_bytes(file), kind=kind, source=str(file.absolute()), summary=summary
    )
    emit(json_data(record), lambda: record.ref, as_json=as_json)


@command.command()
@click.argument("ref")
@root_argument
@click.option(
    "--max",
    "max_bytes",
    type=click.IntRange(1),
    default=SLICE_BYTES,
    help="The most bytes to print.",
)
@click.option("--start", type=click.IntRange(0), default=0, help="The first byte.")
@json_option
def get(ref: str, root: Path, max_bytes: int, start: int, as_json: bool) -> None:
    """Print a slice of a record, after checking its hash."""
    piece = EvidenceStore(root).get(ref, start=start, max_bytes=max_bytes)
    more = ""
    if piece.truncated:
        more = f"\n[{piece.record.size - piece.end:,} more bytes: --start {piece.end}]"
    emit(json_data(piece.record) | json_data(piece), lambda: piece.content + more, as_json=as_json)


@command.command()
@root_argument
@click.option("--verify", is_flag=True, help="Check every hash; exit 1 if a record is damaged.")
@json_option
def status(root: Path, verify: bool, as_json: bool) -> None:
    """Count the records, and name the damaged ones."""
    found = EvidenceStore(root).status(verify=verify)
    holds = not (verify and found.damaged)
    emit(json_data(found), lambda: _status_text(found), as_json=as_json, holds=holds)


@command.command()
@root_argument
@click.option(
    "--max-entries",
    type=click.IntRange(0),
    default=MAX_ENTRIES,
    show_default=True,
    help="How many records to keep. 0 keeps only those that are cited.",
)
@click.option(
    "--max-age-days",
    type=Number(0),
    default=MAX_AGE_DAYS,
    help="Remove older records. 0 is no limit.",
)
@click.option(
    "--trials", is_flag=True, help="Apply the limits to saved trials too, which summaries cite."
)
@json_option
def gc(root: Path, max_entries: int, max_age_days: float, trials: bool, as_json: bool) -> None:
    """Remove old and damaged records, except saved trials and those cited under .ues-work/."""
    report = EvidenceStore(root).gc(
        cited_by_work(root), max_entries=max_entries, max_age_days=max_age_days, trials=trials
    )
    done = f"Removed {counted(len(report.removed), 'record')}, spared {len(report.spared)} cited."
    emit(json_data(report), lambda: f"{done}\n{_status_text(report.status)}", as_json=as_json)


def _status_text(found: StoreStatus) -> str:
    size = counted(found.bytes, "byte")
    total = f"{counted(len(found.records), 'record')}, {size}, in {found.root}"
    return "\n".join([total, *(f"damaged: {ref}" for ref in found.damaged)])
