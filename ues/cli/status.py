"""`ues status`."""

import click

from ues.cli.install import client_option, project_option, target_of
from ues.cli.output import emit, json_option
from ues.hosts.install import render
from ues.hosts.install.operations import status
from ues.skills.hosts import HostName


@click.command("status")
@client_option
@project_option
@json_option
def command(client: HostName, project: str | None, as_json: bool) -> None:
    """Compare what is installed with what install would write. Exits 1 if they differ."""
    result = status(target_of(client, project))
    found = {"installed": result.found is not None, "inSync": result.in_sync}
    emit(
        found | render.report_of(result, result.found).model_dump(),
        lambda: render.describe_status(result),
        as_json=as_json,
        holds=result.in_sync,
    )
