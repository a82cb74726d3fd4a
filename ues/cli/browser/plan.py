"""`ues browser plan`."""

import click

from ues.browser.evidence import browser_plan
from ues.cli.output import emit, json_option


@click.command("plan")
@click.argument("url", required=False)
@click.option("--target", help="The words of the element to look at.")
@json_option
def command(url: str | None, target: str | None, as_json: bool) -> None:
    """Print the order in which to check a page. Nothing is opened."""
    plan = browser_plan(url, target)
    lines = (f"{number}. {step['kind']}" for number, step in enumerate(plan["steps"], 1))
    emit(plan, lambda: "\n".join(lines), as_json=as_json)
