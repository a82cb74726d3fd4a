"""Which files hold cases, and which reader each one goes to."""

import os
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ues.documents import YAML_SUFFIXES, Document
from ues.errors import InputError
from ues.evals.case import Case
from ues.evals.options import RunOptions
from ues.evals.triggers.discovery import is_authors_folder
from ues.evals.triggers.suite import SkillCases

if TYPE_CHECKING:
    from ues.evals.live.planning import Planner

# A top-level key, and the module whose `read_cases` takes it. Any other file holds trigger cases.
READERS = {
    "episodes": "ues.evals.episodes",
    "pages": "ues.evals.browser_cases",
    "tasks": "ues.evals.contracts",
    "visual": "ues.evals.visual_cases",
}
LIVE = "live"
DOCUMENT_SUFFIXES = (".json", *YAML_SUFFIXES)
CASE_SUFFIXES = (*DOCUMENT_SUFFIXES, ".jsonl", ".csv", ".tsv")
MATERIAL_FOLDERS = {"__pycache__", "fixtures", "graders", "node_modules"}
# A category called `routing` must not hide the case files in a folder of that name.
_LABELS = {"category", "id", "name", "objective", "requiredFiles", "role", "skill", "skills"}


def read_cases(
    path: Path, options: RunOptions, skill_cases: SkillCases, planner: "Planner | None"
) -> list[Case]:
    """The cases of one file, or of every case file under a folder, in a fixed order."""
    files = sorted(_candidates(path)) if path.is_dir() else [path]
    claimed = {file: claim for file in files if (claim := _claim(file))}
    is_searched = path.is_dir() and is_authors_folder(path, options.project.root)
    if is_searched and len(claimed) < len(files):
        # Other tools' files use our keys too, and their live tasks are only counted.
        claimed = {
            file: (document, reader)
            for file, (document, reader) in claimed.items()
            if (planner and reader == LIVE) or _is_ours(document.data, reader)
        }
    # A spec or a capture that a case names may lie beside it, and is no case file itself.
    material = {
        Path(os.path.normpath(file.parent / text))
        for file, (document, _) in claimed.items()
        for text in _strings(document.data)
    } - {folder for file in claimed for folder in (file, *file.parents)}
    cases: list[Case] = []
    for file in files:
        if file in claimed:
            document, reader = claimed[file]
            if reader != LIVE:
                cases += import_module(reader).read_cases(document, options)
            elif planner:
                cases += planner.read(document)
            else:
                raise InputError(file, "holds live tasks: name --ues-agent and --ues-model")
        elif not is_searched and material.isdisjoint((file, *file.parents)):
            cases += skill_cases.read(file)
    return cases + (skill_cases.search(path, {*claimed, *material}) if is_searched else [])


def read_found_tasks(file: Path, planner: "Planner") -> list[Case]:
    """The trials of a file that was found among skills, if this run can grade them."""
    match _claim(file):
        case (document, reader) if reader == LIVE and planner.can_grade(document):
            return planner.read(document)
    return []


def _candidates(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(Path(error.filename), f"cannot be read: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if name[0] != "." and name not in MATERIAL_FOLDERS]
        for name in names:
            if name[0] != "." and _is_case_name(name.lower()):
                yield Path(parent, name)


def _is_case_name(name: str) -> bool:
    return name.endswith(CASE_SUFFIXES) and not name.endswith(".schema.json")


def _claim(file: Path) -> tuple[Document, str] | None:
    if file.suffix.lower() not in DOCUMENT_SUFFIXES:
        return None
    # A broken file is reported by the trigger reader, unless it is a case's material.
    with suppress(InputError):
        document = Document.load(file)
        data = document.data if isinstance(document.data, dict) else {}
        if _holds_live_tasks(data):
            return document, LIVE
        for key, reader in READERS.items():
            if key in data:
                return document, reader
    return None


def _is_ours(data: dict[str, Any], reader: str) -> bool:
    mark = "grader" if reader == LIVE else "id"
    return any(mark in _keys(data.get(key)) for key in READERS)


def _holds_live_tasks(data: dict[str, Any]) -> bool:
    """Contracts are listed under `tasks` too, and trigger cases under `evals`."""
    tasks, evals = (_keys(data.get(name)) for name in ("tasks", "evals"))
    labels = {"should_trigger", "expected_skill", "expected_owner"}
    return bool(tasks & {"prompt", "grader", "fixture"}) or (
        "prompt" in evals and not evals & labels
    )


def _keys(entries: object) -> set[str]:
    listed = entries if isinstance(entries, list) else []
    return {key for entry in listed if isinstance(entry, dict) for key in entry}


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
