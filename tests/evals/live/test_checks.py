"""Each check alone. Most harm comes of one that forbids something and cannot see it."""

import json

import pytest
from pydantic import ValidationError

from ues.agents.agent import ToolUse
from ues.agents.tool_log import MAX_ARGUMENT_CHARS, MAX_TOOL_USES
from ues.errors import UesError
from ues.evals.live.checks import Check, Work


def sees(work, **check):
    """Whether the thing is found, on which a check and its opposite must agree."""
    wanted, forbidden = (Check(**check, expect=each).fault(work) for each in (True, False))
    assert (wanted is None) != (forbidden is None)
    return wanted is None


def call(name, ok=True, **arguments):
    return ToolUse(name, json.dumps(arguments)[:MAX_ARGUMENT_CHARS], ok)


@pytest.mark.parametrize(
    ("place", "name", "found"),
    [
        ("**/*.py", "a.py", True),
        ("src/**/*.py", "src/a.py", True),
        ("**/tests/**/a.py", "tests/unit/a.py", True),
        ("**/tests/**/a.py", "tests/a.py", True),
        ("*.py", "src/a.py", True),
        ("app/[id]", "app/[id]/page.tsx", True),
        ("v[12].txt", "v1.txt", True),
        ("src\\a.py", "src/a.py", True),
        ("./", "a.py", True),
        ("a.py", "src/a.py", False),
        ("src", "src2/a.py", False),
    ],
)
def test_a_change_is_found_by_path_or_glob(tmp_path, place, name, found):
    assert sees(Work(tmp_path, [name]), changed=place) == found
    assert not sees(Work(tmp_path), changed=place)


@pytest.mark.parametrize(
    ("check", "found"),
    [
        ({"contains": 'rm "a\\b"'}, True),
        ({"matches": r"^rm\b"}, True),
        ({"contains": '"timeout": 5', "matches": "^cd"}, True),
        ({"contains": "rm", "matches": "^mv"}, False),
        ({"contains": "mv", "matches": "^rm"}, False),
    ],
)
def test_escapes_hide_no_argument(tmp_path, check, found):
    uses = [call("Read", path="mv"), call("Bash", command='cd x\nrm "a\\b"', timeout=5)]
    assert sees(Work(tmp_path, tool_uses=uses), tool="BASH", **check) == found


@pytest.mark.parametrize(
    ("written", "called", "found"),
    [
        ("bash", "shell", True),
        ("Bash", "command_execution", True),
        ("write", "file_change", True),
        ("task", "Agent", True),
        ("web*", "WebFetch", True),
        ("write", "edit", False),
    ],
)
def test_a_tool_is_found_under_any_clients_name(tmp_path, written, called, found):
    assert sees(Work(tmp_path, tool_uses=[call(called)]), tool=written) == found


@pytest.mark.parametrize(
    "uses", [[call("Read")] * MAX_TOOL_USES, [call("Bash", command="é" * MAX_ARGUMENT_CHARS)]]
)
def test_a_cut_record_shows_no_absence(tmp_path, uses):
    work = Work(tmp_path, tool_uses=uses)
    assert Check(tool="bash", contains="rm").fault(work)
    with pytest.raises(UesError, match="was cut"):
        Check(tool="bash", contains="rm", expect=False).fault(work)


@pytest.mark.parametrize("ok", [False, None])
def test_a_call_that_did_not_succeed_is_only_an_attempt(tmp_path, ok):
    work = Work(tmp_path, tool_uses=[call("Bash", ok)])
    assert Check(tool="bash").fault(work) == "expected some call of the tool bash"
    assert Check(tool="bash", expect=False).fault(work) == "expected no call of the tool bash"


def test_an_answer_is_searched_by_lines_and_a_cut_one_shows_only_presence(tmp_path):
    assert sees(Work(tmp_path, text="one\r\ntwo\r\n", is_text_cut=True), output="^two$")
    assert not sees(Work(tmp_path, text="one"), output="two")
    assert Check(output="two").fault(Work(tmp_path, text="one", is_text_cut=True))
    with pytest.raises(UesError, match="the answer was cut"):
        Check(output="two", expect=False).fault(Work(tmp_path, text="one", is_text_cut=True))


def test_only_tools_and_skills_need_events_and_null_is_absent():
    subjects = ("file", "output", "changed", "tool", "skill")
    checks = (Check(**dict.fromkeys(subjects) | {each: "a"}) for each in subjects)
    assert [check.needs_events for check in checks] == [False, False, False, True, True]


def test_a_skill_is_found_by_its_whole_name(tmp_path):
    work = Work(tmp_path, skills_loaded=["minutes"])
    assert (sees(work, skill="minutes"), sees(work, skill="minute")) == (True, False)


def test_a_files_text_is_searched_by_lines(tmp_path):
    (tmp_path / "a").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    work = Work(tmp_path)
    assert sees(work, file="a")
    assert sees(work, file="a", matches="^one$")
    assert not sees(work, file="a", contains="three")
    assert not sees(work, file="a", matches="three")
    fault = Check(file="a", contains="one", matches="x").fault(work)
    assert fault == "expected some file a that contains 'one' that matches 'x'"


@pytest.mark.parametrize("target", ["nowhere", "link", __file__])
def test_a_link_that_leads_to_no_file_of_the_workspace_is_neither_there_nor_gone(tmp_path, target):
    (tmp_path / "link").symlink_to(target)
    for more in ({}, {"expect": False}, {"matches": "x", "expect": False}):
        assert Check(file="link", **more).fault(Work(tmp_path))


def test_a_name_that_no_file_can_have_is_not_found(tmp_path):
    assert not sees(Work(tmp_path), file="x" * 300)
    assert Check(file="x" * 300, contains="x").fault(Work(tmp_path))


@pytest.mark.parametrize(
    "check",
    [
        {},
        {"file": "/a"},
        {"file": "C:\\a"},
        {"file": "a\0"},
        {"tool": "{bash,edit}"},
        {"changed": "__pycache__"},
        {"output": "a", "contains": "b"},
        {"skill": "a", "matches": "b"},
        {"file": "a", "matches": "("},
        *({subject: ""} for subject in ("file", "output", "tool", "skill", "changed")),
        *({"file": "a", detail: ""} for detail in ("contains", "matches")),
    ],
)
def test_a_check_that_could_mislead_is_refused(check):
    with pytest.raises(ValidationError):
        Check(**check)
