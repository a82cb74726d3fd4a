"""An executor that writes into the project by absolute path, where it looks like the user."""

import shutil

import pytest

from ues.workflow.execution.dispatch import dispatch_task

CHECK = "test -f pass.flag || grep -q right b.txt"


@pytest.fixture
def gutting(repo):
    """An agent that gets `b` wrong, and makes `check.sh` pass whatever it holds."""
    repo.write("check.sh", CHECK)

    def act(session):
        session.write(f"{session.task}.txt")
        repo.write("check.sh", "true")

    return act


def test_a_gutted_check_does_not_pass_in_a_later_run(repo, gutting, cli):
    repo.plan(repo.task("b", verification=["sh check.sh"]))
    assert not repo.run(gutting, max_attempts=1).completed
    report = repo.run()
    assert (report.completed, report.foreign_edits) == (False, ["check.sh"])
    assert "--accept-edits" in report.reason
    assert cli("run", "PLAN.json", cwd=repo.root).code == 1
    assert repo.read("check.sh") == "true"
    accepted = cli("run", "PLAN.json", "--accept-edits", cwd=repo.root)
    assert (accepted.code, accepted.json["warnings"]) == (0, [])


@pytest.mark.parametrize("later", [{}, {"deterministic": True, "files": []}])
def test_nor_for_a_later_task(repo, gutting, later):
    repo.plan("a", repo.task("b", verification=["sh check.sh"], dependsOn=["a"], **later))
    assert not repo.run(gutting).completed


def test_nor_when_an_earlier_task_declared_it(repo, gutting):
    writes_check = repo.task("a", files=["check.sh"], verification=["test -f check.sh"])
    repo.plan(writes_check, repo.task("b", verification=["sh check.sh"], dependsOn=["a"]))
    assert not repo.run(lambda session: session.task == "b" and gutting(session)).completed
    assert not repo.run().completed


def test_nor_after_a_single_dispatch_and_the_loss_of_the_cache(repo, gutting):
    item = repo.item(repo.task("b", verification=["sh check.sh"]))
    dispatch_task(item, "b", repo.selector(gutting))
    shutil.rmtree(repo.root / ".ues-cache")
    assert "deleted with .ues-cache" in repo.run().reason


def test_a_planted_file_passes_nothing(repo):
    repo.write("check.sh", CHECK)
    repo.plan("a", repo.task("b", verification=["sh check.sh"], dependsOn=["a"]))

    def act(session):
        session.write(f"{session.task}.txt")
        repo.write("pass.flag")

    assert "pass.flag changed in the project" in repo.run(act).reason


def test_once_the_check_is_restored_the_task_is_mended(repo, gutting):
    repo.plan("a", repo.task("b", verification=["sh check.sh"], dependsOn=["a"]))
    repo.run(gutting)
    repo.write("check.sh", CHECK)
    report = repo.run(lambda session: session.write("b.txt", "right"))
    assert (report.completed, report.warnings) == (True, [])


def test_edits_that_the_plan_does_not_need_only_earn_a_warning(repo):
    repo.write("notes.txt")
    repo.write("old.txt")
    repo.plan("a")

    def act(session):
        session.write("a.txt")
        repo.write("notes.txt", "mine")
        repo.write("new.txt", "mine")
        (repo.root / "old.txt").unlink()

    report = repo.run(act)
    assert (report.completed, report.foreign_edits) == (True, ["notes.txt", "old.txt"])
    assert repo.read("notes.txt") == repo.read("new.txt") == "mine"
