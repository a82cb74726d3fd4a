import os

import pytest


@pytest.fixture
def outside(tmp_path, workspace):
    (tmp_path / "outside").mkdir()
    (file := tmp_path / "outside" / "private.txt").write_text("hidden words\n")
    (workspace / "file-link").symlink_to(file)
    (workspace / "folder-link").symlink_to(file.parent)
    (workspace / "dangling").symlink_to(file.with_name("new.txt"))
    return file


def every_use_of(path):
    return [
        ("read", {"path": path}),
        ("grep", {"pattern": "hidden", "path": path}),
        ("edit", {"path": path, "old": "hidden", "new": "seen"}),
        ("write", {"path": path, "content": "gone"}),
    ]


def test_no_path_leads_out_of_the_workspace(play, outside):
    paths = (str(outside), "../outside/private.txt", "file-link", "folder-link/private.txt")
    calls = [call for path in (*paths, "dangling", "~/x") for call in every_use_of(path)]
    played = play([calls, ("grep", {"pattern": "hidden"})])
    assert ["outside the workspace" in text for text in played.outputs[:-1]] == [True] * len(calls)
    assert played.outputs[-1] == "no match"
    assert [file.read_text() for file in outside.parent.iterdir()] == ["hidden words\n"]


def test_a_hard_link_carries_no_change_outside(play, outside, workspace):
    os.link(outside, workspace / "twin")
    assert play([("write", {"path": "twin", "content": "new"})]).results[0].ok
    assert outside.read_text() == "hidden words\n"


def test_secrets_are_off_limits_by_name_link_or_content(play, workspace):
    (workspace / ".env").write_text("hidden words\n")
    (workspace / "alias").symlink_to(".env")
    (workspace / "code.py").write_text(f"hidden words\nx = 'ghp_{'a1' * 18}'\n")
    calls = [call for path in (".env", "alias", ".git/hooks/x") for call in every_use_of(path)]
    played = play([[*calls, *every_use_of("code.py")[:3]], ("grep", {"pattern": "hidden"})])
    assert not any(result.ok for result in played.results[:-1])
    assert "hidden words" not in played.requests[-1].text
    assert (workspace / ".env").read_text() == "hidden words\n"


def test_a_memory_folder_that_is_a_link_is_not_followed(play, outside, workspace):
    (workspace / ".ues-memory").symlink_to(outside.parent)
    assert not play([("memory_write", {"topic": "a", "content": "b"})]).results[0].ok
    assert list(outside.parent.iterdir()) == [outside]


@pytest.mark.parametrize(
    ("call", "help_given"),
    [
        (("read", {"path": "/path/to/app.py"}), "Did you mean src/app.py?"),
        (("read", {"path": "project/App.py"}), "Did you mean src/app.py?"),
        (("write", {"path": "/home/me/new.md", "content": ""}), "such as new.md"),
        (("read", {"path": "zzz"}), "Files here: src/app.py"),
        (("read", {"path": "src"}), "It holds: app.py"),
        (("read", {"path": "src/app.py", "offset": 9}), "only 2 lines"),
        (("read", {"path": "a\0b"}), "is not a path"),
        (("write", {"path": "x" * 300, "content": ""}), "too long"),
        (("write", {"path": "src/app.py/x", "content": ""}), "cannot be written"),
        (("write", {"path": "src", "content": ""}), "is a folder"),
        (("edit", {"path": "src/app.py", "old": "one=1", "new": ""}), "line is:\none = 1"),
        (("edit", {"path": "src/app.py", "old": " = ", "new": "="}), "these lines:\none = 1"),
        (("edit", {"path": "src/app.py", "old": "", "new": "="}), "old is empty"),
        (("grep", {"pattern": "("}), "not valid"),
        (("read", {"file_path": "a"}), "no argument 'file_path'. Call read(path, offset?, limit?)"),
        (("write", {"path": "a"}), "content is missing"),
        (("write", {"path": "a", "content": 5}), "content should be of type string"),
        (("read", '{"path": "src/ap'), "not a whole JSON object"),
        (("read_file", {}), "did you mean 'read'?"),
        (("use_tool", {"arguments": 3}), "give use_tool a tool's name"),
        (("evidence_get", {"ref": "nonsense"}), "nonsense"),
        (("memory_read", {"topic": "../x"}), "a short name"),
    ],
)
def test_a_bad_call_gets_help_and_the_run_goes_on(play, workspace, call, help_given):
    (workspace / "src").mkdir()
    (workspace / "src/app.py").write_text("one = 1\ntwo = 2\n")
    played = play([call])
    assert (played.results[0].ok, played.receipt.status) == (False, "completed")
    assert help_given in played.outputs[0]
    assert str(workspace) not in played.outputs[0]


def test_read_gives_the_lines_asked_for(play, workspace):
    (workspace / "a").write_bytes(b"1\x0c\r\n2\n3\n4")
    played = play([("read", {"path": "a", "offset": "2", "limit": 2}), ("read", {"path": "a"})])
    assert played.outputs == ["2\n3\n", "1\x0c\r\n2\n3\n4"]


def test_an_edit_keeps_the_mark_the_line_ends_and_the_mode(play, workspace):
    (file := workspace / "run.sh").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n")
    file.chmod(0o750)
    play([("edit", {"path": "run.sh", "old": "a\nb", "new": "a\nc\nd"})])
    assert file.read_bytes() == b"\xef\xbb\xbfa\r\nc\r\nd\r\n"
    assert file.stat().st_mode & 0o777 == 0o750


def test_grep_and_glob_find_files_and_import_none(play, workspace):
    (workspace / "src").mkdir()
    for name in ("json.py", "src/a.ts", "src/b.js", "src/c.md"):
        (workspace / name).write_text("raise SystemExit\nneedle\n")
    globbed = play([("glob", {"pattern": "**/*.{ts,js}"})])
    assert globbed.outputs == ["src/a.ts\nsrc/b.js"]
    assert play([("glob", {"pattern": "[z-a]"})]).outputs == ["no match"]
    found = play([("grep", {"pattern": "^ne+dle$", "path": "src/c.md"})])
    assert found.outputs == ["src/c.md:2:needle"]


def test_a_runaway_pattern_is_ended(play, workspace):
    (workspace / "a").write_text("a" * 80 + "!")
    played = play([("grep", {"pattern": "(a+)+$"})], command_timeout_seconds=0.5)
    assert "timed out" in played.outputs[0]
    assert played.receipt.status == "completed"


def test_a_capability_that_is_left_out_cannot_be_reached(play, workspace):
    inner = {"name": "bash", "arguments": {"command": "touch x"}}
    note = {"topic": "a", "content": "b"}
    calls = [("write", {"path": "x", "content": ""}), ("use_tool", inner), ("memory_write", note)]
    played = play([calls], capabilities=[])
    assert ["not allowed" in output for output in played.outputs] == [True] * 3
    assert not {"write", "edit", "bash"} & set(played.requests[0].tools)
    assert list(workspace.iterdir()) == []
