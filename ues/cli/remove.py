"""`ues remove`."""

import click

from ues.cli.install import client_option, dry_run_option, force_option, project_option, target_of
from ues.cli.output import emit, json_option
from ues.hosts.install import render
from ues.hosts.install.operations import remove
from ues.skills.hosts import HostName


@click.command("remove")
@client_option
@project_option
@force_option
@dry_run_option
@json_option
def command(
    client: HostName, project: str | None, force: bool, dry_run: bool, as_json: bool
) -> None:
    """Remove what install wrote, except files that you edited. Alias: uninstall."""
    result = remove(target_of(client, project), force=force, dry_run=dry_run)
    shown = render.report_of(result, result.wanted).model_dump() | {"dryRun": dry_run}
    emit(shown, lambda: render.describe_changes(result, dry_run=dry_run), as_json=as_json)
