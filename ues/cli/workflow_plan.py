"""`ues workflow-plan`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ues.cli.output import FILE, emit, json_option
from ues.workflow.plan import Plan
from ues.workflow.scheduler import Limits, Schedule, schedule


def _limit(flag: str, least: int, most: int, meaning: str) -> Callable[[Any], Any]:
    default = getattr(Limits(), flag.removeprefix("--").replace("-", "_"))
    span = click.IntRange(least, most)
    return click.option(flag, type=span, default=default, show_default=True, help=meaning)


@click.command("workflow-plan")
@click.argument("plan", type=FILE)
@_limit("--max-concurrent", 1, 16, "Tasks in a wave.")
@_limit("--max-llm-concurrent", 1, 16, "Agents in a wave; by default as many as tasks.")
@_limit("--max-vision-concurrent", 1, 8, "Vision agents in a wave.")
@_limit("--max-wave-cost", 1, 128, "Summed cost of a wave.")
@_limit("--min-agent-cost", 2, 12, "The cost from which a task gets an agent.")
@_limit("--min-vision-agent-cost", 2, 12, "The same for visual work.")
@json_option
def command(plan: Path, as_json: bool, **limits: int) -> None:
    """Schedule PLAN into waves. It runs nothing."""
    result = schedule(Plan.load(plan), Limits(**limits))
    emit(result.to_json(), lambda: _describe(result), as_json=as_json)


def _describe(result: Schedule) -> str:
    return "\n".join(
        f"wave {index}: "
        + ", ".join(f"{job.task.id} ({job.execution}, cost {job.cost})" for job in wave)
        for index, wave in enumerate(result.waves)
    )
