"""The prompts in the lists and tables of a Markdown file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ues.errors import InputError
from ues.evals.triggers.vocabulary import meaning

_ROW = r"[^|\n]*\|.*"
_UNDER_HEADER = r"(?=.*\|)[-:| ]+\r?$"
_ROW_AFTER_GAP = rf"\s+^\|.*$(?!\n{_UNDER_HEADER})"
_BLOCK = re.compile(
    r"(?m)^(?P<fenced>(?P<fence>```|~~~)(?s:.*?)^(?P=fence))"
    r"|^(?P<marks>#+|\*\*)(?P<title>[^\n(*]*)"
    rf"|^(?P<table>{_ROW}\n{_UNDER_HEADER}(?:\n{_ROW}|{_ROW_AFTER_GAP})*)"
    r"|^(?![-* ]+\r?$)(?P<indent>[ \t]*)"  # not a rule, such as `* * *`
    r"(?:(?:[-*+>]|\d+[.)])[ \t]+(?:\[[ xX]\] +)?|(?=[\"“]))(?P<item>\S.*)"
)
_INNER_QUOTE = r'["“](?=[^\s.,;:])[^"“”]*["”]'
_QUOTED = re.compile(
    rf'["“]((?:[^"“”]|{_INNER_QUOTE})+)["”](?![^\s.,;:]|[,;] *["“])|`([^`]+)`(?=\s*$|\s+[-–—→(])'
)
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_LABEL_ROLES = ("yes", "no", "either", "subject")
_REPORTS = ("result", "results", "report", "summary")


def listed_cases(file: Path, body: str) -> dict[str, list[Any]]:
    """What stands under headings such as `## Should not trigger`, and in tables with labels."""
    lists: dict[str, list[Any]] = {}
    unread: list[str] = []
    asides: dict[str, str] = {}  # remarks, unless a heading has nothing else
    is_report = file.stem.lower() in _REPORTS
    for key, block in _blocks(body):
        if block["table"] and not is_report:
            header, _, *rows = map(_cells, block["table"].split("\n"))
            if cases := _cases(header, rows, is_labelled=bool(key)):
                lists.setdefault(key or "cases", []).extend(cases)
            elif key or (any(header) and all(map(_is_label, filter(None, header)))):
                unread.append(block["table"])
        elif not key or block["table"]:
            continue
        elif block["fenced"] or (block["indent"] and not _is_quoted_item(block)):
            asides.setdefault(key, block["item"] or block["fenced"].split("\n")[1] or "```")
        elif quoted := _QUOTED.match(block["item"]):
            lists.setdefault(key, []).append(quoted[1] or quoted[2])
        elif block[0].startswith(">"):
            asides.setdefault(key, block["item"])
        else:
            unread.append(block["item"])
    unread += [text for key, text in asides.items() if key not in lists]
    # With nothing quoted, a guide describes kinds of request.
    is_guide = file.stem.lower() == "readme" or file.parent.name in ("references", "reference")
    if unread and (lists or not (is_guide or is_report)):
        cause = (
            f"{unread[0].splitlines()[0]!r:.60} stands among prompts, and is not read; write each "
            'as - "prompt" or under a column called Prompt, or list the file in cases.ignore'
        )
        raise InputError(file, cause)
    return lists


def _blocks(body: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Each list item, table and code block, with the label that its headings give it."""
    key, depth = "", 0
    for block in _BLOCK.finditer(body):
        if marks := block["marks"]:
            heading = meaning(block["title"])
            level = marks.count("#") or 7  # a bold line is the least heading
            if _is_label(block["title"]) or (key and heading.role == "no"):
                key = "should_not_trigger" if heading.role == "no" else "should_trigger"
                depth = level
            elif level <= depth:
                key = ""
        else:
            yield key, block


def _is_quoted_item(block: re.Match[str]) -> bool:
    """Anything else that is indented is a remark on the item above it."""
    quoted = _QUOTED.fullmatch(block["item"].rstrip())
    return bool(quoted and quoted[1]) and block[0].lstrip()[0] not in '>"“'


def _is_label(title: str) -> bool:
    return meaning(title).is_sure and meaning(title).is_about_firing


def _cases(header: list[str], rows: list[list[str]], *, is_labelled: bool) -> list[dict[str, str]]:
    roles = {meaning(heading).role for heading in header}
    if "prompt" not in roles or (not is_labelled and roles.isdisjoint(_LABEL_ROLES)):
        return []
    return [
        {name: cell for name, cell in zip(header, cells, strict=False) if name.strip("#")}
        for cells in filter(any, rows)
    ]


def _cells(line: str) -> list[str]:
    return [_plain(cell) for cell in _CELL_BORDER.split(line.strip().removeprefix("|"))]


def _plain(cell: str) -> str:
    text = cell.strip().replace("\\|", "|")
    wrapped = re.fullmatch(r'`([^`]*)`|\*\*([^*]*)\*\*|["“]([^"“”]*)["”]', text)
    return "".join(wrapped.groups("")) if wrapped else text
