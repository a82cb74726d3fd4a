"""Puts a plan's tasks into waves that respect dependencies, conflicts and limits."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal

from pydantic import Field

from ues.records import Record
from ues.workflow.plans.conflicts import Conflicts, TaskSet, first, set_of
from ues.workflow.plans.effort import MAX_COST, Kind, cost_of, kind_of
from ues.workflow.plans.paths import normalised
from ues.workflow.plans.plan import Plan, Task

Execution = Literal["deterministic", "inline", "agent"]

# In the order in which ready tasks are tried.
_RATIONALES: dict[Execution, str] = {
    "deterministic": "a command does it, so it takes no agent slot",
    "inline": "too small to repay starting an agent",
    "agent": "large enough for an agent of its own",
}


class WaveLimits(Record):
    """What one wave may hold, and from which cost a task gets an agent of its own."""

    max_concurrent: int = 4
    max_llm_concurrent: int | None = Field(default=None, serialization_alias="maxLLMConcurrent")
    """Agents in a wave; by default as many as `max_concurrent`."""
    max_vision_concurrent: int = 2
    max_wave_cost: int = 24
    min_agent_cost: int = 5
    min_vision_agent_cost: int = 4
    deterministic_first: Literal[True] = True
    allow_inline: Literal[True] = True

    @property
    def agent_slots(self) -> int:
        return self.max_llm_concurrent or self.max_concurrent


class Job(Record):
    """A task, and how it is to be done."""

    task: Task = Field(exclude=True)
    id: str
    kind: Kind
    execution: Execution
    cost: int = Field(serialization_alias="estimatedCost")
    writes: bool
    files: list[str]
    spawn_agent: bool
    rationale: str

    @classmethod
    def of(cls, task: Task, limits: WaveLimits) -> "Job":
        kind = kind_of(task)
        cost = cost_of(task, kind)
        minimum = limits.min_vision_agent_cost if kind == "vision" else limits.min_agent_cost
        execution: Execution = "agent" if cost >= minimum else "inline"
        if kind == "deterministic":
            execution = "deterministic"
        return cls(
            task=task,
            id=task.id,
            kind=kind,
            execution=execution,
            cost=cost,
            writes=bool(task.files.written),
            files=list(dict.fromkeys(map(normalised, task.files.written))),
            spawn_agent=execution == "agent",
            rationale=_RATIONALES[execution],
        )

    @property
    def is_vision_agent(self) -> bool:
        return self.spawn_agent and self.kind == "vision"


class Wave(Record):
    """Jobs that may run at the same time."""

    index: int
    jobs: list[Job] = Field(serialization_alias="tasks")
    total_estimated_cost: int
    agent_slots: int
    vision_agent_slots: int


class Schedule(Record):
    """The result of `ues workflow-plan`."""

    schema_version: Literal[2] = 2
    options: WaveLimits
    waves: list[Wave]
    task_count: int
    agent_task_count: int
    inline_task_count: int
    deterministic_task_count: int
    vision_agent_task_count: int
    estimated_coordination_saved: int


def schedule(plan: Plan, limits: WaveLimits | None = None) -> Schedule:
    """Put the plan's tasks into waves."""
    limits = limits or WaveLimits()
    order = list(_RATIONALES)
    jobs = sorted(
        (Job.of(task, limits) for task in plan.tasks),
        key=lambda job: (order.index(job.execution), job.cost, job.id),
    )
    index_of = {job.id: index for index, job in enumerate(jobs)}
    picker, sorter = _WavePicker(jobs, limits), plan.sorter()
    ready = 0
    waves: list[Wave] = []
    while sorter.is_active():
        ready |= set_of(index_of[task_id] for task_id in sorter.get_ready())
        chosen = list(picker.pick(ready))
        ready &= ~set_of(chosen)
        sorter.done(*(jobs[index].id for index in chosen))
        waves.append(_wave(len(waves), [jobs[index] for index in chosen]))
    counts = Counter(job.execution for job in jobs)
    return Schedule(
        options=limits.model_copy(update={"max_llm_concurrent": limits.agent_slots}),
        waves=waves,
        task_count=len(jobs),
        agent_task_count=counts["agent"],
        inline_task_count=counts["inline"],
        deterministic_task_count=counts["deterministic"],
        vision_agent_task_count=sum(job.is_vision_agent for job in jobs),
        estimated_coordination_saved=sum(job.cost for job in jobs if not job.spawn_agent),
    )


def _wave(index: int, jobs: list[Job]) -> Wave:
    return Wave(
        index=index,
        jobs=jobs,
        total_estimated_cost=sum(job.cost for job in jobs),
        agent_slots=sum(job.spawn_agent for job in jobs),
        vision_agent_slots=sum(job.is_vision_agent for job in jobs),
    )


class _WavePicker:
    """`jobs` are in the order of preference, so the lowest candidate is always the next."""

    def __init__(self, jobs: list[Job], limits: WaveLimits) -> None:
        def tasks_where(test: Callable[[Job], bool]) -> TaskSet:
            return set_of(index for index, job in enumerate(jobs) if test(job))

        self._jobs = jobs
        self._limits = limits
        self._conflicts = Conflicts([job.task for job in jobs])
        self._deterministic = tasks_where(lambda job: job.execution == "deterministic")
        self._agents = tasks_where(lambda job: job.spawn_agent)
        self._vision_agents = tasks_where(lambda job: job.is_vision_agent)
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
