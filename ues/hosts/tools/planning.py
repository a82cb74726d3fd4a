"""Sizes up a task, and puts a plan in order."""

from pydantic import AliasChoices, Field

from ues.hosts.tools.tool import Arguments, Call, Permission, Result, Words
from ues.json_data import json_data


class Text(Arguments):
    text: Words


class Graph(Arguments):
    plan: str

    def permissions(self) -> list[Permission]:
        return [Permission("read", self.plan)]


class Waves(Arguments):
    plan_file: str
    max_concurrent: int | None = Field(default=None, ge=1, le=16)
    max_llm_concurrent: int | None = Field(
        default=None,
        ge=1,
        le=16,
        validation_alias=AliasChoices("maxLlmConcurrent", "maxLLMConcurrent"),
    )
    max_vision_concurrent: int | None = Field(default=None, ge=1, le=8)
    max_wave_cost: int | None = Field(default=None, ge=1, le=128)
    min_agent_cost: int | None = Field(default=None, ge=2, le=12)
    min_vision_agent_cost: int | None = Field(default=None, ge=2, le=12)


def task_policy(_: Call, given: Text) -> Result:
    from ues.routing.task_policy import task_policy

    return dict(json_data(task_policy(given.text)))


def capability_requirements(_: Call, given: Text) -> Result:
    from ues.models.requirements import infer_requirements

    return dict(json_data(infer_requirements(given.text).report()))


def task_graph(call: Call, given: Graph) -> Result:
    from ues.workflow.plans.plan import PlanFile
    from ues.workflow.plans.task_graph import task_graph

    return task_graph(PlanFile.load(call.file(given.plan))).model_dump()


def workflow_plan(call: Call, given: Waves) -> Result:
    from ues.workflow.plans.plan import Plan
    from ues.workflow.plans.scheduler import WaveLimits, schedule

    limits = given.chosen(*(Waves.model_fields.keys() - {"plan_file"}))
    return schedule(Plan.load(call.file(given.plan_file)), WaveLimits(**limits)).model_dump()
