"""A trial of a task: the agent works on a fixture, and what it did is graded."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from ues.agents.agent import AgentRun, RunRequest
from ues.errors import UesError
from ues.evals.live import judge
from ues.evals.live.budget import HaltedError
from ues.evals.live.checks import Check, Work
from ues.evals.live.evidence import MAX_CHANGED_FILES
from ues.evals.live.grader import last_lines
from ues.evals.live.task import Task
from ues.evals.live.trial import Trial
from ues.evals.live.workspace import fresh_workspace
from ues.evals.outcome import Outcome, Source


@dataclass(frozen=True)
class Grading:
    """How one task is graded in one mode. Its trials share it, so it is tried out only once."""

    task: Task
    checks: tuple[Check, ...]
    env: dict[str, str]

    @cached_property
    def defect(self) -> str | None:
        """Why a verdict would mean nothing."""
        try:
            self._require_rejection_of_fixture()
            self._require_acceptance_of_solution()
        except UesError as error:
            return str(error)
        return None

    def _require_rejection_of_fixture(self) -> None:
        task, grader = self.task, self.task.grader
        with fresh_workspace(task.fixture) as workspace:
            unmet = [check for check in self.checks if check.fault(Work(workspace))]
            # A grader that accepts the solution is known to work, however it rejects.
            unproven = task.solution is None
            if grader and grader.grade(workspace, task.id, self.env, untouched=unproven).accepted:
                # A grader may guard against damage while the checks ask for the work. To load a
                # skill or call a tool is no work.
                if all(check.needs_events for check in unmet):
                    raise UesError("the grader accepts the untouched fixture, so it proves nothing")
            elif not (unmet or grader or task.expectations):
                raise UesError("the checks accept the untouched fixture, so they prove nothing")

    def _require_acceptance_of_solution(self) -> None:
        task = self.task
        if task.grader and task.solution:
            with fresh_workspace(task.fixture, task.solution) as workspace:
                verdict = task.grader.grade(workspace, task.id, self.env)
            if not verdict.accepted:
                raise UesError(f"the grader rejects the solution\n{last_lines(verdict.output)}")


@dataclass(frozen=True, kw_only=True)
class TaskTrial(Trial):
    kind: ClassVar[str] = "live"

    grading: Grading

    @property
    def judged_by(self) -> str:
        has_judge = bool(self.grading.task.expectations)
        return self.live.label + f", graded by {self.live.live.judge}" * has_judge

    def definition(self) -> object:
        return self.grading.task.definition()

    def line(self) -> int | None:
        return self.grading.task.document.line(*self.grading.task.steps)

    def prepare(self) -> None:
        if self.grading.defect:
            raise UesError(self.grading.defect)

    def execute(self, request: RunRequest) -> tuple[AgentRun, HaltedError | None]:
        watched = any(check.needs_events for check in self.grading.task.checks)
        return self.live.execute(request, watched=watched)

    def verdict(self, run: AgentRun, workspace: Path) -> Outcome:
        # To use up its turns is the agent's own doing, and set apart it would flatter the rate.
        if run.receipt.ending == "turn-limit":
            return Outcome("failed", f"the agent did not finish: {run.receipt.error}")
        return super().verdict(run, workspace)

    def grade(self, run: AgentRun, workspace: Path) -> Outcome:
        task = self.grading.task
        said = "\n".join(text for use in run.tool_uses for text in use.texts())
        for path in task.hidden:
            if str(path) in said or path.as_posix() in said:
                raise UesError(f"the agent reached for {path.name}, which holds the answers")
        changed = task.fixture.changes_in(workspace)
        loaded = run.receipt.skills_loaded
        work = Work(workspace, changed, run.text, run.tool_uses, loaded, run.is_text_cut)
        evidence: dict[str, Any] = {
            "category": task.category,
            "changedFiles": changed[:MAX_CHANGED_FILES],
        }
        source: Source = "live"
        # The command comes last, since it may write in the workspace.
        faults = [fault for check in self.grading.checks if (fault := check.fault(work))]
        if task.expectations and not faults:
            reply = self.live.ask_judge(judge.question(task.prompt, task.expectations, work))
            source = "synthetic" if reply.synthetic else source
            evidence["expectations"] = rulings = self._rulings(reply.text)
            faults += [f"not met: {r['text']} ({r['reason']})" for r in rulings if not r["met"]]
        if task.grader:
            verdict = task.grader.grade(workspace, task.id, self.grading.env)
            evidence["graderOutput"] = self.live.redact(verdict.output)
            if not verdict.accepted:
                faults.append(f"the grader rejected the work\n{last_lines(verdict.output)}".strip())
        if not faults:
            return Outcome("passed", evidence=evidence, source=source)
        context = [
            f"changed: {', '.join(changed[:10]) or 'nothing'}",
            f"answer:  {run.text[:300]!r}",
        ]
        return Outcome("failed", "\n".join(faults + context), evidence, source=source)

    def _rulings(self, reply: str) -> list[dict[str, Any]]:
        texts = self.grading.task.expectations
        return [
            {"text": text, "met": ruling.met, "reason": self.live.redact(ruling.reason, 500)}
            for text, ruling in zip(texts, judge.rulings(reply, len(texts)), strict=True)
        ]
