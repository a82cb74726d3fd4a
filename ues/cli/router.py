"""`ues router`."""

import click

from ues.cli.output import emit, json_option
from ues.hosts.router_config import RouterConfig, config_file, read_config, write_config
from ues.routing.router import MAX_SKILLS


@click.command("router")
@click.argument("action", type=click.Choice(["status", "on", "off"]), default="status")
@click.option(
    "--max", "limit", type=click.IntRange(1, MAX_SKILLS), help="The most skills for a prompt."
)
@click.option(
    "--short-tools/--no-short-tools",
    default=None,
    help="Shorten OpenCode's tool definitions and system prompt, from OpenCode's next start.",
)
@json_option
def command(action: str, limit: int | None, short_tools: bool | None, as_json: bool) -> None:
    """Show or set whether the OpenCode plugin routes each prompt to its skills."""
    old = read_config()
    config = RouterConfig(
        enabled=old.enabled if action == "status" else action == "on",
        max_skills=limit or old.max_skills,
        short_tools=old.short_tools if short_tools is None else short_tools,
    )
    if action != "status" or limit or config != old:
        write_config(config)
    switch = "on" if config.enabled else "off"
    whole = "" if config.short_tools else "; OpenCode's wording is left whole"
    emit(
        config.model_dump() | {"file": str(config_file())},
        lambda: f"routing is {switch}; skills for one prompt: {config.max_skills} at most{whole}",
        as_json=as_json,
    )
