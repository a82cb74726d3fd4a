"""Puts a plan's tasks into waves that respect dependencies, conflicts and limits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ues.workflow.conflicts import Conflicts, TaskSet, first, set_of
from ues.workflow.effort import MAX_COST, Kind, cost_of, kind_of
from ues.workflow.paths import normalised
from ues.workflow.plan import Plan, Task

Execution = Literal["deterministic", "inline", "agent"]

# In the order in which ready tasks are tried.
_RATIONALES: dict[Execution, str] = {
    "deterministic": "a command does it, so it takes no agent slot",
    "inline": "too small to repay starting an agent",
    "agent": "large enough for an agent of its own",
}


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_concurrent: int = 4
    max_llm_concurrent: int | None = None
    """Agents in a wave; by default as many as `max_concurrent`."""
    max_vision_concurrent: int = 2
    max_wave_cost: int = 24
    min_agent_cost: int = 5
    min_vision_agent_cost: int = 4

    @property
    def agent_slots(self) -> int:
        return self.max_llm_concurrent or self.max_concurrent

    def to_json(self) -> dict[str, Any]:
        return {
            "maxConcurrent": self.max_concurrent,
            "maxLLMConcurrent": self.agent_slots,
            "maxVisionConcurrent": self.max_vision_concurrent,
            "maxWaveCost": self.max_wave_cost,
            "minAgentCost": self.min_agent_cost,
            "minVisionAgentCost": self.min_vision_agent_cost,
            "deterministicFirst": True,
            "allowInline": True,
        }


@dataclass(frozen=True)
class Job:
    """A task, and how it is to be done."""

    task: Task
    kind: Kind
    cost: int
    execution: Execution

    @classmethod
    def of(cls, task: Task, limits: Limits) -> "Job":
        kind = kind_of(task)
        cost = cost_of(task, kind)
        if kind == "deterministic":
            return cls(task, kind, cost, "deterministic")
        minimum = limits.min_vision_agent_cost if kind == "vision" else limits.min_agent_cost
        return cls(task, kind, cost, "agent" if cost >= minimum else "inline")

    @property
    def is_agent(self) -> bool:
        return self.execution == "agent"

    @property
    def is_vision_agent(self) -> bool:
        return self.is_agent and self.kind == "vision"

    def to_json(self) -> dict[str, Any]:
        files = list(dict.fromkeys(map(normalised, self.task.files.written)))
        return {
            "id": self.task.id,
            "kind": self.kind,
            "execution": self.execution,
            "estimatedCost": self.cost,
            "writes": bool(files),
            "files": files,
            "spawnAgent": self.is_agent,
            "rationale": _RATIONALES[self.execution],
        }


@dataclass(frozen=True)
class Schedule:
    limits: Limits
    waves: list[list[Job]]

    def to_json(self) -> dict[str, Any]:
        jobs = [job for wave in self.waves for job in wave]
        return {
            "schemaVersion": 2,
            "options": self.limits.to_json(),
            "waves": [
                {
                    "index": index,
                    "tasks": [job.to_json() for job in wave],
                    "totalEstimatedCost": sum(job.cost for job in wave),
                    "agentSlots": sum(job.is_agent for job in wave),
                    "visionAgentSlots": sum(job.is_vision_agent for job in wave),
                }
                for index, wave in enumerate(self.waves)
            ],
            "taskCount": len(jobs),
            "agentTaskCount": sum(job.is_agent for job in jobs),
            "inlineTaskCount": sum(job.execution == "inline" for job in jobs),
            "deterministicTaskCount": sum(job.execution == "deterministic" for job in jobs),
            "visionAgentTaskCount": sum(job.is_vision_agent for job in jobs),
            "estimatedCoordinationSaved": sum(job.cost for job in jobs if not job.is_agent),
        }


def schedule(plan: Plan, limits: Limits | None = None) -> Schedule:
    limits = limits or Limits()
    order = list(_RATIONALES)
    jobs = sorted(
        (Job.of(task, limits) for task in plan.tasks),
        key=lambda job: (order.index(job.execution), job.cost, job.task.id),
    )
    index_of = {job.task.id: index for index, job in enumerate(jobs)}
    picker, sorter = _WavePicker(jobs, limits), plan.sorter()
    ready, waves = 0, []
    while sorter.is_active():
        ready |= set_of(index_of[task_id] for task_id in sorter.get_ready())
        chosen = list(picker.pick(ready))
        ready &= ~set_of(chosen)
        sorter.done(*(jobs[index].task.id for index in chosen))
        waves.append([jobs[index] for index in chosen])
    return Schedule(limits, waves)


class _WavePicker:
    """`jobs` are in the order of preference, so the lowest candidate is always the next."""

    def __init__(self, jobs: list[Job], limits: Limits) -> None:
        def those(test: Callable[[Job], bool]) -> TaskSet:
            return set_of(index for index, job in enumerate(jobs) if test(job))

        self._jobs = jobs
        self._limits = limits
        self._conflicts = Conflicts([job.task for job in jobs])
        self._deterministic = those(lambda job: job.execution == "deterministic")
        self._agents = those(lambda job: job.is_agent)
        self._vision_agents = those(lambda job: job.is_vision_agent)
        self._costing_up_to = [
            set_of(index for index, job in enumerate(jobs) if job.cost <= most)
            for most in range(MAX_COST + 1)
        ]

    def pick(self, ready: TaskSet) -> Iterator[int]:
        limits = self._limits
        candidates = ready & self._deterministic or ready
        chosen, room = 0, limits.max_wave_cost
        while candidates and chosen.bit_count() < limits.max_concurrent:
            index = first(candidates)
            yield index
            chosen |= 1 << index
            room -= self._jobs[index].cost
            candidates &= ~(chosen | self._conflicts.of(index))
            candidates &= self._costing_up_to[max(0, min(room, MAX_COST))]
            if (chosen & self._agents).bit_count() >= limits.agent_slots:
                candidates &= ~self._agents
            if (chosen & self._vision_agents).bit_count() >= limits.max_vision_concurrent:
                candidates &= ~self._vision_agents
