"""`ues doctor`."""

import click

from ues.cli.output import emit, json_option
from ues.hosts.install.doctor import Check, diagnose
from ues.schemas import SECTIONS
from ues.settings import Project


@click.command("doctor")
@click.option(
    "--agent",
    metavar="NAME",
    help="Check this agent instead: its sandbox, and with one small model call its sign-in and "
    "whether it loads a skill.",
)
@click.option("--model", metavar="ID", help="The model for that call.")
@json_option
def command(agent: str | None, model: str | None, as_json: bool) -> None:
    """Check the sandbox, the clients, the installs and the settings.

    Changes nothing, and exits 1 on a problem.
    """
    if agent:
        from ues.hosts.install.agent_doctor import diagnose_agent

        checks = list(diagnose_agent(Project.find(), agent, model))
    elif model:
        raise click.UsageError("--model needs --agent")
    else:
        checks = diagnose(Project.find(), SECTIONS)
    healthy = all(check.status != "problem" for check in checks)
    emit(
        {"schemaVersion": 1, "ok": healthy, "checks": [check._asdict() for check in checks]},
        lambda: "\n".join(map(_describe, checks)),
        as_json=as_json,
        holds=healthy,
    )


def _describe(check: Check) -> str:
    fix = f"; {check.cure}" if check.cure else ""
    return f"{check.status:<8} {check.name}: {check.detail}{fix}"
