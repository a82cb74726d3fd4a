"""`ues perceive`."""

from dataclasses import replace
from pathlib import Path

import click

from ues.cli.output import emit, json_option
from ues.routing.perception.delegation import Caller, Perceiver, choose
from ues.routing.perception.handoff import MODALITIES, Handoff, Locator, Modality
from ues.routing.perception.report import Report
from ues.settings import Project


@click.command("perceive")
@click.argument("locator", required=False)
@click.option("-q", "--question", "questions", multiple=True, help="A question. Repeatable.")
@click.option("--modality", default="unknown", help=f"A hint: {', '.join(MODALITIES)}.")
@click.option(
    "--context",
    default="",
    help="Background for the model, which sees nothing else of the conversation.",
)
@click.option("--retry", is_flag=True, help="Retry once after a timeout or a network error.")
@click.option("--dry-run", is_flag=True, help="Show the request without calling a model.")
@click.option(
    "--can",
    type=click.Choice(MODALITIES, case_sensitive=False),
    multiple=True,
    help="Repeatable: what the caller's own model perceives.",
)
@click.option("--in-context", is_flag=True, help="The caller has the media itself.")
@click.option("--heavy", is_flag=True, help="The work is long or has many steps.")
@json_option
def command(
    locator: str | None,
    questions: tuple[str, ...],
    modality: str,
    context: str,
    retry: bool,
    dry_run: bool,
    can: tuple[Modality, ...],
    in_context: bool,
    heavy: bool,
    as_json: bool,
) -> None:
    """Ask a capable model about the media at LOCATOR, a path in the project or a URL.

    Exits 1 unless the observations are grounded, or the caller should look for itself.
    """
    project = Project.find()
    handoff = _from_root(Handoff.of(locator, questions, modality, context), project.root)
    choice = choose(handoff, Caller(frozenset(can), in_context, heavy))
    if dry_run or choice.route == "in-context":
        text = handoff.text if choice.route == "delegate" else None
        emit(
            {"schema_version": 1, "route": choice.route, "reason": choice.reason, "handoff": text},
            lambda: f"{choice.route}: {choice.reason}\n\n{text or ''}".strip(),
            as_json=as_json,
            holds=choice.route != "ask-for-locator",
        )
        return
    report = Perceiver.of(project).perceive(handoff, retry=retry)
    shown = report.model_dump(mode="json") | {"route": choice.route}
    emit(shown, lambda: _describe(report), as_json=as_json, holds=report.grounded)


def _from_root(handoff: Handoff, root: Path) -> Handoff:
    """A path is relative to the current folder."""
    if handoff.locator is None or handoff.locator.kind == "url":
        return handoff
    path = Path.cwd().resolve().relative_to(root) / handoff.locator.value
    return replace(handoff, locator=Locator("path", path.as_posix()))


def _describe(report: Report) -> str:
    source = f" ({report.model}{', synthetic' if report.synthetic else ''})" if report.model else ""
    lines = [
        f"{report.capability_status}{source}",
        *(f"- {observation}" for observation in report.observations),
        *(f"limitation: {limitation}" for limitation in report.limitations),
        f"next: {report.next_action[0]}",
    ]
    return "\n".join(lines)
