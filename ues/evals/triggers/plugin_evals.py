"""`claude plugin eval` keeps each case in a folder: a prompt, and a file for each grader."""

import re
from pathlib import Path
from typing import Any

from ues.documents import Document
from ues.errors import InputError, misspells
from ues.evals.triggers.shapes import NOTHING
from ues.files import read_text
from ues.skills.frontmatter import parse_frontmatter

PROMPT_FILE = "prompt.md"
CASE_FILE = "case.yaml"

_PATTERN_SYNTAX = re.compile(r'"skill"|\(\?:[^)]*\)\?|\([^)]*\)\?|\[[^\]]*\]|\\\w')
_NAME = re.compile(r"\w[\w-]*")


def is_case(file: Path) -> bool:
    """One file stands for the folder: the prompt, or else `case.yaml`."""
    if file.name == PROMPT_FILE:
        return (file.parent / "graders").is_dir() or file.with_name(CASE_FILE).is_file()
    return file.name == CASE_FILE and not file.with_name(PROMPT_FILE).is_file()


def load(file: Path) -> Document:
    """The folder as a list of one case, labelled by its graders of the Skill tool."""
    case_file = file.with_name(CASE_FILE)
    case = _table(Document.load(case_file).data) if case_file.is_file() else {}
    prompt = _table(case.get("execution")).get("prompt", case.get("prompt"))
    if file.name == PROMPT_FILE:
        prompt = _markdown(file)[1]
    listed = case.get("graders")
    graders = [*map(_table, listed)] if isinstance(listed, list) else []
    graders += [_markdown(grader)[0] for grader in sorted(file.parent.glob("graders/*.md"))]
    labels: dict[str, list[str]] = {"include": [], "exclude": []}
    for grader in graders:
        if grader.get("tool") == "Skill" and misspells(grader.get("type"), ["tool_used"]):
            raise InputError(file, f"a grader's type is {grader['type']!r}; write 'tool_used'")
        if grader.get("type") == "tool_used" and misspells(grader.get("tool"), ["Skill"]):
            raise InputError(file, f"a grader's tool is {grader['tool']!r}; write 'Skill'")
        if (grader.get("type"), grader.get("tool")) == ("tool_used", "Skill"):
            is_forbidden = str(grader.get("max")) == "0"
            name = _skill_in(str(grader.get("input_match", "")), is_forbidden)
            if name and (is_forbidden or str(grader.get("min")) != "0"):
                labels["exclude" if is_forbidden else "include"].append(name)
    return Document(file, [{"id": file.parent.name, "prompt": prompt, **labels}])


def _skill_in(pattern: str, is_forbidden: bool) -> str | None:
    """The one skill that a grader's pattern spells out. A choice of skills is no label."""
    if not pattern:
        return NOTHING if is_forbidden else None
    names = _NAME.findall(_PATTERN_SYNTAX.sub(" ", pattern).rpartition(":")[2])
    return names[0] if len(names) == 1 and "|" not in pattern else None


def _markdown(file: Path) -> tuple[dict[str, Any], str]:
    parsed = parse_frontmatter(read_text(file), file)
    if not parsed.readable and not parsed.is_absent:
        raise InputError(file, parsed.flaws[-1].message, line=parsed.flaws[-1].line)
    return parsed.fields, parsed.body


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
