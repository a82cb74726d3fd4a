"""Moves the oversized output of OpenCode's tools to the evidence store."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ues.context.salience import Kind, kind_of
from ues.context.shortening import ShortenedOutput
from ues.context.store import EvidenceStore
from ues.errors import InputError
from ues.files import MEGABYTE, read_bytes
from ues.hosts.shell.parsing import UnreadableError, commands
from ues.redaction import Redactor

SHELLS = ("bash", "shell")
LIMITS: dict[Kind, int] = {"command": 6_000, "search": 8_000, "read": 24_000}
"""In characters. Generous, since one fetch too many resends the whole request."""
MAX_SAVED_BYTES = 8 * MEGABYTE
MAX_LINES = 500_000

_NEVER_SHORTENED = (
    "skill",
    "task",
    "subagent",
    "question",
    "todowrite",
    "edit",
    "write",
    "apply_patch",
)
_PRINTERS = ("cat", "head", "tail", "sed", "nl", "diff")
_PRINTING_GIT = {"diff", "show", "blame"}
_DIFF = re.compile(r"^diff --git ", re.MULTILINE)
_SAVED_BY_VERSION_2 = re.compile(r"; full output saved to ([^\n]+)\]\Z")
_SHELL_NOTES = re.compile(r"\n\n<shell_metadata>\n[^<]*</shell_metadata>\Z")
_NUMBERED_LINES = re.compile(r"(?:^\d+: .*\n?)+", re.MULTILINE)


def shortened(
    output: str,
    tool: str,
    arguments: Mapping[str, Any],
    metadata: Mapping[str, Any],
    focus: str,
    store: EvidenceStore,
) -> str:
    # A review of part of a diff is no review.
    is_fine = len(output) <= min(LIMITS.values()) or _DIFF.search(output)
    if tool in _NEVER_SHORTENED or (is_fine and not metadata.get("truncated")):
        return output
    if tool == "read":
        # Whoever names the lines wants them all.
        return output if arguments.get("limit") else _of_file(output, focus, store)
    try:
        whole = _full_output(output, tool, metadata)
    except InputError:
        return output  # it still says where OpenCode put the rest
    kind = _kind(tool, str(arguments.get("command", "")))
    if len(whole) <= LIMITS[kind] or whole.count("\n") > MAX_LINES:
        return output
    whole = Redactor().mask_likely(whole)
    selection = ShortenedOutput(whole, kind, store.put(whole, source=tool).ref)
    selection.keep_what_matters(LIMITS[kind], focus)
    notes = _SHELL_NOTES.search(output)
    return selection.text() + (notes[0] if notes else "")


def _full_output(output: str, tool: str, metadata: Mapping[str, Any]) -> str:
    """OpenCode keeps one end of a long output, and saves the whole to a file."""
    saved = None
    if metadata.get("truncated"):
        trailer = _SAVED_BY_VERSION_2.search(output) if tool in SHELLS else None
        saved = metadata.get("outputPath") or (trailer and trailer[1])
    if saved:
        output = read_bytes(Path(saved), limit=MAX_SAVED_BYTES).decode(errors="replace")
    # With a NUL the store would take it for binary, and it could not be fetched.
    return _SHELL_NOTES.sub("", output).replace("\0", "\N{REPLACEMENT CHARACTER}")


def _kind(tool: str, line: str) -> Kind:
    """A command line that only prints files, or only searches, is treated as such."""
    if tool not in SHELLS:
        return "search" if kind_of(tool) == "search" else "read"
    kinds: set[Kind] = set()
    with suppress(UnreadableError):
        for command in commands(line):
            prints = command.program == "git" and _PRINTING_GIT.intersection(command.arguments)
            if prints or command.program in _PRINTERS:
                is_log = any(word.endswith(".log") for word in command.arguments)
                kinds.add("command" if is_log else "read")
            elif command.program not in ("cd", "echo"):
                kinds.add(kind_of(command.program))
    order: tuple[Kind, ...] = ("command", "search", "read")
    return next((kind for kind in order if kind in kinds), "command")


def _of_file(output: str, focus: str, store: EvidenceStore) -> str:
    """What OpenCode says before and after the numbered lines stays, such as a folder's rules."""
    lines = _NUMBERED_LINES.search(output)
    if not lines or len(lines[0]) <= LIMITS["read"]:
        return output
    ref, first = store.put(lines[0], source="read").ref, int(lines[0].partition(":")[0])
    # Paragraphs are told by their blank lines.
    selection = ShortenedOutput(re.sub(r"(?m)^\d+: $", "", lines[0]), "read", ref, first_line=first)
    selection.keep_what_matters(LIMITS["read"], focus)
    return f"{output[: lines.start()]}{selection.text()}\n{output[lines.end() :]}"
