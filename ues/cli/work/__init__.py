"""`ues work`."""

import click

from ues.cli.work import gates, items, tasks

command = click.Group(
    "work",
    commands=[*items.COMMANDS, *tasks.COMMANDS, *gates.COMMANDS],
    help="Keep durable state for a plan under DIR/.ues-work/SLUG. A refused step exits 1.",
    context_settings={"show_default": True},
)
