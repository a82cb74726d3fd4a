"""A trial of a task: the agent works on a fixture, and what it did is graded."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from ues.agents.agent import Access, AgentRun, RunRequest
from ues.agents.receipt import Receipt
from ues.errors import InputError, UesError, first_few
from ues.evals.live.budget import HaltedError
from ues.evals.live.graders.base import Gaps, Work
from ues.evals.live.grading import Grading, outcome_of
from ues.evals.live.run import failure_of
from ues.evals.live.saved_files import SavedFiles
from ues.evals.live.saved_trial import EVIDENCE_KEY, NamedGrade, SavedTrial
from ues.evals.live.trial import AWAITS_JUDGE, Assessment, Trial
from ues.evals.live.workspace import fresh_workspace
from ues.evals.metrics import BUILT_IN_METRICS, SCORE
from ues.evals.outcome import Outcome
from ues.hashing import json_digest
from ues.redaction import Redactor


@dataclass(frozen=True, kw_only=True)
class TaskTrial(Trial):
    kind: ClassVar[str] = "live"

    grading: Grading
    access: Access
    leaked_skill: str | None = None
    """For a trial without skills: a file of the fixture that is part of one."""

    @property
    def judged_by(self) -> str:
        if any(grader.needs_judge for grader in self.grading.graders):
            return f"{self.live.label}, graded by {self.live.live.judge}"
        return self.live.label

    def definition(self) -> object:
        return self.grading.task.definition

    def earlier_digests(self) -> list[str]:
        definition = self.grading.task.first_version_definition
        return [json_digest(definition)[:16]] if definition else []

    def line(self) -> int | None:
        return self.grading.task.document.line(*self.grading.task.steps)

    def run(self, **fixtures: Any) -> Outcome:
        return with_score(super().run(**fixtures))

    def prepare(self) -> None:
        if self.leaked_skill:
            cause = f"its workspace would hold {self.leaked_skill}, a part of a skill under test"
            raise UesError(f"this is no trial without skills: {cause}")
        self.live.require_sandbox()
        if self.grading.defect:
            raise UesError(self.grading.defect)
        self.live.conditions.require_same_skills(self.skills)

    def execute(self, request: RunRequest) -> tuple[AgentRun, HaltedError | None]:
        watched = any(grader.needs_events for grader in self.grading.task.graders)
        return self.live.execute(replace(request, access=self.access), watched=watched)

    def assess(self, run: AgentRun, workspace: Path, *, has_events: bool) -> Assessment:
        receipt = run.receipt
        try:
            changed = self.fixture.changes_in(workspace)
            self.live.isolation.make_links_relative(workspace, changed)
            files = SavedFiles.of(self.fixture, workspace, changed, self.live.redact)
        except (InputError, OSError) as error:
            reason = f"the agent left a workspace that cannot be read: {error}"
            return Assessment(Outcome("failed", reason))
        if failure := failure_of(receipt):
            if _ran_out(receipt, has_worked=has_events or bool(changed)):
                unfinished = Outcome("failed", f"the agent did not finish: {receipt.error}")
            else:
                unfinished = Outcome("error", str(failure), source=self.live.source)
            return Assessment(unfinished, files)
        work = Work(
            workspace, changed, run.text, run.tool_uses, receipt.skills_loaded, run.is_text_cut
        )
        return replace(self._graded(work, receipt), files=files)

    def finish(self, earlier: Outcome) -> Outcome | None:
        try:
            saved = SavedTrial.load(self.live.store, earlier.evidence.get(EVIDENCE_KEY, ""))
            return self.regrade(earlier, saved)
        except UesError:
            return None

    def regrade(self, earlier: Outcome, saved: SavedTrial) -> Outcome:
        """Grade saved work with today's graders. Raises `UesError` if it cannot be built again."""
        if saved.starting_point != self.starting_point:
            raise UesError("the task's prompt or fixture has changed since the agent worked on it")
        if saved.files is None or saved.receipt.status == "error":
            return earlier
        if self.grading.defect:
            raise UesError(self.grading.defect)
        self._require_complete(saved, saved.files)
        with fresh_workspace(self.fixture) as workspace:
            saved.files.apply_to(workspace)
            said = (saved.answer, saved.tool_uses, saved.receipt.skills_loaded, saved.is_answer_cut)
            assessment = self._graded(Work(workspace, saved.files.changed, *said), saved.receipt)
        verdict, message = assessment.outcome, self.live.redact(assessment.outcome.message)
        stale = {AWAITS_JUDGE, *(key for each in saved.grades for key in each.grade.details)}
        outcome = replace(
            earlier,
            status=verdict.status,
            message=message,
            evidence={k: v for k, v in earlier.evidence.items() if k not in stale}
            | verdict.evidence,
            metrics={k: v for k, v in earlier.metrics.items() if k in BUILT_IN_METRICS}
            | verdict.metrics,
            judge=self.judged_by,
            source="synthetic" if "synthetic" in (saved.receipt.source, verdict.source) else "live",
        )
        update = {"status": verdict.status, "message": message, "grades": assessment.grades}
        return self.saved(outcome, saved.model_copy(update=update))

    def _require_complete(self, saved: SavedTrial, files: SavedFiles) -> None:
        gaps = Gaps(files.missing, "answer" in saved.masked, "toolUses" in saved.masked)
        for grader in self.grading.graders:
            if grader.is_affected_by(gaps):
                raise UesError(
                    f"the grader {grader.type} needs what was too large to save or held a secret: "
                    f"{first_few([*gaps.files, *saved.masked])}"
                )

    def _graded(self, work: Work, receipt: Receipt) -> Assessment:
        live = self.live
        try:
            if not (receipt.sandbox and receipt.sandbox.confines_reads):
                self._require_no_peeking(work)
            grades = self.grading.grade(work)
        except UesError as error:
            awaits = {AWAITS_JUDGE: True} if isinstance(error, HaltedError) else {}
            evidence = awaits | live.judge_spending()
            return Assessment(Outcome("error", str(error), evidence, source=live.source))
        grades = [_redacted(each, live.redact) for each in grades]
        outcome = outcome_of(self.grading.task, work, grades)
        evidence = live.redact.data(outcome.evidence) | live.judge_spending()
        return Assessment(replace(outcome, evidence=evidence, source=live.source), grades=grades)

    def _require_no_peeking(self, work: Work) -> None:
        """Where nothing stops an agent from reading the answers, this notices the plainest way."""
        said = "\n".join(text for use in work.tool_uses for text in use.texts())
        for path in self.grading.task.answers:
            if str(path) in said or path.as_posix() in said:
                raise UesError(f"the agent reached for {path.name}, which holds the answers")


def with_score(outcome: Outcome) -> Outcome:
    """A trial that failed before it was graded scores 0, and an error has no score."""
    score = outcome.metrics.get(SCORE.name, float(outcome.status == "passed"))
    known = None if outcome.status == "error" else score
    return replace(outcome, metrics=outcome.metrics | {SCORE.name: known})


def _ran_out(receipt: Receipt, *, has_worked: bool) -> bool:
    """Whether the agent itself used up its turns, its time or its output.

    A timeout with no sign of work, or while the client retried a request, is the provider's.
    """
    is_out_of_time = receipt.ending == "timeout" and receipt.failure_class == "TIMEOUT"
    return receipt.ending in ("turn-limit", "output-limit") or (is_out_of_time and has_worked)


def _redacted(named: NamedGrade, redact: Redactor) -> NamedGrade:
    grade = named.grade
    texts = {"reason": redact(grade.reason), "details": redact.data(grade.details)}
    return named.model_copy(update={"grade": grade.model_copy(update=texts)})
