"""`ues show`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

import click

from ues.cli.output import emit, json_option
from ues.context.store import EvidenceStore, MissingEvidenceError
from ues.errors import InputError, first_few, suggestion
from ues.evals.live.atif import to_atif
from ues.evals.live.saved_trial import EVIDENCE_KEY, SavedTrial, Step
from ues.evals.metrics import SCORE
from ues.evals.outcome import Outcome
from ues.evals.summary import Summary
from ues.settings import Project
from ues.text import cut_middle

_OUTPUT_CHARS_SHOWN = 2000
# An agent's output must not move the cursor, or hide a line of its own record.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@click.command("show")
@click.argument("summary", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("trial", required=False)
@click.option("--atif", is_flag=True, help="Print the trial as an ATIF trajectory.")
@click.option("--full", is_flag=True, help="Do not shorten long tool calls and output.")
@json_option
def command(summary: Path, trial: str | None, atif: bool, full: bool, as_json: bool) -> None:
    """Print a saved trial of SUMMARY: its transcript, diff and grading.

    TRIAL is its id, or a part of the id that fits no other. Without it, the trials are listed,
    unless there is only one.
    """
    trials = [outcome for outcome in Summary.load(summary).outcomes if outcome.is_trial]
    if not trials:
        raise InputError(summary, "has no live trials")
    if trial is None and len(trials) > 1 and not atif:
        rows = [{"id": each.id, "status": each.status} for each in trials]
        lines = (f"{each.status:6} {each.id}" for each in trials)
        emit({"trials": rows}, lambda: "\n".join(lines), as_json=as_json)
        return
    outcome = _named(trials, trial or "", summary)
    saved = _load(outcome, summary)
    if atif:
        click.echo(json.dumps(to_atif(saved, outcome.id), indent=2, ensure_ascii=False))
        return

    def text() -> str:
        shown = "\n".join(_lines(outcome, saved, full=full)).replace("\r\n", "\n")
        return _CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], shown)

    emit({"id": outcome.id, **saved.model_dump(mode="json")}, text, as_json=as_json)


def _named(trials: list[Outcome], name: str, summary: Path) -> Outcome:
    exact = [each for each in trials if name in (each.id, each.case)]
    found = exact or [each for each in trials if name in each.id]
    if len(found) == 1:
        return found[0]
    if found:
        fitting = first_few([each.id for each in found])
        raise InputError(summary, f"has several such trials; name one of {fitting}")
    raise InputError(summary, f"has no trial {name!r}{suggestion(name, (t.case for t in trials))}")


def _load(outcome: Outcome, summary: Path) -> SavedTrial:
    reference = outcome.evidence.get(EVIDENCE_KEY)
    if not isinstance(reference, str):
        reason = outcome.evidence.get("notSaved") or outcome.message or "it predates saved trials"
        raise InputError(summary, f"{outcome.id} was not saved: {reason}")
    try:
        return SavedTrial.load(EvidenceStore(Project.find().root), reference)
    except MissingEvidenceError as error:
        hint = "run this in the project where the trials ran, or copy its evidence store here"
        raise InputError(summary, f"{error}; {hint}") from error


def _lines(outcome: Outcome, saved: SavedTrial, *, full: bool) -> Iterator[str]:
    sandbox = saved.receipt.sandbox
    yield f"{outcome.id}: {outcome.status}"
    yield f"agent: {outcome.judge}; sandbox: {sandbox.name if sandbox else 'not recorded'}"
    if outcome.source == "synthetic":
        yield "SYNTHETIC: a scripted model or a stand-in answered"
    yield from ("", "== Transcript", "user:", indent(saved.prompt, "  "))
    for step in saved.transcript:
        yield _heading(step)
        is_whole = full or step.kind == "message"
        if text := step.text if is_whole else cut_middle(step.text, _OUTPUT_CHARS_SHOWN):
            yield indent(text.rstrip(), "  ")
    if saved.steps_left_out:
        yield f"[{saved.steps_left_out:,} more steps were not kept]"
    if saved.files:
        yield from ("", "== Diff", saved.files.diff or "no file changed")
    yield from ("", "== Grading")
    for each in saved.grades:
        turn = f" (turn {each.turn})" if each.turn else ""
        score = "" if each.grade.score is None else f"  score {each.grade.score:g}"
        yield f"{'passed' if each.grade.passed else 'failed'}  {each.grader}{turn}{score}"
        for key, value in each.grade.details.items():
            shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            if shown:
                yield indent(f"{key}: {shown}", "  ")
    if outcome.metrics.get(SCORE.name) is not None:
        yield f"score: {outcome.metrics[SCORE.name]:.4g}"
    yield f"{outcome.status}: {outcome.message}" if outcome.message else outcome.status


def _heading(step: Step) -> str:
    headings = {
        "message": "agent:",
        "call": f"call {step.name}:",
        "result": "result:" if step.ok else "result (error):",
        "skill": f"skill loaded: {step.name}",
        "hint": "harness:",
        "prompt": "user:",
    }
    return headings[step.kind]
