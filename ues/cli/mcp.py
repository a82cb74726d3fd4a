"""`ues mcp`."""

from pathlib import Path

import click

from ues.cli.output import FOLDER
from ues.errors import needs_extra


@click.command("mcp")
@click.option("--root", type=FOLDER, default=".", help="The project, which the tools cannot leave.")
def command(root: Path) -> None:
    """Serve the helper tools over MCP, on standard input and output."""
    with needs_extra("mcp", "the MCP server"):
        from ues.hosts.mcp_server import serve

    serve(root)
