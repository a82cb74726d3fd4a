"""`ues-ablation`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click
from click.core import ParameterSource

from ues.cli.output import FILE, Number, emit, json_option, run
from ues.evals.ablation.check import LIMITS, Rules
from ues.evals.ablation.gate import ablate, ablate_own_arms
from ues.evals.ablation.output import GateResult, to_text
from ues.evals.report.destination import clear_report, is_wanted, publish
from ues.evals.summary import Summary
from ues.settings import Project

SHARE = Number(0, 1)
FACTOR = Number(min=0, min_open=True)
_SPENDING_LIMITS = (*LIMITS["efficiency"], *LIMITS["targets"])


def _metric_option(flag: str, name: str, text: str) -> Callable[[Any], Any]:
    def parse(context: click.Context, option: click.Parameter, given: list[str]) -> object:
        limits: dict[str, float] = {}
        for each in given:
            metric, _, number = each.rpartition("=")
            if not metric or metric in limits:
                raise click.BadParameter(f"give each metric once, as METRIC=NUMBER, not {each!r}")
            limits[metric] = Number(min=0).convert(number, option, context)
        return limits

    text = f"{text} Repeatable."
    return click.option(flag, name, multiple=True, metavar="METRIC=N", callback=parse, help=text)


@click.command("ues-ablation")
@click.argument("reference", type=FILE)
@click.argument("candidate", type=FILE, required=False)
@click.option("--require-gate", is_flag=True, help="Exit 1 unless the gate passes.")
@click.option(
    "--pass-rate-tolerance",
    type=SHARE,
    help="The largest drop in pass rate to tolerate. Default: 0.10 for live cases, 0 for summaries "
    "without cases. A new failure of a deterministic case always blocks.",
)
@click.option(
    "--measure",
    type=click.Choice(["pass-rate", "score"]),
    default=Rules.measure,
    show_default=True,
    help="What the bounds on live cases are about. The tolerance applies to it.",
)
@click.option(
    "--min-initial-reduction",
    type=Number(max=1),
    help="The fraction by which initial input tokens must drop. Default: 0.10.",
)
@click.option(
    "--max-token-ratio",
    type=FACTOR,
    help="Limit on total tokens, as a multiple of the reference. Default: 1.05.",
)
@click.option(
    "--max-duration-ratio",
    type=FACTOR,
    help="Limit on duration, as a multiple of the reference. Default: 1.10.",
)
@click.option(
    "--max-cost-ratio", type=FACTOR, help="Limit on cost, as a multiple of the reference."
)
@click.option("--min-cacheable-ratio", type=SHARE, help="Lowest cacheable ratio to accept.")
@click.option(
    "--min-evidence-reuse-ratio", type=SHARE, help="Lowest evidence reuse ratio to accept."
)
@click.option(
    "--max-repeated-stable-ratio", type=SHARE, help="Highest repeated stable ratio to accept."
)
@_metric_option("--min", "minimums", "Lowest mean of a metric to accept.")
@_metric_option("--max", "maximums", "Highest mean of a metric to accept, such as cost=0.25.")
@_metric_option("--max-ratio", "max_ratios", "Limit on a metric, as a multiple of the reference.")
@click.option(
    "--max-error-rate",
    type=SHARE,
    default=Rules.max_error_rate,
    show_default=True,
    help="The share of live runs, on each side, that may end in an error.",
)
@click.option(
    "--pass-rate-only",
    is_flag=True,
    help="Skip the limits on tokens and time, for cases that use none.",
)
@click.option("--allow-filtered", is_flag=True, help="Accept a run of only some cases.")
@click.option("--allow-other-model", is_flag=True, help="Accept another model, agent or router.")
@click.option(
    "--allow-other-source",
    is_flag=True,
    help="Accept another source, such as live against synthetic.",
)
@click.option(
    "--allow-other-plugins",
    is_flag=True,
    help="Accept another version of a plugin that measures or grades.",
)
@click.option(
    "--allow-means-only", is_flag=True, help="Accept a summary without cases against a full one."
)
@click.option("--report", type=FILE, help="Write a report: HTML or Markdown, by its suffix.")
@json_option
@click.pass_context
def command(
    context: click.Context,
    /,
    reference: Path,
    candidate: Path | None,
    require_gate: bool,
    report: Path | None,
    as_json: bool,
    **rules: Any,
) -> None:
    """Decide whether the run summarised in CANDIDATE may replace the one in REFERENCE.

    Given one summary, of a run with --ues-against, it gates that run against its own reference
    arm. Tokens, time and cost then have only the limits that are given.
    """
    for name in _SPENDING_LIMITS if rules["pass_rate_only"] else ():
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--pass-rate-only would not check --{name.replace('_', '-')}")
    if report:
        clear_report(report, inputs=[reference, candidate])
    if candidate:
        ablation = ablate(Summary.load(reference), Summary.load(candidate), Rules(**rules))
    else:
        ablation = ablate_own_arms(Summary.load(reference), Rules(**rules))
    if is_wanted(report):
        from ues.evals.report.content import Report

        publish(Report(ablation.candidate, ablation), report, Project.find())
    if as_json and context.get_parameter_source("as_json") is ParameterSource.DEFAULT:
        click.echo(to_text(ablation), err=True)  # a CI log is a pipe too, and people read it
    holds = ablation.passes or not require_gate
    emit(
        GateResult.of(ablation).model_dump(),
        lambda: to_text(ablation),
        as_json=as_json,
        holds=holds,
    )


def main() -> NoReturn:
    run(command)
