"""`ues install`, and the options that `status` and `remove` share with it."""

from pathlib import Path

import click

from ues.cli.output import emit, json_option
from ues.hosts.install import render
from ues.hosts.install.operations import install
from ues.hosts.install.target import Target
from ues.settings import Project
from ues.skills.hosts import HOSTS, HostName

client_option = click.option(
    "--client",
    type=click.Choice(list(HOSTS), case_sensitive=False),
    default="opencode",
    show_default=True,
    help="The agent client.",
)
project_option = click.option(
    "--project",
    metavar="[DIR]",
    is_flag=False,
    flag_value="",
    help="Act on this project, or on DIR, instead of the user configuration.",
)
force_option = click.option(
    "--force",
    is_flag=True,
    help="Continue even if the state file is unreadable or another package's. Your edits are "
    "still left alone.",
)
dry_run_option = click.option("--dry-run", is_flag=True, help="List the changes, and make none.")


def target_of(client: HostName, project: str | None) -> Target:
    if project is None:
        return Target(client)
    root = Path(project).resolve() if project else Project.find().root
    if not root.is_dir():
        raise click.UsageError(f"--project: {project} is not a folder")
    if root == Path.home().resolve():
        raise click.UsageError("--project: that is your home folder; leave --project out")
    return Target(client, root)


@click.command("install")
@client_option
@project_option
@click.option(
    "--skills",
    "choices",
    metavar="NAMES",
    multiple=True,
    help="Only these: comma-separated names or globs, or `all`. The choice is remembered.",
)
@force_option
@dry_run_option
@json_option
def command(
    client: HostName,
    project: str | None,
    choices: tuple[str, ...],
    force: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Install or update the skills, agents, commands and helper tools. Alias: sync.

    A file that UES did not write, or that you edited, is left alone.
    """
    names = tuple(" ".join(choices).replace(",", " ").split())
    if choices and not names:
        raise click.UsageError("--skills is empty: name skills, or give `all`")
    skills = () if "all" in names else names or None
    result = install(target_of(client, project), skills, force=force, dry_run=dry_run)
    shown = render.report_of(result, result.wanted).model_dump() | {"dryRun": dry_run}
    emit(shown, lambda: render.describe_changes(result, dry_run=dry_run), as_json=as_json)
