"""`ues models`."""

from collections.abc import Callable
from typing import Any

import click

from ues.cli.output import Number, emit, json_option
from ues.errors import InputError
from ues.models.policy import ModelPolicy, checked_model_id, load_policy, update_policy
from ues.models.policy_location import policy_file
from ues.models.requirements import CAPABILITIES, TIERS, Tier

_TIER = click.Choice(TIERS, case_sensitive=False)
_SWITCH: dict[str, Any] = {"type": bool, "default": None, "metavar": "on|off"}


@click.group("models", invoke_without_command=True)
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """Declare models, their tiers and their capabilities."""
    if context.invoked_subcommand is None:
        context.invoke(status, as_json=as_json)


@command.command()
@json_option
def status(as_json: bool) -> None:
    """Show the policy."""
    try:
        policy = load_policy()
    except InputError as error:
        cause = str(error)
        shown = _shown(ModelPolicy()) | {"invalid": True, "error": cause}
        emit(shown, lambda: f"the policy cannot be read: {cause}", as_json=as_json, holds=False)
    else:
        emit(_shown(policy), lambda: _describe(policy), as_json=as_json)


@command.command()
@json_option
def on(as_json: bool) -> None:
    """Let the policy pick models."""
    _change(lambda policy: policy.switched(enabled=True), as_json)


@command.command()
@json_option
def off(as_json: bool) -> None:
    """Leave the choice of model to the agent client."""
    _change(lambda policy: policy.switched(enabled=False), as_json)


@command.command("set")
@click.argument("tier", type=_TIER)
@click.argument("model", type=checked_model_id)
@json_option
def set_model(tier: Tier, model: str, as_json: bool) -> None:
    """Put MODEL (provider/model[#variant]) on a tier, and turn the policy on."""
    _change(lambda policy: policy.with_model(tier, model), as_json)


@command.command("role")
@click.argument("role")
@click.argument("tier", type=_TIER)
@json_option
def set_role(role: str, tier: Tier, as_json: bool) -> None:
    """Set the tier at which ROLE starts."""
    if not role.strip():
        raise click.UsageError("ROLE is empty: name an agent, such as executor")
    _change(lambda policy: policy.with_role(role, tier), as_json)


@command.command()
@click.argument("model", type=checked_model_id)
@click.option("--coding", **_SWITCH, help="Whether it can write code.")
@click.option("--reasoning", **_SWITCH, help="Whether it can reason at length.")
@click.option("--tool-calling", **_SWITCH, help="Whether it can call tools.")
@click.option("--vision", **_SWITCH, help="Whether it can see images.")
@click.option("--browser", **_SWITCH, help="Whether it can drive a browser.")
@click.option("--filesystem", **_SWITCH, help="Whether it can work with files.")
@click.option("--long-context", **_SWITCH, help="Whether it can take a whole repository.")
@click.option(
    "--cost",
    "cost_class",
    type=click.Choice(["low", "medium", "high"]),
    help="A cheaper model is preferred.",
)
@click.option(
    "--latency",
    "latency_class",
    type=click.Choice(["fast", "medium", "slow"]),
    help="A faster model is preferred.",
)
@click.option("--quality", type=Number(0, 1), help="A better model is preferred.")
@json_option
def capability(model: str, as_json: bool, **flags: Any) -> None:
    """Declare what MODEL can do. A flag that is left out changes nothing."""
    given = {name: value for name, value in flags.items() if value is not None}
    _change(lambda policy: policy.with_profile(model, **given), as_json)


def _change(change: Callable[[ModelPolicy], ModelPolicy], as_json: bool) -> None:
    policy = update_policy(change, policy_file())
    emit(_shown(policy), lambda: _describe(policy), as_json=as_json)


def _shown(policy: ModelPolicy) -> dict[str, Any]:
    return policy.model_dump(mode="json") | {"file": str(policy_file())}


def _describe(policy: ModelPolicy) -> str:
    lines = [f"model policy is {'on' if policy.enabled else 'off'} ({policy_file()})"]
    for tier, model in policy.tiers.items():
        able = policy.profile(model).capabilities(tier) if model else frozenset()
        listed = ", ".join(name for name in CAPABILITIES if name in able)
        roles = ", ".join(role for role, start in policy.role_tiers.items() if start == tier)
        lines.append(f"{tier:<9} {f'{model}: {listed}' if model else 'no model'}")
        lines.append(f"{'':<9} roles: {roles or 'none'}")
    placed = {name for m in policy.tiers.values() if m for name in (m, m.partition("#")[0])}
    lines += [
        f"{model} is on no tier, so it is never picked: run `ues models set TIER {model}`"
        for model in policy.capabilities
        if model not in placed
    ]
    return "\n".join(lines)
