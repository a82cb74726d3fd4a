"""A plan completes only for work that was done, and a rollback undoes just that work."""

import pytest

from tests.workflow.test_work_items import started
from ues.workflow.execution.runner import run_plan
from ues.workflow.items import checks, gates
from ues.workflow.locks import RefusedError

LINES = "".join(f"line {number}\n" for number in range(12))
FAILS_IN_THE_PROJECT = "test ! -e local.flag"


@pytest.fixture
def repo(repo):
    repo.write(".gitignore", "*.flag\nbuild/\n")
    for path in ("local.flag", "one.py", "two.py", "test_old.py", "legacy/a.py", "legacy/b.py"):
        repo.write(path)
    return repo


def run(repo, files, script, check="true"):
    repo.plan(repo.task("a", files=files, verification=[check]))
    return repo.run(lambda session: session.shell(script), max_attempts=1)


@pytest.mark.parametrize(
    ("files", "script", "problem"),
    [
        ({"create": ["new.py"]}, "true", "missing: new.py"),
        ({"create": ["one.py"]}, "true", "not changed: one.py"),
        ({"create": ["docs/*.md"]}, "mkdir docs", "missing: docs/*.md"),
        ({"modify": ["one.py", "two.py"]}, "echo >one.py", "not changed: two.py"),
        ({"modify": ["one.py"]}, "rm one.py", "missing: one.py"),
        ({"modify": ["legacy/"]}, "touch legacy/a.py", "not changed: legacy/"),
        (["one.py", "new.py"], "echo >one.py", "not changed: new.py"),
        ({"modify": ["one.py"], "test": ["test_new.py"]}, "echo >one.py", "missing: test_new.py"),
        ({"test": ["test_old.py"]}, "true", "not changed: test_old.py"),
        ({"delete": ["one.py"]}, "echo >one.py", "not deleted: one.py"),
        ({"delete": ["legacy"]}, "rm legacy/a.py", "not deleted: legacy"),
        ({"delete": ["*.flag"]}, "true", "not deleted: *.flag"),
        ({"modify": ["one.py"], "test": ["test_old.py"]}, "echo >one.py", None),
        ({"create": ["app/[id].tsx", "**/*.md"]}, "mkdir app; touch app/[id].tsx app/a.md", None),
        ({"delete": ["legacy"], "create": ["legacy/c.py"]}, "rm legacy/*; touch legacy/c.py", None),
        (["one.py"], "rm one.py", None),
    ],
)
def test_declared_files_are_created_changed_or_deleted(repo, files, script, problem):
    report = run(repo, files, script)
    assert report.completed == (problem is None)
    assert problem is None or f"({problem})" in report.tasks["a"].reason


def test_a_task_that_declares_nothing_must_change_something_unless_it_only_reads(repo):
    assert "changed no file" in run(repo, [], "true").tasks["a"].reason
    item = repo.item(repo.task("a", files={"read": ["."]}, verification=["true"]), approve=True)
    assert run_plan(item, repo.selector(lambda _: None)).completed


def test_a_command_or_a_person_must_leave_the_declared_files_too(repo):
    task = repo.task("a", files={"create": ["new.py"]}, verification=["true"], deterministic=True)
    item = repo.item(task)
    assert "missing: new.py" in run_plan(item, None).tasks["a"].reason
    checks.verify_command(item, "a", run_id := started(item))
    with pytest.raises(RefusedError, match=r"missing: new\.py"):
        gates.complete(item, "a", run_id, "e")


def test_only_new_wording_asks_a_completed_task_for_new_changes(repo):
    assert run(repo, ["one.py"], "echo >one.py").completed
    for fields, completes in (({"verification": ["test a"]}, True), ({"summary": "More"}, False)):
        task = repo.task("a", files=["one.py"], verification=["true"]) | fields
        item = repo.item(task, approve=True)
        assert run_plan(item, repo.selector(lambda _: None)).completed == completes


def test_work_that_was_undone_is_done_again(repo):
    assert run(repo, {"create": ["new.py"]}, "touch new.py").completed
    (repo.root / "new.py").unlink()
    assert "was undone" in run_plan(repo.item(), None).reason
    assert repo.run(lambda session: session.write("new.py")).completed


def test_a_later_task_may_delete_what_an_earlier_one_created(repo):
    first = repo.task("a", files={"create": ["new.py"]}, verification=["true"])
    repo.plan(first, first | {"id": "b", "files": {"delete": ["new.py"]}, "dependsOn": ["a"]})
    scripts = {"a": "touch new.py", "b": "rm new.py"}
    assert repo.run(lambda session: session.shell(scripts[session.task])).completed


def test_wording_never_takes_the_agent_from_a_task_that_writes(repo):
    repo.plan(repo.task("a", title="Run the tests in parallel", verification=["true"]))
    assert (repo.run().completed, repo.read("a.txt")) == (True, "ok\n")


def test_a_pass_is_not_reused_once_an_ignored_file_has_changed(repo):
    item = repo.item(repo.task("a", verification=["test ! -e broken.flag"]))
    assert repo.run().completed
    repo.write("broken.flag")
    with pytest.raises(RefusedError, match="no longer passes"):
        gates.finalize(item, "done")
    (repo.root / "broken.flag").unlink()
    assert run_plan(item, None).completed
    repo.write("broken.flag")
    assert not run_plan(item, None).completed


def test_an_edit_to_an_untracked_file_during_the_last_check_is_checked_too(repo):
    edit = "if test -e edit.flag; then echo spoilt >one.py; test a; fi"
    assert run(repo, ["two.py"], "echo >two.py", f"grep -q ok one.py; {edit}").completed
    repo.write("edit.flag")
    assert not run_plan(repo.item(), None).completed


def test_a_rollback_restores_folders_and_modes_exactly(repo):
    for folder in ("uploads", "becomes-file"):
        (repo.root / folder).mkdir(0o700)
    (repo.root / "legacy").chmod(0o750)
    (repo.root / "legacy/a.py").chmod(0o600)

    def listing():
        paths = (path for path in repo.root.rglob("*") if "/." not in str(path))
        return {path: path.stat().st_mode for path in paths if path.name != "PLAN.json"}

    before = listing()
    script = "mkdir -p uploads new/deep; touch uploads/a new/deep/b becomes-file; rm -r legacy"
    report = run(repo, ["."], script, FAILS_IN_THE_PROJECT)
    assert "but not in the project" in report.tasks["a"].reason
    assert (listing(), report.warnings) == (before, [])


@pytest.mark.parametrize(
    ("edit", "left", "is_named"),
    [
        ("echo mine >>one.py", f"{LINES}mine\n", False),
        ("sed -i s/BROKEN/BROKEN,mine/ one.py", f"BROKEN,mine\n{LINES}", True),
    ],
)
def test_a_rollback_keeps_what_the_user_saved_during_the_check(repo, edit, left, is_named):
    repo.write("one.py", LINES)
    check = f"if test -e local.flag; then {edit}; false; fi"
    report = run(repo, ["one.py"], "sed -i '1i BROKEN' one.py", check)
    assert (report.completed, repo.read("one.py")) == (False, left)
    assert any("one.py changed while" in warning for warning in report.warnings) == is_named
