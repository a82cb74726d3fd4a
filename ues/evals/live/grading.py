"""Runs a task's graders on a piece of work, and first checks that they can tell work from none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ues.errors import UesError
from ues.evals.live.graders.base import Grade, Grader, Work
from ues.evals.live.graders.command import CommandGrader
from ues.evals.live.graders.runner import CommandResult, CommandRunner
from ues.evals.live.saved_trial import NamedGrade
from ues.evals.live.task import Task
from ues.evals.live.workspace import fresh_workspace
from ues.evals.metrics import BUILT_IN_METRICS, metric_named, registered_metrics
from ues.evals.outcome import Outcome

_CHANGED_FILES_KEPT = 200
_CHANGED_FILES_SHOWN = 10


@dataclass(frozen=True)
class Grading:
    """How one task is graded in one mode. Its trials share it, so the dry run happens once."""

    task: Task
    graders: tuple[Grader, ...]
    runner: CommandRunner
    ask_judge: Callable[[str, str], str]

    @cached_property
    def defect(self) -> str | None:
        """Why a verdict would mean nothing, as a dry run on the fixture and the solution shows."""
        try:
            self._require_rejection_of_fixture()
            self._require_acceptance_of_solution()
        except UesError as error:
            return str(error)
        return None

    def grade(self, work: Work) -> list[NamedGrade]:
        """The judge costs money, so it is asked only about work that all other graders pass."""
        grades = self._grade_by([each for each in self.graders if not each.needs_judge], work)
        if all(each.grade.passed for each in grades):
            grades += self._grade_by([each for each in self.graders if each.needs_judge], work)
        return grades

    def run(self, work: Work, command: Sequence[str], timeout: float) -> CommandResult:
        self.task.suite_files.require_unchanged()
        return self.runner.run(work, command, timeout)

    def _grade_by(self, graders: Sequence[Grader], work: Work) -> list[NamedGrade]:
        work = replace(work, task=self.task, services=self)
        return [NamedGrade(grader=each.type, grade=_grade(each, work)) for each in graders]

    def _require_rejection_of_fixture(self) -> None:
        graders = [grader for grader in self.graders if not grader.needs_judge]
        with fresh_workspace(self.task.fixture) as workspace:
            grades = self._grade_by(graders, Work(workspace, is_untouched=True))
        rejecting = [g for g, each in zip(graders, grades, strict=True) if not each.grade.passed]
        if any(isinstance(grader, CommandGrader) for grader in graders):
            # A command may guard against damage while the checks ask for the work. To load a
            # skill or call a tool is no work.
            if all(grader.needs_events for grader in rejecting):
                raise UesError("the grader accepts the untouched fixture, so it proves nothing")
        elif not rejecting and len(graders) == len(self.graders):
            raise UesError("the checks accept the untouched fixture, so they prove nothing")

    def _require_acceptance_of_solution(self) -> None:
        task = self.task
        commands = [grader for grader in self.graders if isinstance(grader, CommandGrader)]
        if commands and task.solution:
            with fresh_workspace(task.fixture, task.solution) as workspace:
                work = Work(workspace, task.fixture.changes_in(workspace))
                if reasons := _reasons(self._grade_by(commands, work)):
                    raise UesError("\n".join(["the grader rejects the solution", *reasons]))


def outcome_of(task: Task, work: Work, grades: Sequence[NamedGrade]) -> Outcome:
    """What the grades add up to: all must pass."""
    evidence: dict[str, Any] = {}
    metrics: dict[str, float | None] = {}
    for each in grades:
        evidence |= each.grade.details
        metrics |= each.grade.metrics
    evidence |= {"category": task.category, "changedFiles": [*work.changed[:_CHANGED_FILES_KEPT]]}
    if not (reasons := _reasons(grades)):
        return Outcome("passed", evidence=evidence, metrics=metrics)
    context = [
        f"changed: {', '.join(work.changed[:_CHANGED_FILES_SHOWN]) or 'nothing'}",
        f"answer:  {work.text[:300]!r}",
    ]
    return Outcome("failed", "\n".join(reasons + context), evidence, metrics)


def _reasons(grades: Sequence[NamedGrade]) -> list[str]:
    failed = (each for each in grades if not each.grade.passed)
    return [each.grade.reason or f"the grader {each.grader} rejected the work" for each in failed]


def _grade(grader: Grader, work: Work) -> Grade:
    """A fault of a plugin's grader is an error of the trial, and never a verdict."""
    try:
        grade: object = grader.grade(work)
    except UesError:
        raise
    except (Exception, SystemExit) as error:
        raise UesError(f"the grader {grader.type} crashed: {error!r}") from error
    if not isinstance(grade, Grade):
        raise UesError(f"the grader {grader.type} returned {grade!r:.60}, not a Grade")
    for name, value in grade.metrics.items():
        if name in BUILT_IN_METRICS or name not in registered_metrics():
            cause = "which no plugin registers through ues_metrics"
            raise UesError(f"the grader {grader.type} reports the metric {name!r}, {cause}")
        if value is not None and not metric_named(name).is_valid(value):
            raise UesError(f"the grader {grader.type} reports {name} = {value}, outside its range")
    return grade
