"""`ues doctor`."""

import click

from ues.cli.output import emit, json_option
from ues.hosts.install.doctor import Check, diagnose
from ues.schemas import SECTIONS
from ues.settings import Project


@click.command("doctor")
@json_option
def command(as_json: bool) -> None:
    """Check the clients, the installs and the settings. Changes nothing; exits 1 on a problem."""
    checks = diagnose(Project.find(), SECTIONS)
    healthy = all(check.status != "problem" for check in checks)
    emit(
        {"schemaVersion": 1, "ok": healthy, "checks": [check._asdict() for check in checks]},
        lambda: "\n".join(map(_describe, checks)),
        as_json=as_json,
        holds=healthy,
    )


def _describe(check: Check) -> str:
    cure = f"; {check.cure}" if check.cure else ""
    return f"{check.status:<8} {check.name}: {check.detail}{cure}"
