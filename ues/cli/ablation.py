"""`ues-ablation`."""

import gc
from pathlib import Path
from typing import Any, NoReturn

import click
from click.core import ParameterSource

from ues.cli.output import FILE, Number, emit, json_option, run
from ues.evals.ablation.check import LIMITS, Rules
from ues.evals.ablation.gate import ablate
from ues.evals.ablation.output import to_json, to_text
from ues.evals.report.destination import clear_report, is_wanted
from ues.evals.summary import Summary
from ues.settings import Project

SHARE = Number(0, 1)
FACTOR = Number(min=0, min_open=True)
_SPENDING_LIMITS = (*LIMITS["efficiency"], *LIMITS["targets"])


@click.command("ues-ablation")
@click.argument("reference", type=FILE)
@click.argument("candidate", type=FILE)
@click.option("--require-gate", is_flag=True, help="Exit 1 unless the gate passes.")
@click.option(
    "--pass-rate-tolerance",
    type=SHARE,
    help="The fall in pass rate that is borne: 0.10 for live cases, 0 for means only. "
    "A deterministic case may never newly fail.",
)
@click.option(
    "--min-initial-reduction",
    type=Number(max=1),
    default=Rules.min_initial_reduction,
    show_default=True,
    help="The least fall in initial input tokens.",
)
@click.option("--max-token-ratio", type=FACTOR, help="Candidate over reference. Default: 1.05.")
@click.option("--max-duration-ratio", type=FACTOR, help="Candidate over reference. Default: 1.10.")
@click.option("--min-cacheable-ratio", type=SHARE, help="A target for the candidate.")
@click.option("--min-evidence-reuse-ratio", type=SHARE, help="A target for the candidate.")
@click.option("--max-repeated-stable-ratio", type=SHARE, help="A target for the candidate.")
@click.option(
    "--max-error-rate",
    type=SHARE,
    default=Rules.max_error_rate,
    show_default=True,
    help="The share of live runs, on each side, that may end unjudged.",
)
@click.option(
    "--pass-rate-only", is_flag=True, help="Gate no tokens or time, as for cases that spend none."
)
@click.option("--allow-filtered", is_flag=True, help="Accept a run of only some cases.")
@click.option("--allow-other-model", is_flag=True, help="Accept another model, agent or router.")
@click.option("--allow-other-source", is_flag=True, help="Accept live against synthetic, say.")
@click.option("--allow-means-only", is_flag=True, help="Accept means against a full summary.")
@click.option("--report", type=FILE, help="Write a report: HTML or Markdown, by its suffix.")
@json_option
@click.pass_context
def command(
    context: click.Context,
    /,
    reference: Path,
    candidate: Path,
    require_gate: bool,
    report: Path | None,
    as_json: bool,
    **rules: Any,
) -> None:
    """Decide whether the run summarised in CANDIDATE may replace the one in REFERENCE."""
    gc.disable()  # a large summary is millions of objects, and none of them is garbage
    for name in _SPENDING_LIMITS if rules["pass_rate_only"] else ():
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--pass-rate-only would not check --{name.replace('_', '-')}")
    if report:
        clear_report(report, inputs=[reference, candidate])
    ablation = ablate(Summary.load(reference), Summary.load(candidate), Rules(**rules))
    if is_wanted(report):
        from ues.evals.report.content import Report
        from ues.evals.report.writing import publish

        publish(Report(ablation.candidate, ablation), report, Project.find())
    if as_json and context.get_parameter_source("as_json") is ParameterSource.DEFAULT:
        click.echo(to_text(ablation), err=True)  # a CI log is a pipe too, and people read it
    holds = ablation.passes or not require_gate
    emit(to_json(ablation), lambda: to_text(ablation), as_json=as_json, holds=holds)


def main() -> NoReturn:
    run(command)
