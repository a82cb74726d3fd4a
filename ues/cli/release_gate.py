"""`ues release-gate`."""

from collections import Counter

import click

from ues.cli.output import emit, json_option
from ues.errors import counted
from ues.evals.release.collecting import collect
from ues.evals.release.settings import ReleaseSettings
from ues.evals.release.verdict import Release, decide
from ues.settings import Project

_UNDECLARED = (
    "These are the gates of UES's own releases. Declare yours as [[release.gates]] in ues.toml."
)


@click.command("release-gate")
@click.option("--collect", "collecting", is_flag=True, help="First run what evidence is missing.")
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
    if not ReleaseSettings.are_declared(project):
        click.echo(_UNDECLARED, err=True)
    if collecting:
        collect(project, lambda step: click.echo(f"> {step}", err=True))
    release = decide(project, promote=promote, accept_changed_cases=accept_changed_cases)
    emit(release.to_json(), lambda: _describe(release), as_json=as_json, holds=release.passes)


def _describe(release: Release) -> str:
    lines = []
    for number, (name, found) in enumerate(release.findings, 1):
        lines += [f"{number:2}. {found.status.upper():8} {name}", f"{'':13}{found.evidence}"]
        lines += [f"{'':13}next: {found.next_step}"] if found.next_step else []
    lines += ["", _verdict(release)]
    if release.promoted:
        lines.append("Promoted. Commit the baseline and its seal.")
    return "\n".join(lines)


def _verdict(release: Release) -> str:
    count = Counter(found.status for _, found in release.findings)
    if release.passes:
        return f"PASS at {release.commit:.10}: {counted(count['passed'], 'gate')} passed"
    causes = [f"{counted(n, 'gate')} {status}" for status, n in count.items() if status != "passed"]
    causes += [
        "tracked files have uncommitted changes, which no evidence covers"
    ] * release.is_dirty
    return f"BLOCKED at {release.commit:.10}: {'; '.join(causes)}"
