"""`ues report`."""

import gc
from pathlib import Path

import click

from ues.cli.output import FILE, emit, json_option
from ues.errors import location
from ues.evals.report.content import Report
from ues.evals.report.destination import clear_report, publish
from ues.evals.summary import Summary
from ues.redaction import redact
from ues.settings import Project


@click.command("report")
@click.argument("summary", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--out", "-o", type=FILE, help="HTML or Markdown, by its suffix. Default: SUMMARY, as .html."
)
@json_option
def command(summary: Path, out: Path | None, as_json: bool) -> None:
    """Write a report of the run in SUMMARY. It exits 0 whatever the run's verdict."""
    gc.disable()  # a large summary is millions of objects to scan, and none of them is garbage
    file = out or summary.with_suffix(".html")
    clear_report(file, inputs=[summary])
    run = Summary.load(summary)
    report = Report(run)
    if run.against and run.tasks:
        from ues.evals.ablation.check import Rules
        from ues.evals.ablation.gate import ablate_own_arms

        # The verdict that the run itself gave. The headline says if it was filtered.
        report = Report(run, ablate_own_arms(run, Rules(allow_filtered=True)))
    publish(report, file, Project.find())
    title, reasons = report.headline.title, list(map(redact, report.headline.reasons))
    lines = [title, *(f"  - {reason}" for reason in reasons), f"report: {location(file)}"]
    data = {"verdict": title, "reasons": reasons, "report": str(file)}
    emit(data, lambda: "\n".join(lines), as_json=as_json)
