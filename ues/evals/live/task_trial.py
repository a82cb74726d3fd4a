"""A trial of a task: the agent works on a fixture, and what it did is graded."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from ues.agents.agent import AgentRun, RunRequest
from ues.errors import UesError
from ues.evals.live.budget import HaltedError
from ues.evals.live.graders.base import Work
from ues.evals.live.grading import Grading, outcome_of
from ues.evals.live.trial import Trial
from ues.evals.outcome import Outcome


@dataclass(frozen=True, kw_only=True)
class TaskTrial(Trial):
    kind: ClassVar[str] = "live"

    grading: Grading

    @property
    def judged_by(self) -> str:
        if any(grader.needs_judge for grader in self.grading.graders):
            return f"{self.live.label}, graded by {self.live.live.judge}"
        return self.live.label

    def definition(self) -> object:
        return self.grading.task.definition

    def line(self) -> int | None:
        return self.grading.task.document.line(*self.grading.task.steps)

    def prepare(self) -> None:
        if self.grading.defect:
            raise UesError(self.grading.defect)

    def execute(self, request: RunRequest) -> tuple[AgentRun, HaltedError | None]:
        watched = any(grader.needs_events for grader in self.grading.task.graders)
        return self.live.execute(request, watched=watched)

    def verdict(self, run: AgentRun, workspace: Path) -> Outcome:
        # To use up its turns is the agent's own doing, and set apart it would flatter the rate.
        if run.receipt.ending == "turn-limit":
            return Outcome("failed", f"the agent did not finish: {run.receipt.error}")
        return super().verdict(run, workspace)

    def grade(self, run: AgentRun, workspace: Path) -> Outcome:
        task = self.grading.task
        said = "\n".join(text for use in run.tool_uses for text in use.texts())
        for path in task.answers:
            if str(path) in said or path.as_posix() in said:
                raise UesError(f"the agent reached for {path.name}, which holds the answers")
        changed = task.fixture.changes_in(workspace)
        loaded = run.receipt.skills_loaded
        work = Work(workspace, changed, run.text, run.tool_uses, loaded, run.is_text_cut)
        outcome = outcome_of(task, work, self.grading.grade(work))
        evidence = self.live.redact.data(outcome.evidence)
        return replace(outcome, evidence=evidence, source=self.live.source)
