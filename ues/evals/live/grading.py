"""Runs a task's graders on a piece of work, and first checks that they can tell work from none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import fsum
from pathlib import Path
from typing import Any

from ues.errors import UesError
from ues.evals.live.budget import HaltedError
from ues.evals.live.graders.base import Grade, Grader, Work
from ues.evals.live.graders.command import CommandGrader
from ues.evals.live.graders.plan_tests import PlanTests
from ues.evals.live.graders.runner import CommandResult, CommandRunner
from ues.evals.live.saved_trial import NamedGrade
from ues.evals.live.staging import Stage, Stager
from ues.evals.live.task import Task
from ues.evals.live.workspace import Tree
from ues.evals.metrics import BUILT_IN_METRICS, SCORE, metric_named, registered_metrics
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
    stager: Stager
    start: Tree | None = None

    @cached_property
    def defect(self) -> str | None:
        """Why a verdict would mean nothing, as a dry run on the fixture and the solution shows."""
        if self.task.defect:
            return self.task.defect
        try:
            with self.stager.stage() as stage:
                self.on(stage)._require_rejection_of_fixture(stage.workspace)
            if self.task.solution and self._final_commands:
                with self.stager.stage() as stage:
                    self.task.solution.copy_to(stage.workspace)
                    self.on(stage)._require_acceptance(Work(stage.workspace, stage.changes()))
        except HaltedError:
            raise
        except UesError as error:
            return str(error)
        return None

    def on(self, stage: Stage) -> "Grading":
        """For work that began on this stage: what set-up made counts as the fixture."""
        runner = replace(self.runner, env={**self.runner.env, **stage.env})
        return replace(self, start=stage.start, runner=runner)

    def grade(self, work: Work, known: Mapping[str, Grade] | None = None) -> list[NamedGrade]:
        """The judge costs money, so it is asked only if its answer can change the result.

        `known` has the grades that cannot be worked out now, by `Task.digest_of` their grader.
        """
        grades = self.grade_by([each for each in self.graders if not each.needs_judge], work, known)
        deciding = [each for each in grades if each.required or not _is_scored(self.task, grades)]
        if all(each.grade.passed for each in deciding):
            grades += self.grade_by(
                [each for each in self.graders if each.needs_judge], work, known
            )
        return grades

    def grade_by(
        self, graders: Sequence[Grader], work: Work, known: Mapping[str, Grade] | None = None
    ) -> list[NamedGrade]:
        grades, task = [], replace(self.task, fixture=self.start or self.task.fixture)
        for grader in graders:
            digest, graded = self.task.digest_of(grader), work
            if grader.turn and work.turns:
                graded = replace(work.turns[grader.turn - 1], turns=work.turns[: grader.turn])
            runner = grader.adapted(self.runner) if isinstance(grader, PlanTests) else self.runner
            graded = replace(graded, task=task, services=replace(self, runner=runner))
            grade = (known or {}).get(digest) or _grade(grader, graded)
            grades.append(_named(grader, grade, digest))
        return grades

    def run(self, work: Work, command: Sequence[str], timeout: float) -> CommandResult:
        self.task.suite_files.require_unchanged()
        return self.runner.run(work, command, timeout)

    @property
    def _final_commands(self) -> list[Grader]:
        return [each for each in self.graders if isinstance(each, CommandGrader) and not each.turn]

    def _require_rejection_of_fixture(self, workspace: Path) -> None:
        graders = [grader for grader in self.graders if not grader.needs_judge]
        grades = self.grade_by(graders, Work(workspace, is_untouched=True))
        if self.task.plan or self.task.is_graded_as_it_is:
            return
        rejecting = [g for g, each in zip(graders, grades, strict=True) if not each.grade.passed]
        if any(isinstance(grader, CommandGrader) for grader in graders):
            # A command may guard against damage while the checks ask for the work. To load a
            # skill or call a tool is no work.
            if all(grader.needs_events for grader in rejecting):
                raise UesError("the grader accepts the untouched fixture, so it proves nothing")
        elif not rejecting and len(graders) == len(self.graders):
            raise UesError("the checks accept the untouched fixture, so they prove nothing")
        unasked = [_named(g, Grade(passed=False)) for g in self.graders if g.needs_judge]
        if self.task.threshold and _passes(self.task, grades + unasked):
            raise UesError(
                f"the untouched fixture scores {score_of(self.task, grades + unasked):g}, "
                f"so the threshold of {self.task.threshold:g} proves nothing"
            )

    def _require_acceptance(self, solved: Work) -> None:
        grades = self.grade_by(self._final_commands, solved)
        if not _passes(self.task, grades):
            raise UesError("\n".join(["the grader rejects the solution", *_reasons(grades)]))


def score_of(task: Task, grades: Sequence[NamedGrade]) -> float:
    """The weighted mean of the grades. A task that gives no partial credit scores 1 or 0."""
    total = fsum(each.weight for each in grades)
    if any(each.required and not each.grade.passed for each in grades):
        return 0
    if not (total and _is_scored(task, grades)):
        return float(all(each.grade.passed for each in grades))
    earned = fsum(
        each.weight * (each.grade.passed if each.grade.score is None else each.grade.score)
        for each in grades
    )
    # So that 0.1 + 0.7 reaches a threshold of 0.8.
    return round(earned / total, 12)


def outcome_of(task: Task, work: Work, grades: Sequence[NamedGrade]) -> Outcome:
    """What the grades add up to."""
    evidence: dict[str, Any] = {}
    metrics: dict[str, float | None] = {}
    for each in grades:
        evidence |= each.grade.details
        metrics |= each.grade.metrics
    score = metrics[SCORE.name] = score_of(task, grades)
    evidence |= {"category": task.category, "changedFiles": [*work.changed[:_CHANGED_FILES_KEPT]]}
    if _passes(task, grades):
        return Outcome("passed", evidence=evidence, metrics=metrics)
    lines = _reasons(grades)
    if task.threshold:
        lines.append(f"score:   {score:.4g}, where {task.threshold:g} passes")
    lines.append(f"changed: {', '.join(work.changed[:_CHANGED_FILES_SHOWN]) or 'nothing'}")
    return Outcome(
        "failed", "\n".join([*lines, f"answer:  {work.text[:300]!r}"]), evidence, metrics
    )


def _is_scored(task: Task, grades: Sequence[NamedGrade]) -> bool:
    return task.is_scored or any(each.grade.score is not None for each in grades)


def _passes(task: Task, grades: Sequence[NamedGrade]) -> bool:
    if task.threshold:
        return score_of(task, grades) >= task.threshold
    return all(each.grade.passed for each in grades)


def _named(grader: Grader, grade: Grade, digest: str = "") -> NamedGrade:
    return NamedGrade(
        grader=grader.type,
        grade=grade,
        weight=grader.share,
        required=grader.is_required,
        turn=grader.turn,
        digest=digest,
    )


def _reasons(grades: Sequence[NamedGrade]) -> list[str]:
    failed = (each for each in grades if not each.grade.passed)
    return [
        (f"turn {each.turn}: " if each.turn else "")
        + (each.grade.reason or f"the grader {each.grader} rejected the work")
        for each in failed
    ]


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
        if name == SCORE.name:
            raise UesError(f"the grader {grader.type} should give its score as Grade(score=...)")
        if name in BUILT_IN_METRICS or name not in registered_metrics():
            cause = "which no plugin registers through ues_metrics"
            raise UesError(f"the grader {grader.type} reports the metric {name!r}, {cause}")
        if value is not None and not metric_named(name).is_valid(value):
            raise UesError(f"the grader {grader.type} reports {name} = {value}, outside its range")
    return grade
