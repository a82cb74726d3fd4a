"""`claude plugin eval` keeps each case in a folder: a prompt, and a file for each grader."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ues.documents import Document
from ues.errors import InputError, misspells
from ues.evals.triggers.formats import markdown
from ues.evals.triggers.shapes import NOTHING

PROMPT_FILE = "prompt.md"
CASE_FILE = "case.yaml"

_PATTERN_SYNTAX = re.compile(r'"skill"|\(\?:[^)]*\)\?|\([^)]*\)\?|\[[^\]]*\]|\\\w')
_NAME = re.compile(r"\w[\w-]*")


def is_case(file: Path) -> bool:
    """One file stands for the folder: the prompt, or else `case.yaml`."""
    if file.name == PROMPT_FILE:
        return (file.parent / "graders").is_dir() or file.with_name(CASE_FILE).is_file()
    return file.name == CASE_FILE and not file.with_name(PROMPT_FILE).is_file()


def load(file: Path, plugin_skills: Callable[[], list[str]]) -> Document:
    """The folder as a list of one case, labelled by its graders of the Skill tool."""
    case_file = file.with_name(CASE_FILE)
    case = _table(Document.load(case_file).data) if case_file.is_file() else {}
    prompt = _table(case.get("execution")).get("prompt", case.get("prompt"))
    if file.name == PROMPT_FILE:
        prompt = markdown(file)[1]
    listed = case.get("graders")
    graders = [*map(_table, listed)] if isinstance(listed, list) else []
    graders += [markdown(grader)[0] for grader in sorted(file.parent.glob("graders/*.md"))]
    labels: dict[str, list[str]] = {"include": [], "exclude": [], "either": []}
    choices: list[list[str]] = []
    fault = ""
    for grader in graders:
        if grader.get("tool") == "Skill" and misspells(grader.get("type"), ["tool_used"]):
            raise InputError(file, f"a grader's type is {grader['type']!r}; write 'tool_used'")
        if grader.get("type") == "tool_used" and misspells(grader.get("tool"), ["Skill"]):
            raise InputError(file, f"a grader's tool is {grader['tool']!r}; write 'Skill'")
        if (grader.get("type"), grader.get("tool")) == ("tool_used", "Skill"):
            is_forbidden = str(grader.get("max")) == "0"
            pattern = str(grader.get("input_match", ""))
            names = (
                _skills_in(pattern) if pattern else [NOTHING] if is_forbidden else plugin_skills()
            )
            if not names:
                fault = f"cannot tell which skill {pattern!r} means; give input_match its name"
            elif is_forbidden:
                labels["exclude"] += names
            elif str(grader.get("min")) != "0":
                choices.append(names)
    labels["include"] = [names[0] for names in choices if len(names) == 1]
    # A choice says nothing more if a skill in it is required anyway.
    choices = [names for names in choices if not {*names} & {*labels["include"]}]
    if len(choices) > 1 or (choices and labels["include"]):
        fault = "wants a choice of skills beside another; give each a case of its own"
    labels["either"] = [n for names in choices for n in names if n not in labels["exclude"]]
    return Document(file, [{"id": file.parent.name, "prompt": prompt, "fault": fault, **labels}])


def _skills_in(pattern: str) -> list[str]:
    """The skills that a grader's pattern spells out as choices. Empty if it is not so simple."""
    choices = _PATTERN_SYNTAX.sub(" ", pattern).split("|")
    names = [_NAME.findall(choice.rpartition(":")[2]) for choice in choices]
    return [name for [name] in names] if all(len(each) == 1 for each in names) else []


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
