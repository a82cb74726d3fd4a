"""The model that `--ues-judge` names: one at the endpoint, or an agent client that is signed in."""

import time
from dataclasses import dataclass
from typing import Protocol

from ues.agents.agent import Agent
from ues.agents.client_agent import load_agent
from ues.agents.profile import Profiles
from ues.agents.questions import ask
from ues.agents.registry import client_class, client_names
from ues.errors import UesError
from ues.evals.live.budget import Budget, Meter
from ues.evals.live.figures import Spending
from ues.models.endpoint import Endpoint
from ues.models.endpoint_failure import ProviderError
from ues.models.endpoint_usage import Usage
from ues.models.prices import Pricing
from ues.models.reply import out_of_room
from ues.settings import Project

AGENT_PREFIX = "agent:"
_ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 30


class _Model(Protocol):
    def answer(self, instructions: str, question: str) -> tuple[str, bool]:
        """The reply, and whether it was scripted. Raises `ProviderError` if there is none."""


class Judge:
    """A cap does not hold it back, since the trial that it grades is already paid for."""

    def __init__(self, project: Project, name: str, budget: Budget) -> None:
        self.is_synthetic = False
        self._budget = budget
        self._spent: list[Spending] = []
        self._model: _Model
        if name.startswith(AGENT_PREFIX):
            profile, _, model = name.removeprefix(AGENT_PREFIX).partition(":")
            agent = load_agent(project, profile, model or _usual_model(project, profile))
            self._model = _ClientModel(agent, budget, self._spent)
            return
        endpoint = Endpoint.of(project, name)
        pricing = Pricing.of(project, endpoint.base_url)
        if budget.max_cost is not None:
            pricing.require(name)
        self._model = _EndpointModel(endpoint, pricing, budget, self._spent)

    def take_spending(self) -> Spending | None:
        """What it has spent since the last call. None if it was not asked."""
        parts = self._spent[:]
        self._spent.clear()
        return Spending.total(parts) if parts else None

    def ask(self, instructions: str, question: str) -> str:
        """A judge that is down stops the run, so that no more work is paid for and not graded."""
        try:
            return self._answer(instructions, question)
        except ProviderError as error:
            if self._is_down(error):
                raise self._budget.halt(f"the judge is down: {error}", "not graded") from error
            raise UesError(f"the judge failed: {error}") from error

    def _answer(self, instructions: str, question: str, attempt: int = 1) -> str:
        try:
            text, is_synthetic = self._model.answer(instructions, question)
        except ProviderError as error:
            if not error.is_passing or attempt == _ATTEMPTS:
                raise
            wait = attempt if error.retry_after is None else error.retry_after
            time.sleep(min(wait, _LONGEST_WAIT_SECONDS))
            return self._answer(instructions, question, attempt + 1)
        self.is_synthetic |= is_synthetic
        return text

    def _is_down(self, error: ProviderError) -> bool:
        if error.failure in ("AUTH", "QUOTA", "RATE_LIMIT"):
            return True
        # It may refuse just this work, which must not stop every resumed run at the same trial.
        try:
            self._model.answer("Reply with the word OK.", "Are you there?")
        except ProviderError:
            return True
        return False


def _usual_model(project: Project, name: str) -> str | None:
    """The profile's model, or else the one that the user's own client would use."""
    if (profile := project.section("agents", Profiles).root.get(name)) and profile.model:
        return profile.model
    client = profile.client if profile else name
    return client_class(client).default_model() if client in client_names() else None


@dataclass(frozen=True)
class _EndpointModel:
    endpoint: Endpoint
    pricing: Pricing
    budget: Budget
    spent: list[Spending]

    def answer(self, instructions: str, question: str) -> tuple[str, bool]:
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": question},
        ]
        try:
            reply = self.endpoint.chat(messages)
        except ProviderError as error:
            if error.usage:
                self._charge(error.usage)
            raise
        self._charge(reply.usage)
        if not reply.usage and self.budget.is_capped:
            reason = "the cap cannot be kept, since the judge did not report its usage"
            raise self.budget.halt(reason, "not graded")
        if reply.finish_reason == "length":
            raise ProviderError(out_of_room(), "OTHER")
        return reply.text, reply.synthetic

    def _charge(self, usage: Usage | None) -> None:
        tokens = usage.total_tokens if usage else None
        cost = self.pricing.cost(self.endpoint.model, usage)
        usd, source = (cost.usd, cost.source) if cost else (None, None)
        self.budget.charge(tokens or 0, usd or 0)
        self.spent.append(Spending.of(tokens, usd, source))


@dataclass(frozen=True)
class _ClientModel:
    agent: Agent
    budget: Budget
    spent: list[Spending]

    def answer(self, instructions: str, question: str) -> tuple[str, bool]:
        run = ask(self.agent, instructions, question, cancelled=self.budget.is_interrupted)
        receipt = run.receipt
        tokens = receipt.usage.total_tokens if receipt.usage else None
        is_whole = receipt.usage_coverage == "COMPLETE"
        self.spent.append(
            Spending.of(tokens, receipt.cost_usd, receipt.cost_source, is_whole=is_whole)
        )
        if halted := Meter(self.budget).settle(receipt):
            raise halted
        if receipt.status == "error":
            raise ProviderError(receipt.error or "no reply", receipt.failure_class or "OTHER")
        return run.text, receipt.source == "synthetic"
