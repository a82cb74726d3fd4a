"""`ues visual`."""

import click

from ues.cli.lazy import LazyGroup

COMMANDS = {
    "spec": "Validate a visual spec, or draft one from a page.",
    "verify": "Check a page in a browser: semantics, geometry and pixels.",
    "stories": "Check each story of a Storybook build.",
    "geometry": "Check recorded boxes against a spec.",
    "compare": "Compare two PNG images.",
    "crop": "Cut a region out of a PNG image.",
    "viewports": "List the screen sizes of the responsive matrix.",
}


@click.group("visual", cls=LazyGroup, package=__name__, sections={"Commands": COMMANDS})
def command() -> None:
    """Check semantics, geometry and pixels against a spec."""
