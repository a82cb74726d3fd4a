"""A grader alone: which command it is, what its ending means, and how a plugin adds one."""

import sys
from pathlib import Path
from typing import ClassVar

import pytest

from ues import Grade, Grader, UesError, Work, hookimpl
from ues.evals.live.graders.base import TaskContext
from ues.evals.live.graders.command import CommandGrader
from ues.evals.live.graders.runner import CommandRunner
from ues.evals.live.workspace import Tree, fresh_workspace
from ues.plugins import plugin_manager


@pytest.mark.parametrize(
    ("name", "first_line", "program"),
    [("g.sh", "#!/bin/bash", "bash"), ("g.sh", "", "sh"), ("g.py", "# bash", sys.executable)],
)
def test_a_script_runs_by_its_suffix(tmp_path, name, first_line, program):
    (tmp_path / name).write_text(first_line)
    assert CommandGrader(command=name).resolve(TaskContext(folder=tmp_path))[0][0] == program


def test_only_paths_of_the_suite_are_made_absolute(tmp_path):
    for name in ("hidden", "both", "program"):
        (tmp_path / name).touch()
    (tmp_path / "tests").mkdir()
    task = TaskContext(folder=tmp_path, fixture=Tree({"both": tmp_path / "both"}))
    program = str(tmp_path / "program")
    grader = CommandGrader(command=[program, "hidden::test_a", "./both", ".", "tests"])
    command, paths = grader.resolve(task)
    assert command == [program, f"{tmp_path}/hidden::test_a", "./both", ".", f"{tmp_path}/tests"]
    assert [path.name for path in paths] == ["hidden", "tests"]


def grade(script, timeout=30, *, untouched=False):
    grader = CommandGrader(command=[sys.executable, "-S", "-c", script], timeout_seconds=timeout)
    with fresh_workspace() as workspace:
        return grader.grade(Work(workspace, is_untouched=untouched, services=CommandRunner(env={})))


def test_a_grader_has_a_home_of_its_own():
    script = "import os; print(os.path.expanduser('~'))"
    assert grade(script).details["graderOutput"] != str(Path.home())


def test_a_trip_over_the_agents_result_is_a_rejection():
    assert not grade("None[0]").passed


@pytest.mark.parametrize(
    ("script", "timeout", "cause"),
    [
        ("import time; time.sleep(50)", 0.05, "limit of 0.05 s"),
        ("while True: print('x' * 1000)", 30, "printed more than"),
    ],
)
def test_a_grader_that_does_not_end_fails_the_work_unless_it_never_ends(
    monkeypatch, script, timeout, cause
):
    monkeypatch.setattr("ues.evals.live.graders.runner.OUTPUT_LIMIT_BYTES", 1000)
    with pytest.raises(UesError, match=cause):
        grade(script, timeout, untouched=True)
    assert cause in grade(script, timeout).reason


class WordCount(Grader):
    least: int

    def grade(self, work):
        words = len((work.read("out.txt") or "").split())
        return Grade(passed=words >= self.least, reason=f"{words} words", details={"words": words})


class Faulty(Grader):
    results: ClassVar = {"truthy": True, "metric": Grade(passed=True, metrics={"cost": 0})}
    how: str

    def grade(self, work):
        return Grade(passed=False) if work.is_untouched else self.results[self.how]


class Plugin:
    @hookimpl
    def ues_graders(self):
        return {"word-count": WordCount, "faulty": Faulty}


@pytest.fixture
def plugin():
    name = plugin_manager().register(Plugin())
    yield
    plugin_manager().unregister(name=name)


def test_a_plugins_grader_is_named_in_a_task(lab, plugin):
    lab.tasks(*({"id": str(n), "checks": [{"type": "word-count", "least": n}]} for n in (0, 1, 2)))
    idle, enough, short = lab.judge().values()
    assert "accept the untouched fixture" in idle.message
    assert (enough.status, enough.evidence["words"]) == ("passed", 1)
    assert (short.status, short.message.splitlines()[0]) == ("failed", "1 words")


@pytest.mark.parametrize(
    ("how", "cause"),
    [("truthy", "not a Grade"), ("metric", "no plugin registers"), ("crash", "crashed: KeyError")],
)
def test_a_fault_of_a_plugins_grader_is_an_error(lab, plugin, how, cause):
    lab.tasks({"checks": [{"type": "faulty", "how": how}]})
    outcome = lab.outcome()
    assert outcome.status == "error"
    assert cause in outcome.message


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"type": "word-cont"}, r"checks\[0\].type: no installed .* 'word-count'"),
        ({"type": "word-count", "lest": 1}, "unknown key 'lest' .did you mean 'least'"),
        ({"fiel": "a"}, "needs a type, or exactly one of .* 'file'"),
        ({"file": "a", "tool": "b"}, "exactly one of"),
        ("a.txt", "should be an object"),
    ],
)
def test_a_misnamed_grader_or_setting_is_refused(lab, plugin, check, cause):
    lab.tasks({"checks": [check]})
    with pytest.raises(UesError, match=cause):
        lab.judge()
