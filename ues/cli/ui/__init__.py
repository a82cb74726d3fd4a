"""`ues ui`."""

import click

from ues.cli.lazy import LazyGroup

COMMANDS = {
    "layout": "Find overflow, overlap and small touch targets in recorded boxes.",
    "tokens": "Extract design tokens from a style sheet.",
}


@click.group("ui", cls=LazyGroup, package=__name__, sections={"Commands": COMMANDS})
def command() -> None:
    """Check a layout, or extract design tokens."""
