"""What the trials of one run share: the agent, the judge, the caps and the journal."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from ues.agents.agent import Agent, AgentRun, RunRequest
from ues.agents.client_agent import ClientAgent, load_agent
from ues.agents.clients.client import variables
from ues.agents.events import Event, OnEvent
from ues.agents.receipt import Receipt
from ues.context.features import select_features
from ues.errors import UesError
from ues.evals.live.budget import Budget, HaltedError, Meter
from ues.evals.live.evidence import MAX_TEXT_CHARS
from ues.evals.live.journal import Journal
from ues.evals.live.workspace import Tree, fresh_workspace
from ues.evals.options import LiveOptions, RunOptions
from ues.evals.outcome import Source
from ues.models.endpoint import Endpoint, EndpointSettings
from ues.models.endpoint_failure import ProviderError
from ues.redaction import Redactor


class LiveRun:
    def __init__(self, options: RunOptions, live: LiveOptions, selection: object) -> None:
        """`selection` is JSON of which cases were asked for. A run resumes only its like."""
        if options.update and not live.records_triggers:
            raise UesError("--ues-update does not go with --ues-runs: only a verdict is accepted")
        if live.judge and live.max_cost is not None:
            raise UesError("a judge reports no cost, so --ues-max-cost cannot be kept; cap tokens")
        self.options = options
        self.live = live
        self.agent = load_agent(options.project, live.agent, options.model)
        self.profile = profile = self.agent.profile
        self.label = f"{live.agent} ({profile.model})" if profile.model else live.agent
        self.source: Source = "synthetic" if profile.synthetic else "live"
        """For trials with no verdict: `synthetic` once anything scripted has answered."""
        self.sees_events = profile.new_client().reports_events
        self.grader_env = variables(*profile.pass_env) | profile.env
        self.redact = Redactor(limit=MAX_TEXT_CHARS)
        self._features = select_features(options.profile, options.without)
        # One name may stand for different models at different addresses.
        addresses = [
            variables("*_BASE_URL"),
            options.project.section("endpoint", EndpointSettings).base_url,
        ]
        features = asdict(self._features)
        command = [selection, live.agent, profile.digest, addresses, features, live.judge]
        self.journal = Journal(options.project, command)
        self.budget = Budget(
            self.journal.folder, max_tokens=live.max_tokens, max_cost=live.max_cost
        )
        if self.budget.is_capped:
            self.require_events("a cap")

    def require_events(self, purpose: str) -> None:
        if not self.sees_events:
            raise UesError(
                f"{purpose} needs the agent's events, and {self.live.agent!r} prints plain text; "
                "set stream in its profile"
            )

    def workspace(self, fixture: Tree) -> AbstractContextManager[Path]:
        return fresh_workspace(fixture, parent=self.profile.workspace, keep=self.live.keep)

    def request(self, prompt: str, workspace: Path, skills: Mapping[str, Path]) -> RunRequest:
        return RunRequest(
            prompt=prompt,
            workspace=workspace,
            skills=skills,
            id=os.urandom(8).hex(),
            features=self._features,
        )

    def execute(
        self, request: RunRequest, *, watched: bool = False, enough: OnEvent | None = None
    ) -> tuple[AgentRun, HaltedError | None]:
        """Run the agent within the caps. Also gives why the run does not count, if it does not.

        `watched`: the verdict rests on seeing every tool call and every skill load.
        """
        self.budget.require_room()
        meter = Meter(self.budget)

        def on_event(event: Event) -> bool:
            # A run that is ended early never tells its cost, so under a cap it runs to its end.
            has_seen_enough = enough and not self.budget.is_capped and enough(event)
            return meter.ends_run(event) or bool(has_seen_enough)

        agent = self._watched_agent if watched else self.agent
        run = agent.run(request, on_event=on_event, cancelled=self.budget.is_interrupted)
        halted = meter.settle(run.receipt)
        self.journal.receipts.put(request.id, run.receipt)
        if run.receipt.source == "synthetic":
            self.source = "synthetic"
        return run, halted

    def ask_judge(self, instructions: str, question: str) -> str:
        """Not held back by a cap, since the trial that it grades is already paid for."""
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": question},
        ]
        try:
            reply = self.judge.chat(messages)
        except ProviderError as error:
            self.budget.charge(error.usage.total_tokens if error.usage else 0)
            raise UesError(f"the judge failed: {error}") from error
        if reply.synthetic:
            self.source = "synthetic"
        if reply.usage:
            self.budget.charge(reply.usage.total_tokens)
        elif self.budget.is_capped:
            reason = "the cap cannot be kept, since the judge did not report its usage"
            raise self.budget.halt(reason, "not graded")
        return reply.text

    @cached_property
    def judge(self) -> Endpoint:
        if not self.live.judge:
            raise UesError("expectations in prose need a judge model: name one with --ues-judge")
        return Endpoint.of(self.options.project, self.live.judge)

    @cached_property
    def _watched_agent(self) -> Agent:
        if not self.profile.new_client().hides_subagent_events:
            return self.agent
        # Their streams hide what a subagent does.
        others = tuple(name for name in self.profile.capabilities if name != "subagents")
        return ClientAgent(self.profile.model_copy(update={"capabilities": others}))


def failure_of(receipt: Receipt) -> UesError | None:
    if receipt.status != "error":
        return None
    return UesError(f"the agent did not finish ({receipt.failure_class}): {receipt.error}")
