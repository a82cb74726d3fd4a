"""One run of an agent on one case: what task trials and trigger trials have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ues.agents.agent import AgentRun, RunRequest
from ues.errors import UesError
from ues.evals.case import Case
from ues.evals.live.budget import HaltedError
from ues.evals.live.evidence import metrics_of, run_evidence, unmeasured
from ues.evals.live.run import LiveRun, failure_of
from ues.evals.live.workspace import Tree, kept_place
from ues.evals.outcome import Outcome

# These say nothing of the agent, so a resumed run tries again. It keeps a timeout or a crash.
_PROVIDER_FAULTS = ("AUTH", "RATE_LIMIT", "QUOTA", "PROVIDER_5XX")


@dataclass(frozen=True, kw_only=True)
class Trial(Case):
    name: str
    """The id of the task or the trigger case."""
    number: int
    prompt: str
    fixture: Tree
    skills: Mapping[str, Path]
    live: LiveRun

    @property
    def task(self) -> str:
        return self.name

    @property
    def judged_by(self) -> str:
        return self.live.label

    def prepare(self) -> None:
        """Raise `UesError` if the trial could not be judged, before anything is spent on it."""

    @abstractmethod
    def execute(self, request: RunRequest) -> tuple[AgentRun, HaltedError | None]: ...

    @abstractmethod
    def grade(self, run: AgentRun, workspace: Path) -> Outcome:
        """The verdict on a run that did not fail."""

    def verdict(self, run: AgentRun, workspace: Path) -> Outcome:
        if failure := failure_of(run.receipt):
            raise failure
        return self.grade(run, workspace)

    def run(self, **fixtures: Any) -> Outcome:
        live = self.live
        key = [str(self.file), self.id, self.digest()]
        try:
            wanted = live.request(self.prompt, Path(), self.skills)
            if earlier := live.journal.recall(key, wanted):
                live.source = "synthetic" if earlier.source == "synthetic" else live.source
                return replace(earlier, evidence=earlier.evidence | {"resumed": True})
            live.budget.require_room()
            self.prepare()
            with live.workspace(self.fixture) as workspace:
                request = replace(wanted, workspace=workspace)
                outcome, is_final = self._attempt(request)
                if is_final:
                    live.journal.record(key, request, outcome)
                return outcome
        except UesError as error:
            return Outcome(
                "error",
                live.redact(str(error)),
                {"trial": self.number},
                unmeasured(),
                judge=self.judged_by,
                source=live.source,
            )

    def _attempt(self, request: RunRequest) -> tuple[Outcome, bool]:
        """The outcome, and whether a resumed run keeps it."""
        live = self.live
        run, halted = self.execute(request)
        receipt = run.receipt
        is_final = receipt.duration_ms is not None and receipt.failure_class not in _PROVIDER_FAULTS
        try:
            if halted:
                raise halted
            verdict = self.verdict(run, request.workspace)
        except UesError as error:
            verdict = Outcome("error", str(error), source=live.source)
            is_final &= not isinstance(error, HaltedError)
        evidence = {"trial": self.number, "prompt": live.redact(self.prompt), **verdict.evidence}
        evidence |= run_evidence(run, live.redact)
        message = live.redact(verdict.message)
        if live.live.keep:
            evidence["workspace"] = str(kept_place(request.workspace))
            message += f"\nworkspace: {evidence['workspace']}" * bool(message)
        outcome = Outcome(
            verdict.status,
            message,
            evidence,
            verdict.metrics | metrics_of(run, sees_tools=live.sees_events),
            token_basis="measured" if receipt.usage else None,
            judge=self.judged_by,
            source="synthetic" if "synthetic" in (receipt.source, verdict.source) else "live",
        )
        return outcome, is_final
