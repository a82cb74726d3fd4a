"""JSON, JSON5, YAML, TOML, JSON Lines, CSV and Markdown, each read into one kind of document."""

import csv
import io
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ues.documents import YAML_SUFFIXES, Document, parse_json
from ues.errors import InputError
from ues.evals.triggers.markdown_cases import listed_cases
from ues.evals.triggers.vocabulary import meaning
from ues.files import read_text
from ues.skills.frontmatter import parse_frontmatter

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv")
_LOOSE_SUFFIXES = (".json5", ".jsonc", ".toml")
SUFFIXES = (".json", *YAML_SUFFIXES, *JSON_LINES_SUFFIXES, *TABLE_SUFFIXES, *_LOOSE_SUFFIXES)

MAX_CASES = 200_000
"""In one file."""
MAX_COLUMNS = 200

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 20


@dataclass(frozen=True)
class Rows(Document):
    """A list whose entries each start on a line of their own."""

    lines: tuple[int, ...] = ()

    def line(self, *steps: str | int) -> int | None:
        return self.lines[int(steps[0])] if steps else None

    def error(self, cause: str, *steps: str | int) -> InputError:
        return InputError(self.file, cause, line=self.line(*steps))


def load(file: Path, prompt_keys: Collection[str] = ()) -> Document:
    """`prompt_keys`, or a usual word for a prompt, tell a table's header from a title above it."""
    suffix = file.suffix.lower()
    if suffix in JSON_LINES_SUFFIXES:
        return _json_lines(file)
    if suffix in TABLE_SUFFIXES:
        return _table(file, {column_key(key) for key in prompt_keys})
    if suffix in _LOOSE_SUFFIXES:
        return _loose(file)
    if suffix == ".md":
        fields, body = markdown(file)
        lists = listed_cases(file, body)
        # Under a label in the frontmatter, a table is a part of the prompt.
        if lists and not (lists.keys() == {"cases"} and any(meaning(k).is_sure for k in fields)):
            return Document(file, fields | lists)
        has_prompt = any(meaning(key).role == "prompt" for key in fields)
        return Document(file, {"id": file.stem} | fields | ({} if has_prompt else {"prompt": body}))
    return Document.load(file)


def _loose(file: Path) -> Document:
    import tomllib

    import json5

    text, kind = read_text(file), file.suffix[1:].upper()
    try:
        if kind == "TOML":
            return Document(file, tomllib.loads(text))
        return Document(file, json5.loads(text, allow_duplicate_keys=False))
    except RecursionError as error:
        raise InputError(file, "is nested too deeply") from error
    except ValueError as error:
        cause = str(error).replace("<string>:", "line ")
        raise InputError(file, f"not valid {kind}: {cause}") from error


def markdown(file: Path) -> tuple[dict[str, Any], str]:
    parsed = parse_frontmatter(read_text(file), file)
    if not parsed.readable and not parsed.is_absent:
        raise InputError(file, parsed.flaws[-1].message, line=parsed.flaws[-1].line)
    return parsed.fields, parsed.body


def column_key(heading: str) -> str:
    """`Should Trigger` is `should_trigger`."""
    return "_".join(heading.casefold().replace("-", " ").split())


def _json_lines(file: Path) -> Rows:
    # Not splitlines(), which also breaks at characters that JSON allows inside a string.
    numbered = enumerate(io.StringIO(read_text(file), newline=None), 1)
    filled = ((number, text) for number, text in numbered if text.strip() and not _is_comment(text))
    rows = dict(islice(filled, MAX_CASES + 1))  # enough to be refused, if these are cases
    data = [parse_json(text.rstrip(), file, first_line=number) for number, text in rows.items()]
    return Rows(file, data, lines=tuple(rows))


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("//", "#"))


def _table(file: Path, prompt_keys: set[str]) -> Rows:
    lines = io.StringIO(read_text(file), newline=None).readlines()
    above, separator = _find_header(file, lines, prompt_keys)
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    rows, starts = [], []
    start = above + 1
    try:
        header = [column_key(heading) for heading in next(reader)]
        named = list(filter(None, header))
        if len(named) > MAX_COLUMNS:
            raise InputError(file, f"is past the limit of {MAX_COLUMNS} columns", line=start)
        if twice := next((key for key in named if named.count(key) > 1), None):
            raise InputError(file, f"the column {twice!r} is given twice", line=start)
        start = above + reader.line_num + 1
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append(dict.fromkeys(named, "") | _row(file, start, header, cells))
                starts.append(start)
            if len(rows) > MAX_CASES:
                break  # enough to be refused, if these are cases
            start = above + reader.line_num + 1
    except csv.Error as error:
        cause = f"not valid CSV: {error}; check the quotes"
        raise InputError(file, cause, line=start) from error
    return Rows(file, rows, lines=tuple(starts))


def _find_header(file: Path, lines: list[str], prompt_keys: set[str]) -> tuple[int, str]:
    """How many lines lie above the header, and the separator that it uses."""
    for index, line in enumerate(lines[: _MAX_TITLE_LINES + 1]):
        for separator in _SEPARATORS:
            cells = {column_key(cell.strip(' "\n')) for cell in line.split(separator)[:MAX_COLUMNS]}
            if prompt_keys & cells or any(meaning(cell).role == "prompt" for cell in cells):
                return index, separator
    raise InputError(file, "has no header row with a 'prompt' column" if lines else "is empty")


def _row(file: Path, line: int, header: list[str], cells: list[str]) -> dict[str, str]:
    row = {}
    for index, cell in enumerate(cells):
        if index < len(header) and header[index]:
            row[header[index]] = cell.strip()
        elif cell.strip():
            cause = f"{cell!r:.60} is under no heading; quote a cell that holds the separator"
            raise InputError(file, cause, line=line)
    return row
