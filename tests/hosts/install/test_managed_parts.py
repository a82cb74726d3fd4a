"""Our parts of the user's own files."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ues.hosts.install.managed_parts import BEGIN, END, InstructionBlock, WholeFile
from ues.hosts.install.mcp_entry import ClaudeEntry, CodexEntry
from ues.hosts.install.signatures import DIGEST_SLOT, SkipFileError

FILE = Path("file")
VALUES = st.recursive(
    st.none() | st.integers() | st.text('{}",:\\é '),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["mcpServers", "a"]), inner),
    max_leaves=5,
)
OBJECTS = st.dictionaries(st.text('a}",'), VALUES, max_size=3)


def put(kind, text):
    return kind(FILE, "python\n" if kind is InstructionBlock else "python").revise(text).text


def take(kind, text):
    return kind(FILE, None).revise(text).text


@given(st.none() | st.text("a \r\n\ufeff"))
def test_the_block_comes_out_of_any_text_without_a_trace(text):
    added = put(InstructionBlock, text)
    assert put(InstructionBlock, added) == added
    assert take(InstructionBlock, added) == text


def test_what_was_written_around_the_block_stays_apart():
    assert take(InstructionBlock, put(InstructionBlock, "One") + "Two\n") == "One\nTwo\n"
    assert take(InstructionBlock, put(InstructionBlock, None) + "Two\n") == "Two\n"
    prose = f"We use `{BEGIN}` here.\n"
    assert take(InstructionBlock, put(InstructionBlock, prose)) == prose


@given(
    OBJECTS,
    st.none() | OBJECTS,
    st.sampled_from([None, 0, 2, "\t"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_the_json_entry_comes_out_without_a_trace(data, servers, indent, mark):
    data |= {} if servers is None else {"mcpServers": servers}
    text = mark + json.dumps(data, indent=indent, ensure_ascii=False)
    added = put(ClaudeEntry, text)
    assert take(ClaudeEntry, added) == text
    parsed = json.loads(added.removeprefix(mark))
    assert parsed["mcpServers"]["ues"]["command"] == "python"
    # The client lays its file out anew whenever it runs.
    assert json.loads(take(ClaudeEntry, json.dumps(parsed, indent=4, sort_keys=True))) == data


def test_what_comes_from_a_checkout_with_windows_line_ends_is_still_ours():
    written = WholeFile(FILE, "a", f"# {DIGEST_SLOT}\r\nText\r\n").revise(None).text
    assert WholeFile(FILE, "a", None).revise(written).text is None


def test_what_the_client_added_since_stays():
    parsed = json.loads(put(ClaudeEntry, None))
    assert json.loads(take(ClaudeEntry, json.dumps(parsed | {"theme": 1}))) == {"theme": 1}
    parsed["mcpServers"]["other"] = {}
    assert json.loads(take(ClaudeEntry, json.dumps(parsed))) == {"mcpServers": {"other": {}}}
    later = '\n[projects."/shop"]\ntrust_level = "trusted"\n'
    assert take(CodexEntry, put(CodexEntry, "a = 1\n") + later) == "a = 1\n" + later


@pytest.mark.parametrize(
    "text", ["", "a = 1", "# note\r\n[mcp_servers.other]\r\ncommand = 'x'\r\n"]
)
def test_the_toml_entry_comes_out_without_a_trace(text):
    added = put(CodexEntry, text)
    assert tomllib.loads(added)["mcp_servers"]["ues"]["args"] == ["-P", "-m", "ues", "mcp"]
    assert take(CodexEntry, added) == text


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (ClaudeEntry, '{"mcpServers": {"ues": {"command": "mine"}}}'),
        (ClaudeEntry, '{"mcpServers": {"ues": null}}'),
        (ClaudeEntry, '{"mcpServers": []}'),
        (ClaudeEntry, '{"a": 1,}'),
        (ClaudeEntry, ""),
        (CodexEntry, '[mcp_servers.ues]\ncommand = "mine"\n'),
        (CodexEntry, 'mcp_servers = { other = { command = "x" } }\n'),
        (CodexEntry, "a = \n"),
        (CodexEntry, "[[mcp_servers]]\n"),
        (InstructionBlock, "Mine".encode("utf-16").decode(errors="surrogateescape")),
    ],
)
def test_a_file_that_we_cannot_add_to_safely_is_left_alone(kind, text):
    with pytest.raises(SkipFileError):
        put(kind, text)
    assert take(kind, text) == text


@pytest.mark.parametrize(
    ("kind", "edit"),
    [
        (ClaudeEntry, lambda text: text.replace('"python"', '"python3"')),
        (CodexEntry, lambda text: text.replace('"python"', '"python3"')),
        (CodexEntry, lambda text: text + "enabled = false\n"),
        (CodexEntry, lambda text: text + '[mcp_servers.ues.env]\nA = "1"\n'),
        (InstructionBlock, lambda text: text.replace(END, "")),
        (InstructionBlock, lambda text: text + text),
    ],
)
def test_an_edited_part_is_left_alone(kind, edit):
    edited = edit(put(kind, None))
    for operation in (put, take):
        with pytest.raises(SkipFileError):
            operation(kind, edited)
