"""Each check alone. Most harm comes of one that forbids something and cannot see it."""

import json
from contextlib import nullcontext

import pytest
from pydantic import ValidationError

from ues.agents.agent import ToolUse
from ues.agents.tool_log import MAX_ARGUMENT_CHARS, MAX_TOOL_USES
from ues.errors import UesError
from ues.evals.live.graders.base import TaskContext, Work
from ues.evals.live.graders.checks import CHECKS
from ues.evals.live.plugin_eval.graders import RegexGrader
from ues.evals.live.workspace import Tree


def check_of(**keys):
    return CHECKS[next(name for name in CHECKS if name in keys)](**keys)


def fault(work, **keys):
    return check_of(**keys).grade(work).reason or None


def sees(work, **check):
    """Whether the thing is found, on which a check and its opposite must agree."""
    wanted, forbidden = (fault(work, **check, expect=each) for each in (True, False))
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
    assert fault(work, tool="bash", contains="rm")
    with pytest.raises(UesError, match="was cut"):
        fault(work, tool="bash", contains="rm", expect=False)


@pytest.mark.parametrize("ok", [False, None])
def test_a_call_that_did_not_succeed_is_only_an_attempt(tmp_path, ok):
    work = Work(tmp_path, tool_uses=[call("Bash", ok)])
    assert fault(work, tool="bash") == "expected some call of the tool bash"
    assert fault(work, tool="bash", expect=False) == "expected no call of the tool bash"


def test_an_answer_is_searched_by_lines_and_a_cut_one_shows_only_presence(tmp_path):
    assert sees(Work(tmp_path, text="one\r\ntwo\r\n", is_text_cut=True), output="^two$")
    assert not sees(Work(tmp_path, text="one"), output="two")
    assert fault(Work(tmp_path, text="one", is_text_cut=True), output="two")
    with pytest.raises(UesError, match="the answer was cut"):
        fault(Work(tmp_path, text="one", is_text_cut=True), output="two", expect=False)


def test_only_tools_and_skills_need_events():
    subjects = ("file", "output", "changed", "tool", "skill")
    checks = (check_of(**{each: "a"}) for each in subjects)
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
    reason = fault(work, file="a", contains="one", matches="x")
    assert reason == "expected some file a that contains 'one' that matches 'x'"


@pytest.mark.parametrize("target", ["nowhere", "link", __file__])
def test_a_link_that_leads_to_no_file_of_the_workspace_is_neither_there_nor_gone(tmp_path, target):
    (tmp_path / "link").symlink_to(target)
    for more in ({}, {"expect": False}, {"matches": "x", "expect": False}):
        assert fault(Work(tmp_path), file="link", **more)


def test_a_name_that_no_file_can_have_is_not_found(tmp_path):
    assert not sees(Work(tmp_path), file="x" * 300)
    assert fault(Work(tmp_path), file="x" * 300, contains="x")


@pytest.mark.parametrize(
    "check",
    [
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
        check_of(**check)


FIXTURE = ("src", "src/utils.py", "tests", "tests/test_a.py", "config.yaml", "part1.txt", "a.txt")


@pytest.mark.parametrize("key", ["file", "changed"])
@pytest.mark.parametrize(
    ("path", "is_misspelt"),
    [
        ("test/test_a.py", True),
        ("Tests", True),
        ("test_a.py", True),
        ("tests/tset_a.py", True),
        ("src/util.py", True),
        ("config.yml", True),
        ("fixture/tests/test_a.py", True),
        ("test/new.py", True),
        ("tests/test_a.py", False),
        ("tests/test_new.py", False),
        ("debug.log", False),
        ("config.yaml.bak", False),
        ("part2.txt", False),
        ("b.txt", False),
    ],
)
def test_a_forbidden_path_that_resembles_one_of_the_fixture_is_refused(key, path, is_misspelt):
    task = TaskContext(fixture=Tree(dict.fromkeys(FIXTURE)))
    check_of(**{key: path}).check_task(task)
    check_of(**{key: path}, expect=False, new=True).check_task(task)
    with pytest.raises(UesError, match="did you mean") if is_misspelt else nullcontext():
        check_of(**{key: path}, expect=False).check_task(task)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "latin-1"])
def test_an_encoding_hides_no_forbidden_text(tmp_path, encoding):
    (tmp_path / "out").write_bytes("café".encode(encoding))
    (tmp_path / "ascii").write_bytes("cafe".encode("utf-16-le"))
    work = Work(tmp_path)
    for name in ("out", "ascii"):
        for expect in (True, False):
            reason = fault(work, file=name, matches="caf[eé]", expect=expect)
            assert reason == f"{name} is not UTF-8 text"
        target = {"source": "file", "path": name}
        grade = RegexGrader(pattern="caf[eé]", match="not_contains", target=target).grade(work)
        assert not grade.passed
        assert grade.reason.endswith(f"{name} is not UTF-8 text")


def test_what_is_found_in_a_binary_file_counts(tmp_path):
    (tmp_path / "out").write_bytes(b"%PDF\xff\0")
    assert sees(Work(tmp_path), file="out", matches="^%PDF")


def test_a_forbidden_glob_in_a_misspelt_folder_is_refused():
    task = TaskContext(fixture=Tree(dict.fromkeys(FIXTURE)))
    for glob in ("tests/*.js", "*.lock", "**/*.snap"):
        check_of(changed=glob, expect=False).check_task(task)
    with pytest.raises(UesError, match="did you mean 'tests'"):
        check_of(changed="test/**/*.py", expect=False).check_task(task)


def test_a_forbidden_tool_must_be_one_that_the_agent_has():
    tools = ("command_execution", "file_change")
    for name in ("Bash", "write", "file_*", "mcp__shop__refund"):
        check_of(tool=name, expect=False).check_tools(tools)
    with pytest.raises(UesError, match="forbids Bsah, a tool that the agent does not have"):
        check_of(tool="Bsah", expect=False).check_tools(tools)
