"""`ues workflow-plan`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ues.cli.output import FILE, emit, json_option
from ues.workflow.plans.plan import Plan
from ues.workflow.plans.scheduler import Schedule, WaveLimits, schedule


def _limit(flag: str, least: int, most: int, meaning: str) -> Callable[[Any], Any]:
    default = WaveLimits.model_fields[flag.removeprefix("--").replace("-", "_")].default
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
def command(plan: Path, as_json: bool, **limits: Any) -> None:
    """Schedule PLAN into waves. It runs nothing."""
    result = schedule(Plan.load(plan), WaveLimits(**limits))
    emit(result.model_dump(), lambda: _describe(result), as_json=as_json)


def _describe(result: Schedule) -> str:
    return "\n".join(
        f"wave {wave.index}: "
        + ", ".join(f"{job.task.id} ({job.execution}, cost {job.cost})" for job in wave.jobs)
        for wave in result.waves
    )
