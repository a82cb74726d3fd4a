"""Finds what a run may read that is not in git, so that a release gate can refuse its summary."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from ues.errors import UesError
from ues.evals.suites import Selection
from ues.evals.triggers import accepted
from ues.git import untracked_paths
from ues.outputs import BACKUP_FOLDER
from ues.skills.catalog import Catalog
from ues.walking import DEPENDENCIES, GENERATED

_NEVER_INPUT = GENERATED | DEPENDENCIES | {BACKUP_FOLDER}
_KINDS_WITHOUT_SKILLS = {"browser", "contract", "episode", "visual"}


def untracked_inputs(selection: Selection) -> list[str]:
    """The untracked or ignored paths among a run's case folders, skills and settings."""
    options, root = selection.options, selection.options.project.root
    own = {suite.name for suite in selection.suites if not suite.is_bundled}
    cases = [planned.case for planned in selection.cases.values() if planned.suite in own]
    files = {case.file for case in cases}
    if any(case.kind not in _KINDS_WITHOUT_SKILLS for case in cases) or options.skills:
        with suppress(UesError):  # a run that needs the catalog reports this itself
            files |= {skill.file for skill in Catalog.find(options.project, *options.skills).skills}
    inputs = {root / "ues.toml", root / accepted.FILE}
    inputs |= {file if file.parent == root else file.parent for file in files}
    inside = {path.relative_to(root) for path in inputs if path.is_relative_to(root)}
    names = untracked_paths(root, ignored=True)
    # A whole untracked folder is listed alone, so it counts if an input lies in it.
    above = {folder for path in inside for folder in path.parents if (root / path).exists()}
    return [
        path.as_posix()
        for path in map(Path, names)
        if _NEVER_INPUT.isdisjoint(path.parts)
        and (path in above or not inside.isdisjoint([path, *path.parents]))
        and not _holds_only_generated(root / path)
    ]


def untracked_imports(root: Path) -> list[str]:
    """The untracked or ignored modules of the project that this process has imported."""
    # Not by attribute, which would load a lazy module.
    files = [getattr(each, "__dict__", {}).get("__file__") for each in sys.modules.copy().values()]
    prefix = f"{root}{os.sep}"
    own = (Path(file) for file in files if isinstance(file, str) and file.startswith(prefix))
    environment = Path(sys.prefix)
    modules = [
        file.relative_to(root)
        for file in own
        if _NEVER_INPUT.isdisjoint(file.relative_to(root).parts)
        and not file.is_relative_to(environment)
    ]
    untracked = set(map(Path, untracked_paths(root, ignored=True))) if modules else set()
    return [file.as_posix() for file in modules if untracked & {file, *file.parents}]


def _holds_only_generated(path: Path) -> bool:
    return path.is_dir() and all(entry.name in _NEVER_INPUT for entry in path.iterdir())
