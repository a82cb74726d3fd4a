"""`ues skills`."""

import click

from ues.cli.lazy import LazyGroup

COMMANDS = {
    "lint": "Find what would keep a skill from loading or firing.",
    "test": "Lint, and test that each prompt fires the right skills.",
    "draft": "Draft trigger cases for a skill.",
    "improve": "Propose a better description, proved in the real client.",
}


@click.group("skills", cls=LazyGroup, package=__name__, sections={"Commands": COMMANDS})
def command() -> None:
    """Lint skills, test their triggers and improve their descriptions."""
