"""A saved trial in Harbor's Agent Trajectory Interchange Format (ATIF), version 1.8."""

import json
from collections.abc import Mapping
from typing import Any

from ues.evals.live.saved_trial import SavedTrial

SCHEMA_VERSION = "ATIF-v1.8"

Json = dict[str, Any]


def to_atif(trial: SavedTrial, trajectory_id: str) -> Json:
    """The trajectory as JSON data. What the run did not report is left out."""
    receipt, usage = trial.receipt, trial.receipt.usage
    steps = [{"step_id": number, **step} for number, step in enumerate(_steps(trial), 1)]
    totals: Json = {"total_steps": len(steps)}
    if usage and receipt.usage_coverage == "COMPLETE":
        totals |= {
            "total_prompt_tokens": usage.input_tokens,
            "total_completion_tokens": usage.output_tokens,
            "total_cached_tokens": usage.cached_input_tokens,
            "total_cost_usd": receipt.cost_usd,
        }
    agent = {
        "name": receipt.agent,
        "version": receipt.client_version or "unknown",
        "model_name": receipt.model,
    }
    return {
        "schema_version": SCHEMA_VERSION,
        "trajectory_id": trajectory_id,
        "agent": _without_nulls(agent),
        "steps": steps,
        "final_metrics": _without_nulls(totals),
        "extra": {
            "exported_by": "ues",
            "status": trial.status,
            "source": receipt.source,
            "skills_loaded": receipt.skills_loaded,
            "steps_left_out": trial.steps_left_out,
        },
    }


def _steps(trial: SavedTrial) -> list[Json]:
    """A step is a message and the calls that follow it. A result joins the step of its call."""
    steps: list[Json] = [{"source": "user", "message": trial.prompt}]
    sources = {"message": "agent", "hint": "system", "prompt": "user"}
    step_of_call: dict[str | None, Json] = {}
    for event in trial.transcript:
        if event.kind in sources:
            steps.append({"source": sources[event.kind], "message": event.text})
        elif event.kind == "call":
            if steps[-1]["source"] != "agent" or "observation" in steps[-1]:
                steps.append({"source": "agent", "message": ""})
            call = {
                "tool_call_id": event.call_id,
                "function_name": event.name,
                "arguments": _arguments(event.text),
            }
            steps[-1].setdefault("tool_calls", []).append(call)
            step_of_call[event.call_id] = steps[-1]
        elif event.kind == "result":
            result: Json = {"content": event.text, "extra": {"ok": event.ok}}
            if event.call_id in step_of_call:
                result["source_call_id"] = event.call_id
            step = step_of_call.get(event.call_id, steps[-1])
            step.setdefault("observation", {"results": []})["results"].append(result)
    return steps


def _arguments(text: str) -> Json:
    try:
        arguments: Json = json.loads(text)
    except ValueError:  # cut, or masked across a quote
        return {"unparsed": text}
    return arguments


def _without_nulls(data: Mapping[str, Any]) -> Json:
    return {key: value for key, value in data.items() if value is not None}
