"""Finds and shows the project's code."""

import re
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from ues.context.repository.safety import MAX_FILE_BYTES, read_for_prompt
from ues.context.trust import Priority, Untrusted
from ues.errors import InputError, counted, first_few
from ues.files import read_bytes
from ues.hosts.tools.tool import Arguments, Call, Permission, Words

_SEARCH_CHARS = 8_000
_LINE_CHARS = 200


class Search(Arguments):
    query: Words
    limit: int = Field(default=12, ge=1)

    def permissions(self) -> list[Permission]:
        return [Permission("grep", self.query)]


class Symbol(Arguments):
    symbol: Words = Field(max_length=_LINE_CHARS)
    limit: int = Field(default=40, ge=1, le=1_000)

    def permissions(self) -> list[Permission]:
        return [Permission("grep", self.symbol)]


class View(Arguments):
    file: str
    line: int = Field(default=1, ge=1)
    lines: int = Field(default=120, ge=1)


def semantic_search(call: Call, given: Search) -> Untrusted:
    from ues.context.repository.search import Repository

    found = Repository(call.root).find(given.query, budget=_SEARCH_CHARS)
    shown, rest = found.excerpts[: given.limit], (*found.excerpts[given.limit :], *found.pointers)
    parts = [f"{one.path}:{one.start_line}-{one.end_line}\n{one.text}" for one in shown]
    parts += [f"also {one.path}:{one.start_line}-{one.end_line}" for one in rest[: given.limit]]
    parts += [f"withheld {one.path}: {one.cause}" for one in found.withheld]
    return _knowledge("\n".join(parts) or "(no match)", "semantic_search")


def references(call: Call, given: Symbol) -> Untrusted:
    found, unread = _uses(call.root, given.symbol, given.limit)
    lines = found[: given.limit]
    if len(found) > given.limit:
        lines.append("(there are more)")
    note = f"\n(too large to search, or unreadable: {first_few(unread)})" if unread else ""
    return _knowledge(("\n".join(lines) or "(no match)") + note, "references")


def view_file(call: Call, given: View) -> Untrusted:
    lines = read_for_prompt(call.root, given.file).removesuffix("\n").split("\n")
    if given.line > len(lines):
        raise InputError(Path(given.file), f"has only {counted(len(lines), 'line')}")
    wanted = lines[given.line - 1 :][: given.lines]
    numbered = [f"{number}: {line}" for number, line in enumerate(wanted, given.line)]
    return _knowledge("\n".join([*numbered, f"(of {counted(len(lines), 'line')})"]), given.file)


def _uses(root: Path, symbol: str, limit: int) -> tuple[list[str], list[str]]:
    """The lines, until there are more than `limit`, and the files that could not be searched."""
    from ues.context.repository.walk import walk

    # Starting with the literal lets the search skip ahead.
    whole_word = re.compile(rf"{re.escape(symbol)}(?<!\w{re.escape(symbol)})(?!\w)")
    found: list[str] = []
    unread = []
    for path in walk(root):
        if len(found) > limit:
            break
        try:
            data = read_bytes(root / path, limit=MAX_FILE_BYTES)
        except InputError:
            unread.append(path)
            continue
        with suppress(InputError):  # secret or binary
            if symbol.encode(errors="replace") in data and whole_word.search(
                data.decode(errors="replace")
            ):
                for number, line in enumerate(read_for_prompt(root, path).split("\n"), 1):
                    if whole_word.search(line):
                        found.append(f"{path}:{number}: {line.strip()[:_LINE_CHARS]}")
    return found, unread


def _knowledge(text: str, source: str) -> Untrusted:
    return Untrusted(text, source, Priority.KNOWLEDGE)
