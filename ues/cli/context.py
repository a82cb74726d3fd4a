"""`ues context`."""

from pathlib import Path

import click

from ues.cli.output import emit, json_option, root_argument, text_or_stdin
from ues.context.engine import ContextEngine
from ues.context.features import PROFILES, select_features
from ues.context.pack_report import report_of
from ues.context.sections import joined
from ues.context.tiers import TIERS
from ues.json_data import json_data
from ues.redaction import Redactor


@click.command()
@click.argument("task")
@root_argument
@click.option(
    "--budget",
    type=click.IntRange(0),
    metavar="CHARS",
    help="Room for the excerpts' text. By default the task policy decides.",
)
@click.option("--explain", is_flag=True, help="Show where the budget went, and why.")
@click.option(
    "--file", "declared", multiple=True, metavar="PATH", help="A file or folder known to matter."
)
@click.option("--model", metavar="ID", help="Size the prompt for this model.")
@click.option("--tier", type=click.Choice(list(TIERS)), help="The model's size, if not in its ID.")
@click.option(
    "--profile",
    type=click.Choice(PROFILES),
    default="v11",
    show_default=True,
    help="v10 turns all context features off.",
)
@click.option("--without", multiple=True, metavar="FEATURE", help="Turn one context feature off.")
@json_option
def command(
    task: str,
    root: Path,
    budget: int | None,
    explain: bool,
    declared: tuple[str, ...],
    model: str | None,
    tier: str | None,
    profile: str,
    without: tuple[str, ...],
    as_json: bool,
) -> None:
    """Pack the least context that TASK needs from DIR. A TASK of `-` is read from stdin."""
    engine = ContextEngine(
        root,
        features=select_features(profile, without),
        model=model,
        tier=tier,
    )
    task = Redactor().mask_likely(text_or_stdin(task))  # often a pasted log
    pack = engine.pack(task, budget=budget, declared=declared)

    def text() -> str:
        from ues.context.explanation import explanation

        statement, *evidence = pack.dynamic  # a request has the task last too
        return explanation(pack) if explain else joined([*evidence, statement])

    emit(
        json_data(report_of(pack)) | ({"trace": pack.trace} if explain else {}),
        text,
        as_json=as_json,
    )
