"""`ues task-policy`."""

import click

from ues.cli.output import emit, json_option
from ues.json_data import json_data
from ues.routing.task_policy import TaskPolicy, task_policy


def _joined(context: click.Context, _: click.Parameter, words: tuple[str, ...]) -> str:
    return " ".join(words).strip() or context.fail("TEXT is empty: describe the task")


task_argument = click.argument("text", nargs=-1, required=True, callback=_joined)
FLAGS_ARE_TEXT = {"ignore_unknown_options": True}  # as in: add a --force flag


@click.command("task-policy", context_settings=FLAGS_ARE_TEXT)
@task_argument
@json_option
def command(text: str, as_json: bool) -> None:
    """Say how much care the task in TEXT needs."""
    policy = task_policy(text)
    emit(json_data(policy), lambda: _describe(policy), as_json=as_json)


def _describe(policy: TaskPolicy) -> str:
    return (
        f"{policy.profile.name} profile: {policy.risk} risk, {policy.mode} mode\n"
        f"score     {policy.score} ({', '.join(policy.reasons) or 'no signals'})\n"
        f"domains   {', '.join(policy.domains) or 'none'}\n"
        f"model     {policy.model_tier} tier, at most {policy.max_attempts} attempts\n"
        f"context   {policy.context_budget:,} characters, at most {policy.max_skills} skills"
    )
