"""Runs a plan's tests once more as a grader, since its own checks are not guarded."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

from ues.evals.live.graders.base import Gaps, Grade, Grader, TaskContext, Work
from ues.evals.live.graders.command import details_of
from ues.evals.live.graders.programs import Programs
from ues.evals.live.graders.runner import CommandRunner
from ues.evals.live.workspace import Tree
from ues.workflow.plans.plan import Plan


class PlanTests(Grader):
    checks: tuple[str, ...]
    declared: tuple[str, ...]
    """The files that the plan asks for, which may be tests."""
    timeout_seconds: float

    @classmethod
    def of(cls, plan: Plan, fixture: Tree, timeout_seconds: float) -> Self | None:
        """None if no check of the plan runs tests."""
        lines = dict.fromkeys(check for task in plan.tasks for check in task.verification)
        checks = tuple(line for line in lines if Programs(_words(line), fixture).runs_tests)
        declared = tuple(path for task in plan.tasks for path in task.files.written)
        settings = {"checks": checks, "declared": declared, "timeout_seconds": timeout_seconds}
        return (
            cls.model_validate({"type": "plan", "required": True, **settings}) if checks else None
        )

    def adapted(self, runner: CommandRunner) -> CommandRunner:
        from ues.workflow.items.checks import command_environment

        env = {**runner.env, **command_environment(Path(), Path())}
        return replace(runner, env=env, editable=(*runner.editable, *self.declared))

    def grade(self, work: Work) -> Grade:
        results = [work.run(_words(line), timeout=self.timeout_seconds) for line in self.checks]
        for line, result in zip(self.checks, results, strict=True):
            if not result.passed:
                cause = result.interference and f": the code under test {result.interference}"
                reason = f"the plan's check {line!r} does not pass as a grader{cause or ''}"
                return Grade(passed=False, reason="\n".join([reason, *details_of(result)]))
        return Grade(passed=True)

    def suite_paths(self, task: TaskContext) -> Iterator[Path]:
        return iter(())

    def is_affected_by(self, gaps: Gaps) -> bool:
        return bool(gaps.files) or gaps.service


def _words(line: str) -> list[str]:
    return ["sh", "-ec", line]
