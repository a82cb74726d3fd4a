"""What the trials of one run share: the agent, the judge, the caps and the journal."""

import copy
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from ues.agents.agent import Access, Agent, AgentRun, RunRequest
from ues.agents.client_agent import agent_for, load_agent
from ues.agents.clients.client import variables
from ues.agents.events import Event, OnEvent
from ues.agents.profile import Profile
from ues.agents.receipt import Receipt
from ues.context.features import select_features
from ues.context.store import EvidenceStore
from ues.errors import UesError
from ues.evals.live.budget import Budget, HaltedError, Meter
from ues.evals.live.conditions import Conditions
from ues.evals.live.evidence import MAX_TEXT_CHARS
from ues.evals.live.figures import JUDGE_SPENT
from ues.evals.live.isolation import Isolation
from ues.evals.live.journal import Journal
from ues.evals.live.judging import Judge
from ues.evals.live.saved_trial import TranscriptRecorder
from ues.evals.live.workspace import Tree, fresh_workspace
from ues.evals.options import LiveOptions, RunOptions
from ues.evals.outcome import PRICE_KEY, Source
from ues.models.endpoint import EndpointSettings
from ues.models.prices import Pricing
from ues.redaction import Redactor
from ues.sandbox.containers.image import Image
from ues.sandbox.selection import choose_container


class LiveRun:
    def __init__(self, options: RunOptions, live: LiveOptions, selection: object) -> None:
        """`selection` is JSON of which cases were asked for. A run resumes only its like."""
        if options.update and not live.records_triggers:
            raise UesError("--ues-update does not go with --ues-runs: only a verdict is accepted")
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
        self.conditions = Conditions(profile, options.project.root)
        self.isolation = Isolation(profile, options.project.root)
        self.has_tasks = False
        """Whether any task runs in the profile's sandbox."""
        self.image: Image | None = None
        """That of one of the tasks that run in a container."""
        self._is_checked = False
        self.store = EvidenceStore(options.project.root)
        self._agents: dict[str, Agent] = {}
        self._recorders: dict[str, TranscriptRecorder] = {}
        command = [selection, live.agent, profile.digest, addresses, features, live.judge]
        command += self.conditions.script_digests
        self.journal = Journal(options.project, command)
        self.budget = Budget(
            self.journal.folder, max_tokens=live.max_tokens, max_cost=live.max_cost
        )
        if self.budget.is_capped:
            self.require_events("a cap")
        if live.max_cost is not None and not profile.new_client().has_executable:
            # A client may know a price that we do not.
            Pricing.of(options.project, profile.base_url).require(profile.model or "")
        self._judge = Judge(options.project, live.judge, self.budget) if live.judge else None

    def other_arm(self, agent: Profile, profile: str, without: tuple[str, ...]) -> "LiveRun":
        """A run with other instructions or features, which shares these caps and this journal."""
        other, project = copy.copy(self), self.options.project
        other.profile, other.agent = agent, agent_for(agent, project)
        other._features = select_features(profile, without)
        other.conditions = Conditions(agent, project.root)
        return other

    @cached_property
    def resume_conditions(self) -> list[object]:
        """What a kept trial must share with this run, and only the worker's machine can tell."""
        return [self.agent.version()]

    def require_isolation(self) -> None:
        """Refuse a run whose tasks could not be confined, before it starts."""
        if self.has_tasks:
            self.require_sandbox()
        if self.image:
            choose_container(self.profile.sandbox, self.image)

    def require_sandbox(self) -> None:
        """Prove that the sandbox confines and that the client runs in it, before any spending."""
        if not self._is_checked:
            self.agent.check()
            self._is_checked = True

    def note_source(self, source: str) -> None:
        if source == "synthetic":
            self.source = "synthetic"

    @contextmanager
    def recording(self, request: RunRequest) -> Iterator[TranscriptRecorder]:
        """Collects the transcript of the request, if it is executed meanwhile."""
        self._recorders[request.id] = TranscriptRecorder(self.redact)
        try:
            yield self._recorders[request.id]
        finally:
            del self._recorders[request.id]

    def recorder(self, request: RunRequest) -> TranscriptRecorder:
        return self._recorders[request.id]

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
            access=Access(same_paths=True),
        )

    def execute(
        self,
        request: RunRequest,
        *,
        watched: bool = False,
        enough: OnEvent | None = None,
        agent: Agent | None = None,
        part: int | None = None,
        observe: OnEvent | None = None,
        cancelled: Callable[[], bool] = bool,
    ) -> tuple[AgentRun, HaltedError | None]:
        """Run the agent within the caps. Also gives why the run does not count, if it does not.

        `enough` may end a run that has no cap, and `observe` any run. `part` numbers the runs of a
        trial that has several.
        """
        self.budget.require_room()
        meter, recorder = Meter(self.budget), self._recorders.get(request.id)

        def on_event(event: Event) -> bool:
            if recorder:
                recorder.add(event)
            # A run that is ended early never tells its cost, so under a cap it runs to its end.
            has_seen_enough = enough and not self.budget.is_capped and enough(event)
            is_ended = observe and observe(event)
            return meter.ends_run(event) or bool(has_seen_enough or is_ended)

        run = (agent or self.agent_with(watched=watched)).run(
            request,
            on_event=on_event,
            cancelled=lambda: self.budget.is_interrupted() or cancelled(),
        )
        # The agent may have copied its sign-in into a file, which is about to be saved.
        self.redact.learn(*run.secrets)
        halted = meter.settle(run.receipt)
        self.journal.receipts.put(f"{request.id}-{part}" if part else request.id, run.receipt)
        self.note_source(run.receipt.source)
        return run, halted

    def require_judge(self) -> Judge:
        if not self._judge:
            raise UesError("expectations in prose need a judge model: name one with --ues-judge")
        return self._judge

    def judge_spending(self) -> dict[str, object]:
        """Evidence for the trial that was just graded."""
        spent = self._judge and self._judge.take_spending()
        return {JUDGE_SPENT: spent.model_dump(mode="json")} if spent else {}

    def price_evidence(self, receipt: Receipt) -> dict[str, object]:
        """Lets a gate tell a cheaper agent from a lower price."""
        if receipt.cost_usd is None:
            return {}
        model, rates = self.profile.model or "the model", "the client's price"
        if receipt.cost_source in ("settings", "price-list"):
            pricing = Pricing.of(self.options.project, self.profile.base_url)
            rates = pricing.rates(self.profile.model or receipt.model)
        return {PRICE_KEY: {model: rates}}

    def ask_judge(self, instructions: str, question: str) -> str:
        judge = self.require_judge()
        reply = judge.ask(instructions, self.redact.mask_known(question))
        if judge.is_synthetic:
            self.source = "synthetic"
        return reply

    def agent_with(self, *, watched: bool, model: str | None = None) -> Agent:
        """`watched`: the verdict rests on seeing every tool call and every skill load."""
        update: dict[str, object] = {}
        if watched and self.profile.new_client().hides_subagent_events:
            # Their streams hide what a subagent does.
            update["capabilities"] = tuple(c for c in self.profile.capabilities if c != "subagents")
        if model and model != self.profile.model:
            update["model"] = model
        if not update:
            return self.agent
        profile = self.profile.model_copy(update=update)
        if profile.digest not in self._agents:
            self._agents[profile.digest] = agent_for(profile, self.options.project)
        return self._agents[profile.digest]


def failure_of(receipt: Receipt) -> UesError | None:
    if receipt.status != "error":
        return None
    return UesError(f"the agent did not finish ({receipt.failure_class}): {receipt.error}")
