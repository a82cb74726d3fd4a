"""`ues regrade`."""

from pathlib import Path

import click

from ues.cli.output import FILE, emit, json_option
from ues.errors import counted, location
from ues.evals.live.figures import live_digest
from ues.evals.live.regrading import regrade
from ues.evals.summary import Summary
from ues.outputs import SUMMARY, backup_note, clear_output
from ues.settings import Project


@click.command("regrade")
@click.argument("summary", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", "-o", type=FILE, required=True, help="Where the new summary goes.")
@click.option("--judge", metavar="MODEL", help="As --ues-judge. Default: the judge of the run.")
@json_option
def command(summary: Path, out: Path, judge: str | None, as_json: bool) -> None:
    """Grade the saved trials of SUMMARY again with today's graders. No agent is run.

    It exits 1 if a trial with the skills does not pass, if any trial is an error, or if the run
    was interrupted.
    """
    before = Summary.load(summary)
    backup = clear_output(out, SUMMARY, inputs=[summary])
    after = regrade(before, Project.find(), judge=judge)
    after.write(out)
    earlier = {outcome.id: outcome.status for outcome in before.outcomes}
    changed = [outcome for outcome in after.outcomes if outcome.status != earlier[outcome.id]]
    changes = [
        {"id": each.id, "before": earlier[each.id], "after": each.status, "message": each.message}
        for each in changed
    ]
    lines = [
        f"{earlier[each.id]} -> {each.status}  {each.id}  {each.message}".splitlines()[0].rstrip()
        for each in changed
    ]
    lines += [f"{counted(len(changed), 'verdict')} changed", *live_digest(after.outcomes)]
    if after.provenance and after.provenance.source == "synthetic":
        lines.append("SYNTHETIC: a scripted model or a stand-in answered")
    if backup:
        lines.append(backup_note(out, backup))
    lines.append(f"summary: {location(out)}")
    holds = all(
        each.status == "passed" or (each.status == "failed" and each.mode != "ues")
        for each in after.outcomes
        if each.is_trial
    )
    if after.provenance and not after.provenance.complete:
        holds = False
        lines.append("the run was interrupted, so some of its trials are missing")
    data = {"summary": str(out), "changed": changes, "live": after.live}
    emit(data, lambda: "\n".join(lines), as_json=as_json, holds=holds)
