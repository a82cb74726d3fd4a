"""One run of an agent on one case: what task trials and trigger trials have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ues.agents.agent import AgentRun, RunRequest
from ues.errors import UesError
from ues.evals.case import Case
from ues.evals.live.budget import HaltedError
from ues.evals.live.evidence import metrics_of, run_evidence, unmeasured
from ues.evals.live.run import LiveRun, failure_of
from ues.evals.live.saved_files import SavedFiles
from ues.evals.live.saved_trial import (
    EVIDENCE_KEY,
    MAX_STEP_CHARS,
    NamedGrade,
    SavedTrial,
    SavedTurn,
    run_fields,
)
from ues.evals.live.workspace import Tree, kept_place
from ues.evals.outcome import Outcome
from ues.hashing import json_digest

AWAITS_JUDGE = "awaitsJudge"
"""In the evidence of a trial whose work is saved, and which a resumed run grades."""
# These say nothing of the agent, so a resumed run tries again. It keeps a timeout or a crash.
_PROVIDER_FAULTS = ("AUTH", "RATE_LIMIT", "QUOTA", "PROVIDER_5XX")


@dataclass(frozen=True)
class Assessment:
    """An outcome, and what a saved trial keeps of how it was reached."""

    outcome: Outcome
    files: SavedFiles | None = None
    grades: list[NamedGrade] = field(default_factory=list)
    turns: list[SavedTurn] = field(default_factory=list)
    had_service: bool = False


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

    @property
    def starting_point(self) -> str:
        return json_digest([self.prompt, self.fixture.portable_digests])

    def conditions(self) -> list[object]:
        """What a kept trial must share with this one, besides its definition."""
        return self.live.resume_conditions

    @contextmanager
    def staged(self) -> Iterator[tuple["Trial", Path]]:
        """A workspace that is ready for the agent, and the trial that is to run in it."""
        with self.live.workspace(self.fixture) as workspace:
            yield self, workspace

    def prepare(self) -> None:
        """Raise `UesError` if the trial could not be judged, before anything is spent on it."""

    @abstractmethod
    def execute(self, request: RunRequest) -> tuple[AgentRun, HaltedError | None]: ...

    def grade(self, run: AgentRun, workspace: Path) -> Outcome:
        """The verdict on a run that did not fail. A trial defines either this or `assess`."""
        raise NotImplementedError

    def assess(self, run: AgentRun, workspace: Path, *, has_events: bool) -> Assessment:
        if failure := failure_of(run.receipt):
            raise failure
        return Assessment(self.grade(run, workspace))

    def finish(self, earlier: Outcome) -> Outcome | None:
        """Grade the saved work of a stopped run. None if the agent has to do it again."""
        return None

    def run(self, **fixtures: Any) -> Outcome:
        live = self.live
        try:
            key = [str(self.file), self.id, self.digest(), *self.conditions()]
            wanted = live.request(self.prompt, Path(), self.skills)
            if earlier := self._recall(key, wanted):
                live.note_source(earlier.source)
                return replace(earlier, evidence=earlier.evidence | {"resumed": True})
            live.budget.require_room()
            self.prepare()
            with self.staged() as (trial, workspace):
                outcome, is_kept = trial._attempt(replace(wanted, workspace=workspace))
                if is_kept:
                    live.journal.record(key, wanted.id, outcome)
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

    def saved(self, outcome: Outcome, trial: SavedTrial) -> Outcome:
        """The outcome with a reference to the saved trial. A full disk costs no verdict."""
        evidence = {key: value for key, value in outcome.evidence.items() if key != EVIDENCE_KEY}
        try:
            evidence[EVIDENCE_KEY] = trial.save(self.live.store)
        except (UesError, OSError) as error:
            evidence["notSaved"] = str(error)
        return replace(outcome, evidence=evidence)

    def _recall(self, key: object, wanted: RunRequest) -> Outcome | None:
        journal = self.live.journal
        earlier = journal.recall(key, wanted)
        if earlier is None or AWAITS_JUDGE not in earlier.evidence:
            return earlier
        if self.live.budget.halted():
            return earlier
        if outcome := self.finish(earlier):
            journal.amend(key, outcome)
        return outcome

    def _attempt(self, request: RunRequest) -> tuple[Outcome, bool]:
        """The outcome, and whether a resumed run keeps it."""
        live, redact = self.live, self.live.redact
        with live.recording(request) as recorder:
            run, halted = self.execute(request)
        receipt = run.receipt
        is_kept = receipt.duration_ms is not None and receipt.failure_class not in _PROVIDER_FAULTS
        try:
            if halted:
                raise halted
            assessment = self.assess(run, request.workspace, has_events=recorder.has_events)
        except UesError as error:
            assessment = Assessment(Outcome("error", str(error), source=live.source))
            is_kept &= not isinstance(error, HaltedError)
        verdict = assessment.outcome
        evidence = {"trial": self.number, "prompt": redact(self.prompt), **verdict.evidence}
        evidence |= run_evidence(run, redact) | live.price_evidence(receipt)
        message = redact(verdict.message)
        if live.live.keep:
            evidence["workspace"] = str(kept_place(request.workspace))
            if message:
                message += f"\nworkspace: {evidence['workspace']}"
        outcome = Outcome(
            verdict.status,
            message,
            evidence,
            metrics_of(run, sees_tools=live.sees_events) | verdict.metrics,
            token_basis="measured" if receipt.usage else None,
            judge=self.judged_by,
            source="synthetic" if "synthetic" in (receipt.source, verdict.source) else "live",
        )
        said = run_fields(run, redact)
        if recorder.exact != recorder.steps:
            said["masked"] += ["transcript"]
        trial = SavedTrial(
            case=self.id,
            task_file=str(self.file),
            prompt=redact(self.prompt, MAX_STEP_CHARS),
            starting_point=self.starting_point,
            transcript=recorder.steps,
            steps_left_out=recorder.left_out,
            files=assessment.files,
            status=outcome.status,
            message=message,
            grades=assessment.grades,
            receipt=receipt,
            turns=assessment.turns,
            had_service=assessment.had_service,
            **said,
        )
        return self.saved(outcome, trial), is_kept
