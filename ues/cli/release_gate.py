"""`ues release-gate`."""

from collections import Counter

import click

from ues.cli.output import emit, json_option
from ues.errors import counted
from ues.evals.release.collecting import collect
from ues.evals.release.decisions import ReleaseResult, decide
from ues.settings import Project

_INDENT = " " * 13


@click.command("release-gate")
@click.option("--collect", "collecting", is_flag=True, help="First produce the missing evidence.")
@click.option(
    "--promote", is_flag=True, help="If the other gates pass, move the accepted baseline."
)
@click.option(
    "--accept-changed-cases",
    is_flag=True,
    help="Cases were changed or dropped on purpose since the accepted baseline.",
)
@json_option
def command(collecting: bool, promote: bool, accept_changed_cases: bool, as_json: bool) -> None:
    """Decide each release gate from evidence of this commit. Missing evidence fails."""
    project = Project.find()
    if collecting:
        collect(project, lambda step: click.echo(f"> {step}", err=True))
    release = decide(project, promote=promote, accept_changed_cases=accept_changed_cases)
    emit(release.model_dump(), lambda: _describe(release), as_json=as_json, holds=release.passed)


def _describe(release: ReleaseResult) -> str:
    lines = []
    for gate in release.gates:
        lines += [f"{gate.number:2}. {gate.status.upper():8} {gate.name}", _INDENT + gate.evidence]
        if gate.next_step:
            lines.append(f"{_INDENT}next: {gate.next_step}")
    lines += ["", _verdict(release)]
    if release.promoted:
        lines.append("Promoted. Commit the baseline and its seal.")
    return "\n".join(lines)


def _verdict(release: ReleaseResult) -> str:
    count = Counter(gate.status for gate in release.gates)
    if release.passed:
        return f"PASS at {release.commit:.10}: {counted(count['passed'], 'gate')} passed"
    causes = [f"{counted(n, 'gate')} {status}" for status, n in count.items() if status != "passed"]
    causes += release.blockers
    return f"BLOCKED at {release.commit:.10}: {'; '.join(causes)}"
