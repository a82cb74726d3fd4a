"""Which agent and which model serve each role."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from ues.agents.agent import Agent
from ues.agents.client_agent import agent_for
from ues.agents.profile import load_profile
from ues.errors import UesError
from ues.models.policy import load_policy
from ues.models.requirements import infer_requirements
from ues.models.selection import Selection, select_model
from ues.settings import Project
from ues.workflow.plans.effort import policy_of
from ues.workflow.plans.plan import Task

TIMEOUT_SECONDS = 600
LONG_TIMEOUT_SECONDS = 1200
STALL_SECONDS = 60


class NoModelError(UesError):
    """The model policy has no model that can do the task."""


class AgentSelector(Protocol):
    """Chooses the model and the agent for each session."""

    @property
    def preamble(self) -> str:
        """Text that opens every prompt."""
        ...

    def models(self, role: str, task: Task, attempt: int) -> tuple[str | None, str | None]:
        """The model for this attempt, and a stronger one in case its provider fails."""
        ...

    def agent(self, task: Task, model: str | None) -> Agent: ...


@dataclass(frozen=True)
class FixedAgent:
    """Every role and attempt gets the same agent."""

    fixed: Agent
    preamble: str = ""

    def models(self, role: str, task: Task, attempt: int) -> tuple[str | None, str | None]:
        return self.fixed.profile.model, None

    def agent(self, task: Task, model: str | None) -> Agent:
        return self.fixed


class ProfileSelector:
    """Uses the profile `name`. The model policy picks the model unless the profile names one."""

    preamble = ""

    def __init__(
        self,
        project: Project,
        name: str,
        model: str | None = None,
        *,
        timeout_seconds: float | None = None,
        stall_seconds: float | None = None,
    ) -> None:
        self._project = project
        self._name = name
        self._model = model
        self._limits = {"timeout_seconds": timeout_seconds, "idle_timeout_seconds": stall_seconds}
        self._agents: dict[tuple[str | None, float], Agent] = {}
        self._policy = load_policy()
        self._bound = None
        with suppress(UesError):
            self._bound = load_profile(project, name).model
        # Report a bad profile now, before any task is started.
        listed = next(filter(None, self._policy.tiers.values()), None)
        offered = listed if self._policy.enabled else None
        load_profile(project, name, model or self._bound or offered)

    def models(self, role: str, task: Task, attempt: int) -> tuple[str | None, str | None]:
        if self._bound:
            return self._bound, None
        # If nothing stronger can do the task, the last model that could is kept.
        steps = [(role, attempt), *(("executor", earlier) for earlier in range(attempt, 0, -1))]
        for each in steps:
            if not (chosen := self._select(task, *each)).blocked:
                break
        # `model` is the user's choice for a first attempt, and for any that the policy leaves open.
        model = (self._model or chosen.model) if attempt == 1 else (chosen.model or self._model)
        if not model and chosen.blocked:
            raise NoModelError(chosen.why_blocked)
        later = (self._select(task, role, attempt + step).model for step in (1, 2))
        return model, next((other for other in later if other not in (None, model)), None)

    def agent(self, task: Task, model: str | None) -> Agent:
        is_long = policy_of(task).mode == "long-horizon"
        timeout = LONG_TIMEOUT_SECONDS if is_long else TIMEOUT_SECONDS
        if (model, timeout) not in self._agents:
            profile = load_profile(self._project, self._name, model)
            # The workspace is the user's own project, with their own client settings.
            defaults: dict[str, object] = {"timeout_seconds": timeout, "trust_workspace": True}
            # The others say nothing until a whole reply is written, which may take minutes.
            if profile.client == "opencode":
                defaults["idle_timeout_seconds"] = STALL_SECONDS
            update = {k: v for k, v in defaults.items() if k not in profile.model_fields_set}
            update |= {key: value for key, value in self._limits.items() if value}
            self._agents[model, timeout] = agent_for(
                profile.model_copy(update=update), self._project
            )
        return self._agents[model, timeout]

    def _select(self, task: Task, role: str, attempt: int) -> Selection:
        if self._model and attempt > 1 and not self._policy.max_escalations:
            return select_model(self._policy.switched(enabled=False), role)
        tier, needs = policy_of(task).model_tier, infer_requirements(task.wording)
        return select_model(self._policy, role, attempt=attempt, task_tier=tier, task_needs=needs)
