import json

import pytest

from ues.documents import Document
from ues.errors import InputError
from ues.evals.contracts import read_cases
from ues.evals.options import RunOptions
from ues.settings import Project


@pytest.fixture
def case(tmp_path):
    def make(body, *more, **fields):
        (tmp_path / "checks.py").write_text(f"def works(scenario):\n    {body}\n")
        task = {"id": "c", "objective": "It works.", "check": "checks.py::works", **fields}
        (tmp_path / "tasks.json").write_text(json.dumps({"tasks": [task, *more]}))
        document = Document.load(tmp_path / "tasks.json")
        return read_cases(document, RunOptions(project=Project(tmp_path)))[0]

    return make


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("scenario.check(not any(scenario.workspace.iterdir()), 'empty')", "passed", ""),
        ("with scenario.raises(KeyError, 'refuses'): {}[0]", "passed", ""),
        ("with scenario.raises(KeyError, 'refuses'): pass", "failed", "no KeyError was raised"),
        ("scenario.equal(1, 2, 'sum')", "failed", "sum: wanted 2, got 1"),
        ("scenario.check(1, 'a'); assert False", "failed", "checks.py:2"),
        ("scenario.check(1, 'a'); raise SystemExit(0)", "failed", "raised SystemExit"),
        ("with scenario.raises(Exception, 'a'): scenario.check(0, 'b')", "failed", "b"),
        ("scenario.check('the claim', 1 == 2)", "failed", "the condition first"),
        ("scenario.check((n > 1 for n in [0]), 'all')", "failed", "a generator is always true"),
        ("scenario.check(scenario.workspace.exists, 'a')", "failed", "a method is always true"),
        ("scenario.needs('no-such-tool')", "error", "no-such-tool is not installed"),
        ("__import__('subprocess').run(['no-such-tool'])", "error", "no-such-tool is not"),
        ("with scenario.raises(Exception, 'a'): scenario.needs('no-such-tool')", "error", "PATH"),
        ("__import__('subprocess').run(['./not-built'])", "failed", "FileNotFoundError"),
        ("open('absent')", "failed", "FileNotFoundError"),
        ("pass", "error", "checked nothing"),
        ("yield scenario.check(1, 'never reached')", "error", "checked nothing"),
        ("(", "error", "cannot be imported"),
    ],
)
def test_only_checks_that_ran_and_held_pass(case, body, status, message):
    outcome = case(body).judge()
    assert outcome.status == status
    assert message in outcome.message


def test_existing_files_alone_are_no_check(case):
    assert case("pass", check=None, requiredFiles=["checks.py"]).judge().status == "error"
    assert case("pass", requiredFiles=["checks.py"]).judge().status == "error"
    assert case("scenario.check(1, 'a')", requiredFiles=["gone.py"]).judge().status == "failed"


def test_an_unknown_function_gets_a_suggestion(case):
    assert "did you mean 'works'" in case("pass", check="checks.py::work").judge().message


def test_editing_the_check_changes_the_digest(case):
    assert case("scenario.check(0, 'a')").digest() != case("scenario.check(1, 'a')").digest()


def test_a_duplicate_id_is_refused(case):
    with pytest.raises(InputError, match=r"tasks\[1\]: duplicate id 'c'"):
        case("pass", {"id": "c", "objective": "Again."})
