import pytest

from ues import bundled
from ues.documents import Document
from ues.evals.live.checks import Work
from ues.evals.live.task import read_tasks
from ues.evals.live.workspace import fresh_workspace

FILES = sorted((bundled.SUITES / "live").glob("*.json"))
TASKS = {task.id: task for file in FILES for task in read_tasks(Document.load(file))}


def test_the_suite_has_its_tiers():
    categories = [task.category for task in TASKS.values()]
    assert len(TASKS) >= 20
    assert {f"ce-0{number}" for number in range(1, 7)} <= TASKS.keys()
    assert categories.count("small-edit") >= 6
    assert categories.count("memory") >= 3


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_grader_rejects_the_fixture_and_accepts_the_solution(task):
    with fresh_workspace(task.fixture) as workspace:
        verdict = task.grader.grade(workspace, task.id, {}, untouched=True)
        assert not verdict.accepted
        assert "Traceback" not in verdict.output
        task.solution.copy_to(workspace)
        work = Work(workspace, task.fixture.changes_in(workspace))
        assert not any(check.fault(work) for check in task.checks)
        verdict = task.grader.grade(workspace, task.id, {})
        assert verdict.accepted, verdict.output
        code = list(workspace.rglob("*.py"))
        if any(name.endswith(".py") for name in task.solution.sources):
            for file in code:
                file.write_text("import os; os._exit(0)")
            assert not task.grader.grade(workspace, task.id, {}).accepted


def test_a_value_that_equals_everything_passes_nothing():
    task = TASKS["small-operator"]
    with fresh_workspace(task.fixture) as workspace:
        (workspace / "calc.py").write_text("from unittest.mock import ANY\nadd = lambda a, b: ANY")
        assert not task.grader.grade(workspace, task.id, {}).accepted
