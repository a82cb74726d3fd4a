"""The YAML at the top of a SKILL.md, read as far as it can be, with a record of its flaws."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ues.errors import InputError
from ues.measures import utf16_length
from ues.yaml_reader import parse_yaml

BYTE_ORDER_MARK = "\ufeff"
MAX_FRONTMATTER_CHARS = 100_000
MAX_NAME_CHARS = 64

NOT_TEXT = re.compile(r"true|false|True|False|TRUE|FALSE|[-+]?\d[\d_]*(?:\.\d*)?|\d{4}-\d\d-\d\d")
"""An unquoted value that YAML 1.2 takes for a boolean, a number or a date."""
UNINDENTED_QUOTE = re.compile(
    r"""(?m)^[\w-]+: +(?:"(?:[^"\\\n]|\\.|\n(?=\s))*+|'(?:[^'\n]|''|\n(?=\s))*+)\n"""
)
"""A quoted value that goes on at the start of a line, which only some parsers allow."""

_OPENING = re.compile(r"(\s*)---[ \t]*(?:\n|\Z)")
_CLOSING = re.compile(r"\n---[ \t]*(?:\n|\Z)")
_KEY = re.compile(r"""^["']?(\w[\w.-]*)["']?[ \t]*:(?=\s|\Z)""", re.MULTILINE)
_DASHES_AND_KEY = re.compile(r"--.*\n(?:name|description):")
_TOP_CHARS = 500
_COMMENT = re.compile(r"\s#.*")
_COLON = re.compile(r":(?:\s|\Z)")


class Flaw(NamedTuple):
    kind: str
    """The code that lint reports it under."""
    line: int
    message: str


class Entry(NamedTuple):
    """A top-level key, and all that was typed after its colon."""

    key: str
    line: int
    typed: str

    @property
    def is_plain(self) -> bool:
        """Neither quoted nor a block, so that YAML gives `: ` and ` #` in it a meaning."""
        return not _COMMENT.sub("", self.typed).lstrip().startswith(tuple("\"'|>[{&*!"))


@dataclass
class Frontmatter:
    fields: dict[str, Any] = field(default_factory=dict)
    entries: dict[str, Entry] = field(default_factory=dict)
    flaws: list[Flaw] = field(default_factory=list)
    readable: bool = False
    """Some host gets the fields out of it."""
    head: str = ""
    body: str = ""
    size: int = 0
    """Of the file, in bytes."""

    @property
    def text(self) -> str:
        """The whole file, with `\\n` for every line end. Not stored: bodies are most of memory."""
        return self.head + self.body

    @cached_property
    def chars(self) -> int:
        return utf16_length(self.head) + self.body_chars

    @cached_property
    def body_chars(self) -> int:
        return utf16_length(self.body)

    @property
    def is_absent(self) -> bool:
        return any(flaw.kind == "missing-frontmatter" for flaw in self.flaws)

    def line(self, key: str) -> int:
        return self.entries[key].line if key in self.entries else 1


def parse_frontmatter(text: str, file: Path) -> Frontmatter:
    """Never raises: one unreadable skill must not hide the rest."""
    parsed = Frontmatter()
    if text.startswith(BYTE_ORDER_MARK):
        parsed.flaws.append(Flaw("byte-order-mark", 1, "the file starts with a byte order mark"))
    text = text.removeprefix(BYTE_ORDER_MARK)
    if text.startswith("---\r") and not text.startswith("---\r\n"):
        parsed.flaws.append(Flaw("carriage-returns", 1, "the lines end in CR alone"))
    if "\r" in text:  # far quicker than a search for two characters
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    parsed.body = text

    opening = _OPENING.match(text)
    if not opening:
        # Dashes and a key near the top show that this is meant as a skill, not a chapter or stub.
        is_meant = _DASHES_AND_KEY.search(text[:_TOP_CHARS].partition("```")[0])
        first_line = text[:40].partition("\n")[0]
        kind = "misplaced-frontmatter" if is_meant else "missing-frontmatter"
        parsed.flaws.append(Flaw(kind, 1, f"the first line is {first_line!r}, not ---"))
        return parsed
    opening_line = opening[1].count("\n") + 1
    if opening[1]:
        message = "blank space stands before the opening ---"
        parsed.flaws.append(Flaw("misplaced-frontmatter", opening_line, message))
    closing = _CLOSING.search(text, opening.end() - 1)
    if not closing:
        message = "no line of just --- closes the frontmatter"
        parsed.flaws.append(Flaw("unclosed-frontmatter", opening_line, message))
        return parsed
    if closing.start() > MAX_FRONTMATTER_CHARS:
        message = f"the frontmatter is past the limit of {MAX_FRONTMATTER_CHARS:,} characters"
        parsed.flaws.append(Flaw("unreadable-file", opening_line, message))
        return parsed
    parsed.head, parsed.body = text[: closing.end()], text[closing.end() :]
    _read_fields(parsed, text[opening.end() : closing.start() + 1], file, opening_line + 1)
    return parsed


def _read_fields(parsed: Frontmatter, source: str, file: Path, first_line: int) -> None:
    entries = _entries(source, first_line)
    parsed.entries = {entry.key: entry for entry in entries}
    try:
        parsed.fields = _mapping(source, file, first_line)
        parsed.readable = True
    except InputError as error:
        flaws = _read_each_key(entries, parsed.fields, file)
        parsed.readable = bool(flaws) and all(flaw.kind != "invalid-yaml" for flaw in flaws)
        parsed.flaws += flaws or [Flaw("invalid-yaml", error.line or first_line, error.cause)]
    # To YAML, `on` is a boolean and `010` is eight; as names they are what was typed.
    if isinstance(parsed.fields.get("name"), int | float) and "name" in parsed.entries:
        parsed.fields["name"] = _COMMENT.sub("", parsed.entries["name"].typed).strip()


def _entries(source: str, line: int) -> list[Entry]:
    keys = list(_KEY.finditer(source))
    entries, counted_to = [], 0
    for key, end in zip(keys, [*(key.start() for key in keys[1:]), len(source)], strict=False):
        line += source.count("\n", counted_to, key.start())
        counted_to = key.start()
        entries.append(Entry(key[1], line, source[key.end() : end]))
    return entries


def _read_each_key(entries: list[Entry], fields: dict[str, Any], file: Path) -> list[Flaw]:
    """Read each key alone, which finds every flaw, and repair what lenient hosts repair."""
    flaws = []
    for entry in entries:
        key, line = entry.key, entry.line
        if key in fields:
            flaws.append(Flaw("duplicate-key", line, f"the key {key!r} is given twice"))
        try:
            fields.update(_mapping(f"{key}:{entry.typed}", file, line))
        except InputError as error:
            if entry.typed[0] not in " \t\n":
                message = f"{entry.typed[0]!r} follows the colon of {key}, not a plain space"
                flaws.append(Flaw("invalid-yaml", line, message))
            elif entry.is_plain and _COLON.search(entry.typed) and _is_prose(entry):
                fields[key] = " ".join(entry.typed.split())
                message = f"the unquoted {key} holds ': ', which is not valid YAML"
                flaws.append(Flaw("unquoted-colon", error.line or line, message))
            elif entry.typed.strip().startswith(("[", "{")) and "\n" not in entry.typed.rstrip():
                fields[key] = entry.typed.strip()
                message = f"the unquoted {key} starts with a bracket, which is not valid YAML here"
                flaws.append(Flaw("unquoted-bracket", line, message))
            else:
                last_line = line + entry.typed.rstrip().count("\n")
                line = min(error.line or line, last_line)
                flaws.append(Flaw("invalid-yaml", line, f"{key} is {error.cause}"))
    return flaws


def _is_prose(entry: Entry) -> bool:
    """The value starts beside its key, and any further lines are indented."""
    first, *rest = entry.typed.rstrip().split("\n")
    return bool(first.strip()) and all(line[:1] in ("", " ", "#") for line in rest)


def _mapping(source: str, file: Path, first_line: int) -> dict[str, Any]:
    data = parse_yaml(source, file, first_line=first_line)
    if not isinstance(data, dict | None):
        raise InputError(file, "not valid YAML: wanted `key: value` lines")
    return {str(key): _json_safe(value) for key, value in (data or {}).items()}


def _json_safe(value: Any) -> Any:
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, dict):
        return {str(key): _json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_safe(item) for item in value]
    return str(value)
