"""Finds the case files of a suite, and hands each to the registered format that matches it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ues.evals.case import Case, CaseFile, CaseFormat
from ues.evals.options import RunOptions
from ues.evals.triggers.discovery import is_authors_folder
from ues.evals.triggers.screening import is_cases_in_settings_format
from ues.evals.triggers.suite import SkillCases
from ues.walking import walk

if TYPE_CHECKING:
    from ues.evals.live.planning import Planner

MATERIAL_FOLDERS = {"__pycache__", "fixtures", "graders", "node_modules"}
# A category called `routing` must not hide the case files in a folder of that name.
_LABELS = {"category", "id", "name", "objective", "requiredFiles", "role", "skill", "skills"}


def read_cases(
    path: Path, options: RunOptions, skill_cases: SkillCases, planner: "Planner | None"
) -> list[Case]:
    """The cases of one file, or of every case file under a folder, in a fixed order."""
    from ues.plugins import registered

    formats: list[CaseFormat] = [*registered("ues_case_formats").values()]
    default = next(each for each in formats if each.matches is None)
    suffixes = tuple(suffix for each in formats for suffix in each.suffixes)
    paths = sorted(_candidates(path, suffixes)) if path.is_dir() else [path]
    files = {each: CaseFile(each, options, skill_cases, planner) for each in paths}
    matched = {each: found for each in paths if (found := _format_of(files[each], formats))}
    owned = {each.parent: each for each, found in matched.items() if found.owns_folder}
    for each in list(matched) if owned else ():
        if any(owned.get(folder, each) != each for folder in each.parents):
            del matched[each]
    is_searched = path.is_dir() and bool(owned or is_authors_folder(path, options.project.root))
    if is_searched and len(matched) < len(files):
        matched = {each: found for each, found in matched.items() if found.is_certain(files[each])}
    # A spec or a capture that a case names may lie beside it, and is no case file itself.
    material = {
        Path(os.path.normpath(each.parent / text))
        for each in matched
        for text in _strings(files[each].data)
    } - {folder for each in matched for folder in (each, *each.parents)}
    material |= owned.keys()
    cases: list[Case] = []
    for each in paths:
        file = files.pop(each)  # its parsed data is freed before the next is read
        if each in matched:
            cases += matched[each].read(file)
        elif not is_searched and material.isdisjoint((each, *each.parents)):
            is_default = each == path or each.name.lower().endswith(default.suffixes)
            cases += default.read(file) if is_default or is_cases_in_settings_format(each) else []
    return cases + (skill_cases.search(path, {*matched, *material}) if is_searched else [])


def read_found_tasks(
    path: Path, options: RunOptions, skill_cases: SkillCases, planner: "Planner"
) -> list[Case]:
    """The trials of a file that was found among skills, if this run can grade them."""
    from ues.evals.plugin import holds_live_tasks

    file = CaseFile(path, options, skill_cases, planner)
    if holds_live_tasks(file) and planner.can_grade(file.document):
        return planner.read(file.document)
    return []


def _candidates(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    entries = walk(
        folder, skip=MATERIAL_FOLDERS, keep=lambda _, each: each.name[0] != ".", follow_links=True
    )
    for _, entry in entries:
        name = entry.name.lower()
        if name.endswith(".schema.json") or entry.is_dir():
            continue
        if name.endswith(suffixes) or is_cases_in_settings_format(Path(entry)):
            yield Path(entry.path)


def _format_of(file: CaseFile, formats: list[CaseFormat]) -> CaseFormat | None:
    for each in reversed(formats):
        if file.path.name.lower().endswith(each.suffixes) and each.matches and each.matches(file):
            return each
    return None


def _strings(data: object) -> Iterator[str]:
    pending = [data]
    while pending:
        match pending.pop():
            case str(text):
                yield text
            case list(values):
                pending += values
            case dict(mapping):
                pending += [value for key, value in mapping.items() if key not in _LABELS]
