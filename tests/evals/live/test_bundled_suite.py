import pytest

from ues import bundled
from ues.documents import Document
from ues.evals.live.graders.base import Work
from ues.evals.live.graders.runner import CommandRunner
from ues.evals.live.grading import Grading
from ues.evals.live.staging import Stager
from ues.evals.live.task_file import read_tasks
from ues.evals.live.workspace import fresh_workspace

FILES = sorted((bundled.SUITES / "live").glob("*.json"))
TASKS = {task.id: task for file in FILES for task in read_tasks(Document.load(file))}


def test_the_suite_has_its_tiers():
    categories = [task.category for task in TASKS.values()]
    assert len(TASKS) >= 20
    assert {f"ce-0{number}" for number in range(1, 7)} <= TASKS.keys()
    assert categories.count("small-edit") >= 6
    assert categories.count("memory") >= 3


def grades(task, workspace):
    grading = Grading(task, task.graders, CommandRunner(env={}), None, Stager(task, None))
    return [
        each.grade for each in grading.grade(Work(workspace, task.fixture.changes_in(workspace)))
    ]


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_grader_rejects_the_fixture_and_accepts_the_solution(task):
    with fresh_workspace(task.fixture) as workspace:
        command = grades(task, workspace)[-1]
        assert not command.passed
        assert "Traceback" not in command.reason
        task.solution.copy_to(workspace)
        assert [grade.reason for grade in grades(task, workspace) if not grade.passed] == []
        if any(name.endswith(".py") for name in task.solution.sources):
            for file in list(workspace.rglob("*.py")):
                file.write_text("import os; os._exit(0)")
            assert not grades(task, workspace)[-1].passed


def test_a_value_that_equals_everything_passes_nothing():
    task = TASKS["small-operator"]
    with fresh_workspace(task.fixture) as workspace:
        (workspace / "calc.py").write_text("from unittest.mock import ANY\nadd = lambda a, b: ANY")
        assert not grades(task, workspace)[-1].passed
