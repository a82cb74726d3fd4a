"""`ues model-policy`."""

import sys

import click

from ues.cli.output import emit
from ues.json_data import json_data
from ues.models.policy import load_policy
from ues.models.requirements import infer_requirements
from ues.models.selection import Selection, select_model
from ues.routing.task_policy import recovery_stage, task_policy


@click.command("model-policy")
@click.argument("role")
@click.option(
    "--attempt",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="Each retry rises one tier.",
)
@click.option("--text", "task", default="", help="The task, which may raise the tier and needs.")
# The shared option's `--text` switch would collide with the task's.
@click.option("--json/--no-json", "as_json", default=lambda: not sys.stdout.isatty())
def command(role: str, attempt: int, task: str, as_json: bool) -> None:
    """Pick the model for ROLE. Exits 1 if the policy is on and no model fits."""
    if not role.strip():
        raise click.UsageError("ROLE is empty: name an agent, such as executor")
    policy = task_policy(task)
    needs = infer_requirements(task) if task.strip() else None
    selection = select_model(
        load_policy(), role, attempt=attempt, task_tier=policy.model_tier, task_needs=needs
    )
    shown = selection.report().model_dump()
    if needs:
        shown |= {
            "capabilityRequirements": json_data(selection.requirements.report()),
            "capabilitySelection": {
                "selected": json_data(selection.chosen),
                "candidates": json_data(selection.candidates),
            },
            "capabilityFallback": selection.tier != selection.lowest_tier,
            "capabilityBlocked": selection.blocked,
            "recoveryStage": recovery_stage(attempt),
            "policy": json_data(policy),
        }
    emit(shown, lambda: _describe(selection), as_json=as_json, holds=not selection.blocked)


def _describe(selection: Selection) -> str:
    if selection.blocked:
        return f"blocked: {selection.why_blocked}"
    model = selection.model or "the client's own model"
    return f"{selection.role}, attempt {selection.attempt}: {model} ({selection.tier} tier)"
