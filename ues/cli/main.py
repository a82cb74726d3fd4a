"""`ues`, also installed as `ocskill`."""

from typing import NoReturn

import click

from ues.cli.lazy import LazyGroup
from ues.cli.output import run

COMMANDS = {
    "browser": "Inspect a page in a real browser.",
    "capabilities": "Say what a model needs for a task.",
    "context": "Pack the least context that a task needs.",
    "context-pack": "Pack the context of one task of a work item.",
    "doctor": "Check the set-up, and say how to mend it.",
    "eval-report": "Merge summaries and result files into one summary.",
    "hermes": "Hand tasks to the optional Hermes sidecar.",
    "init": "Write settings, starter cases and a CI job.",
    "install": "Install the skills and tools into an agent client.",
    "mcp": "Serve the helper tools over MCP.",
    "model-policy": "Pick the model for a role and an attempt.",
    "models": "Declare models, their tiers and their capabilities.",
    "perceive": "Get grounded answers about an image or other media.",
    "receipt": "Turn a recorded agent stream into a receipt.",
    "record-episodes": "Record what the tool calls of context episodes print.",
    "release-gate": "Decide the release gates from evidence.",
    "remove": "Take out what install wrote.",
    "report": "Write an HTML or Markdown report of a run.",
    "route": "Show which skills a prompt fires.",
    "router": "Turn routing inside the agent on or off.",
    "run": "Run a plan to verified completion.",
    "schema": "Print the JSON Schema of a file that you write.",
    "scripted-model": "Serve a scripted model on loopback, to test suites for free.",
    "skills": "Lint skills and test their triggers.",
    "status": "Say what is installed, and whether it is current.",
    "store": "Keep and fetch evidence by its hash.",
    "task-graph": "Validate a plan and show its waves.",
    "task-policy": "Say how much care a task needs.",
    "ui": "Check a layout, or extract design tokens.",
    "visual": "Check geometry and pixels against a spec.",
    "work": "Keep durable state for a plan: leases, receipts and gates.",
    "workflow-plan": "Schedule a plan into bounded waves.",
}
ALIASES = {"sync": "install", "uninstall": "remove"}
# Commands of the original ocskill whose job is done another way.
REPLACED = {
    "eval": "run: ues skills test",
    "eval-live": "run: pytest --ues-suite live --ues-agent NAME --ues-model ID",
    "update": "upgrade with pip, then run: ues install",
}


@click.group(
    cls=LazyGroup, package="ues.cli", summaries=COMMANDS, aliases=ALIASES, replaced=REPLACED
)
@click.version_option(package_name="pytest-ues", message="%(version)s")
def ues() -> None:
    """Verify coding agents and their skills.

    Output is for people on a terminal, and JSON when piped or with --json.
    Exit 0: it holds. Exit 1: a check failed. Exit 2: bad input or usage.
    """


@ues.command()
def version() -> None:
    """Show the version, as --version does."""
    ues.main(["--version"], standalone_mode=False)


def main() -> NoReturn:
    run(ues)
