"""Runs trials and questions in a client: side by side, within caps, and backing off when asked."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from ues.agents.agent import Access, Agent, AgentRun, RunRequest
from ues.agents.events import Event, ModelAnswered, SkillLoaded
from ues.agents.probe import Probe
from ues.agents.questions import ask
from ues.errors import UesError, counted
from ues.evals.live.workspace import fresh_workspace
from ues.evals.verdicts.options import Limits, Progress

RETRY_SECONDS = (2.0, 4.0, 8.0, 16.0, 32.0, 60.0)
_TEMPORARY = ("RATE_LIMIT", "PROVIDER_5XX")
# Providers send these with the status of a rate limit, but no wait of minutes ends them.
_USED_UP = re.compile(r"(?i)quota|usage limit|hit your .{0,20}limit|credit balance")
_MOST_ATTEMPTS = 12
_FAILURES_AT_START = 3
_FAILURES_IN_A_ROW = 10
_LARGE_BATCH = 20

Item = TypeVar("Item")


class TrialError(UesError):
    """One trial gave no result. That is never a skill that did not fire."""


class StoppedError(UesError):
    """Nothing more is run: a cap, a quota, a broken setup or Ctrl-C."""


class TrialResult(NamedTuple):
    loaded: tuple[str, ...]
    ending: Literal["answered", "decided", "cut-short"]


@dataclass
class Spent:
    trials: int = 0
    requests: int = 0
    """Those that a provider refused included."""
    tokens: int | None = 0
    cost: float | None = 0.0
    """Like `tokens`, None once a client has not reported it."""

    def __str__(self) -> str:
        parts = [counted(self.trials, "trial")] if self.trials else []
        parts.append(counted(self.requests, "request"))
        if self.tokens:
            parts.append(counted(self.tokens, "token"))
        if self.cost:
            parts.append(f"${self.cost:.2f} at list prices")
        return ", ".join(parts)


class Session:
    """Safe to use from the threads of `each`."""

    def __init__(self, agent: Agent, limits: Limits) -> None:
        self.agent = agent
        self.limits = limits
        self.spent = Spent()
        self.stopped: str | None = None
        """Why nothing more is run."""
        self.synthetic = False
        self.model_id: str | None = None
        self.warnings: dict[str, None] = {}
        self._ends_probes = agent.profile.new_client().ends_probes
        self._turn = threading.Condition()
        self._interrupted = threading.Event()
        self._jobs = limits.jobs
        self._running = self._finished = self._failures = self._pauses = 0
        self._paused_until = 0.0
        self._progress = Progress()

    @cached_property
    def client_version(self) -> str | None:
        return self.agent.version()

    def each(
        self, work: Callable[[Item], object], items: Iterable[Item], progress: Progress
    ) -> None:
        """Do the work for all items, until the session stops. Ctrl-C ends the running clients."""
        pending, done = list(items), count(1)
        self._progress = progress

        def attempt(item: Item) -> None:
            try:
                work(item)
                with self._turn:
                    progress.advance(next(done), len(pending))
            except StoppedError:
                pass
            except BaseException as error:
                self.stop(str(error) or "interrupted")
                raise

        # One trial alone fills the provider's cache, and finds a broken setup at the least cost.
        first = 1 if len(pending) >= _LARGE_BATCH and not self._finished else 0
        with ThreadPoolExecutor(self.limits.jobs) as pool:
            try:
                list(pool.map(attempt, pending[:first]))
                list(pool.map(attempt, pending[first:]))
            except KeyboardInterrupt:
                self.stop("interrupted")
                self._interrupted.set()
                raise

    def stop(self, reason: str) -> StoppedError:
        with self._turn:
            self.stopped = self.stopped or reason
            self._turn.notify_all()
            return StoppedError(self.stopped)

    def trial(self, prompt: str, skills: Mapping[str, Path], probe: Probe) -> TrialResult:
        """Find out which skills load for a prompt."""
        run = self._with_retries(lambda: self._probe(prompt, skills, probe), is_trial=True)
        loaded = tuple(run.receipt.skills_loaded)
        if run.receipt.status == "completed":
            return TrialResult(loaded, "answered")
        return TrialResult(loaded, "decided" if probe.is_decided(loaded) else "cut-short")

    def ask(self, instructions: str, question: str) -> str:
        def attempt() -> tuple[AgentRun, int]:
            return ask(self.agent, instructions, question, cancelled=self._interrupted.is_set), 1

        return self._with_retries(attempt, is_trial=False).text

    def _probe(self, prompt: str, skills: Mapping[str, Path], probe: Probe) -> tuple[AgentRun, int]:
        """The run, and how many requests it made."""
        answers: set[str] = set()
        loaded: set[str] = set()

        def watch(event: Event) -> bool:
            if isinstance(event, ModelAnswered):
                answers.add(event.id)
            elif isinstance(event, SkillLoaded):
                loaded.add(event.name)
            return not self._ends_probes and probe.is_decided(loaded)

        with fresh_workspace(parent=self.agent.profile.workspace) as workspace:
            request = RunRequest(
                prompt=prompt,
                workspace=workspace,
                skills=skills,
                id=os.urandom(8).hex(),
                probe=probe,
                access=Access(same_paths=True),  # so that the provider's cache hits
            )
            run = self.agent.run(request, on_event=watch, cancelled=self._interrupted.is_set)
        was_refused = run.receipt.failure_class in (*_TEMPORARY, "AUTH", "QUOTA")
        return run, len(answers) + was_refused

    def _with_retries(
        self, attempt: Callable[[], tuple[AgentRun, int]], *, is_trial: bool
    ) -> AgentRun:
        for _ in range(_MOST_ATTEMPTS):
            self._wait_for_turn()
            try:
                run, requests = attempt()
                self._account(run, requests, is_trial=is_trial)
            finally:
                with self._turn:
                    self._running -= 1
                    self._turn.notify_all()
            if run.receipt.status != "error":
                return run
            error = str(run.receipt.error)
            is_temporary = run.receipt.failure_class in _TEMPORARY and not _USED_UP.search(error)
            if not (is_temporary and self._back_off()):
                break
        raise self._failure(run, error)

    def _wait_for_turn(self) -> None:
        with self._turn:
            while not self.stopped:
                if reason := self._cap_reached(ahead=0):
                    self.stop(reason)
                elif (pause := self._paused_until - time.monotonic()) > 0:
                    self._turn.wait(pause)
                elif self._running and (
                    self._running >= self._jobs or self._cap_reached(ahead=self._running)
                ):
                    self._turn.wait()
                else:
                    self._running += 1
                    return
            raise StoppedError(self.stopped)

    def _cap_reached(self, *, ahead: int) -> str | None:
        """`ahead` counts the running trials in, so that a cap is passed by about one trial."""
        limits, spent = self.limits, self.spent
        if limits.max_trials is not None and spent.trials + ahead >= limits.max_trials:
            return f"the cap of {counted(limits.max_trials, 'trial')} was reached"
        for cap, used, unit in (
            (limits.max_tokens, spent.tokens, "tokens"),
            (limits.max_cost, spent.cost, "dollars"),
        ):
            if cap is not None and used is None:
                return f"the cap in {unit} cannot be kept, since the client does not report them"
            if cap is not None and used is not None:
                is_unknown = ahead and not self._finished
                if is_unknown or used + used * ahead / max(self._finished, 1) >= cap:
                    return f"the cap of {cap:,.10g} {unit} was reached"
        return None

    def _account(self, run: AgentRun, requests: int, *, is_trial: bool) -> None:
        receipt, spent = run.receipt, self.spent
        with self._turn:
            spent.requests += requests
            self.synthetic |= receipt.source == "synthetic"
            self.warnings |= dict.fromkeys(receipt.warnings)
            is_free = receipt.status == "error" and not receipt.usage
            if spent.tokens is not None and not is_free:
                spent.tokens = spent.tokens + receipt.usage.total_tokens if receipt.usage else None
            if spent.cost is not None and not is_free:
                spent.cost = None if receipt.cost_usd is None else spent.cost + receipt.cost_usd
            if receipt.status != "error":
                spent.trials += is_trial
                self._finished += 1
                self._failures = self._pauses = 0
                self.model_id = run.model_id or self.model_id
                if self._finished % 10 == 0:
                    self._jobs = min(self._jobs + 1, self.limits.jobs)

    def _back_off(self) -> bool:
        """Pause all trials, longer each time. False once the longest pause has not helped."""
        with self._turn:
            if time.monotonic() >= self._paused_until:
                if self._pauses == len(RETRY_SECONDS):
                    return False
                seconds = RETRY_SECONDS[self._pauses]
                self._pauses += 1
                self._jobs = max(1, self._jobs // 2)
                self._paused_until = time.monotonic() + seconds
                self._progress.announce(f"the provider refused a request; waiting {seconds:g} s", 0)
            return True

    def _failure(self, run: AgentRun, error: str) -> UesError:
        kind = run.receipt.failure_class
        with self._turn:
            self._failures += 1
            if self.stopped:
                return StoppedError(self.stopped)
            if kind == "AUTH":
                return self.stop(f"the client is not signed in: {error}")
            if kind in ("QUOTA", *_TEMPORARY):
                return self.stop(f"the provider refuses more requests: {error}")
            if self._failures >= (_FAILURES_IN_A_ROW if self._finished else _FAILURES_AT_START):
                return self.stop(f"the client keeps failing: {error}")
            return TrialError(error)
