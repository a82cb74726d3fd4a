import pytest

from ues import bundled
from ues.documents import Document
from ues.evals.live.graders.base import Work
from ues.evals.live.task_file import read_tasks
from ues.evals.live.workspace import fresh_workspace

TASKS = {t.id: t for t in read_tasks(Document.load(bundled.SUITES / "small-model/tasks.json"))}
EDITS = {
    "port": ("server.ini", "8000", "9000"),
    "owner": ("OWNER", "", "platform\n"),
    "spelling": ("NOTES.md", "recieve", "receive"),
    "area": ("shapes.py", "+", "*"),
    "base-image": ("Dockerfile", "3.11", "3.13"),
    "log-level": ("logging.yaml", "debug", "warning"),
    "title": ("about.html", "Our Team", "About Us"),
    "rename-function": ("users.py", "get_usr", "get_user"),
    "pin": ("requirements.txt", "2.28.0", "2.32.3"),
    "basket-limit": ("shop/basket.py", "= 99", "= 50"),
    "password-length": ("shop/accounts.py", "= 10", "= 12"),
    "webhook-age": ("shop/payments.py", "= 300", "= 600"),
    "free-shipping": ("shop/shipping.py", "5000", "7500"),
    "json-indent": ("logstat/render.py", "indent=2", "indent=4"),
    "storage-key": ("src/storage.js", "basket-v1", "basket-v2"),
    "locale": ("src/format.js", "en-IE", "de-DE"),
}
ANSWERS = {
    "row-count": ("It has 7 lines.", "It has 17 lines."),
    "last-client": ("It is 192.0.2.36.", "It is 192.0.2.7 or 192.0.2.36."),
    "test-count": ("21 tests passed.", "2 tests passed."),
    "first-exception": ("It is LogError.", "It is OSError."),
}


def passes(task, workspace, answer=""):
    work = Work(workspace, task.fixture.changes_in(workspace), text=answer)
    return all(grader.grade(work).passed for grader in task.graders)


def test_every_task_is_tried_here():
    assert TASKS.keys() == EDITS.keys() | ANSWERS.keys()


@pytest.mark.parametrize("name", EDITS)
def test_only_the_edit_passes(name):
    task, (path, old, new) = TASKS[name], EDITS[name]
    with fresh_workspace(task.fixture) as workspace:
        assert not passes(task, workspace)
        file = workspace / path
        edited = file.read_text().replace(old, new) if old else new
        file.write_text(edited)
        assert passes(task, workspace)
        if old:
            file.write_text(next(line for line in edited.splitlines() if new in line))
            assert not passes(task, workspace), "the rest of the file was lost"


@pytest.mark.parametrize("name", ANSWERS)
def test_only_the_right_answer_passes(name):
    task, (right, wrong) = TASKS[name], ANSWERS[name]
    with fresh_workspace(task.fixture) as workspace:
        assert passes(task, workspace, right)
        assert not passes(task, workspace, wrong)
