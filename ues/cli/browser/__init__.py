"""`ues browser`."""

import click

from ues.cli.lazy import LazyGroup

COMMANDS = {
    "capability": "Say whether a browser starts, and what tooling the project has.",
    "plan": "Print the order in which to check a page.",
    "inspect": "Open a page and list its elements, bounded.",
}

allow_origin_option = click.option(
    "--allow-origin",
    "origins",
    multiple=True,
    metavar="URL",
    help="Another origin that the page may go to. Repeatable.",
)


@click.group("browser", cls=LazyGroup, package=__name__, sections={"Commands": COMMANDS})
def command() -> None:
    """Inspect a page in a real browser."""
