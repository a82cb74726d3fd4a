"""`ues`, also installed as `ocskill`."""

from typing import NoReturn

import click

from ues.cli.lazy import LazyGroup
from ues.cli.output import run

COMMANDS = {
    "For skill authors": {
        "init": "Write settings, starter cases and a CI job.",
        "skills": "Lint skills and test their triggers.",
        "route": "Show which skills a prompt fires.",
    },
    "For evals and release gates": {
        "report": "Write an HTML or Markdown report of a run.",
        "compare": "Set runs side by side: success, difference, cost and time.",
        "show": "Print a saved trial: its transcript, diff and grading.",
        "regrade": "Grade saved trials again, without running an agent.",
        "eval-report": "Merge summaries and result files into one summary.",
        "release-gate": "Decide the release gates from evidence.",
        "receipt": "Turn a recorded agent stream into a receipt.",
        "scripted-model": "Serve a scripted model on loopback, to test suites for free.",
        "record-episodes": "Record the tool output that context episodes replay.",
    },
    "For front-end developers": {
        "visual": "Check geometry and pixels against a spec.",
        "browser": "Inspect a page in a real browser.",
        "ui": "Check a layout, or extract design tokens.",
    },
    "For running agents": {
        "run": "Run a plan to verified completion.",
        "work": "Track a plan step by step: leases, receipts and gates.",
        "task-graph": "Validate a plan and show which tasks can run together.",
        "workflow-plan": "Schedule a plan's tasks into parallel waves.",
        "context": "Select the code that a task needs, within a budget.",
        "context-pack": "Build the context for one task of a work item.",
        "store": "Store and fetch evidence by its hash.",
        "perceive": "Ask a capable model about an image or other media.",
        "hermes": "Hand tasks to the optional Hermes sidecar.",
    },
    "For choosing models": {
        "models": "Declare models, their tiers and their capabilities.",
        "model-policy": "Pick the model for a role and an attempt.",
        "capabilities": "Say which model capabilities a task needs.",
        "task-policy": "Rate a task's risk, and the planning and checks it needs.",
    },
    "Set-up": {
        "install": "Install the skills and tools into an agent client.",
        "status": "Say what is installed, and whether it is current.",
        "remove": "Remove what install wrote.",
        "router": "Turn routing inside the agent on or off.",
        "mcp": "Serve the helper tools over MCP.",
        "doctor": "Check the set-up, and say how to fix it.",
        "schema": "Print the JSON Schema of a file that you write.",
    },
}
ALIASES = {"sync": "install", "uninstall": "remove"}
# Commands of the Node tool ocskill whose job is done another way.
REPLACED = {
    "eval": "run: ues skills test",
    "eval-live": "run: pytest --ues-suite live --ues-agent NAME --ues-model ID",
    "update": "upgrade with pip, then run: ues install",
}


@click.group(
    cls=LazyGroup, package="ues.cli", sections=COMMANDS, aliases=ALIASES, replaced=REPLACED
)
@click.version_option(package_name="pytest-ues", message="%(version)s")
def ues() -> None:
    """Verify coding agents and their skills.

    Output is for people on a terminal, and JSON when piped or with --json.
    Exit 0: every check passed. Exit 1: a check failed. Exit 2: bad input or usage.
    """


@ues.command()
def version() -> None:
    """Show the version, as --version does."""
    ues.main(["--version"], standalone_mode=False)


def main() -> NoReturn:
    run(ues)
