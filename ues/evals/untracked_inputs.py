"""Finds what a run may read that is not in git, so that a release gate can refuse its summary."""

import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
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
_VALUE = re.compile(
    r""" "([^"\n]{1,300})" | '([^'\n]{1,300})'
      | (?:[:,-]\ +|\[)(?=([^\s"'][^\n,\#\]}]{0,300}))  # unquoted, as in YAML""",
    re.VERBOSE,
)
_PATH_LIKE_WORD = re.compile(r"(?<![\w./@+-])[\w./@+-]{1,300}[./]\w[\w-]*")


def untracked_inputs(selection: Selection) -> list[str]:
    """The untracked or ignored paths among a run's cases, material, skills and settings."""
    options, root = selection.options, selection.options.project.root
    own = {suite.name for suite in selection.suites if not suite.is_bundled}
    cases = [planned.case for planned in selection.cases.values() if planned.suite in own]
    files = {case.file for case in cases}
    material = {path for file in files for path in _named_material(file, root)}
    if any(case.kind not in _KINDS_WITHOUT_SKILLS for case in cases) or options.skills:
        with suppress(UesError):  # a run that needs the catalog reports this itself
            files |= {skill.file for skill in Catalog.find(options.project, *options.skills).skills}
    inputs = {root / "ues.toml", root / accepted.FILE, *material}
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


def imported_modules(root: Path) -> list[str]:
    """The modules of the project that this process has imported, from its root."""
    # Not by attribute, which would load a lazy module.
    files = [getattr(each, "__dict__", {}).get("__file__") for each in sys.modules.copy().values()]
    return project_modules(root, (file for file in files if isinstance(file, str)))


def project_modules(root: Path, files: Iterable[str]) -> list[str]:
    """Those of the files that lie in the project and are no installed package, from its root."""
    prefix, environment = f"{root}{os.sep}", f"{sys.prefix}{os.sep}"
    own = (file for file in files if file.startswith(prefix) and not file.startswith(environment))
    modules = (Path(os.path.normpath(file.removeprefix(prefix))) for file in own)
    return sorted({file.as_posix() for file in modules if _NEVER_INPUT.isdisjoint(file.parts)})


def not_in_git(root: Path, names: Collection[str]) -> list[str]:
    """Those of the project's files that are untracked or ignored."""
    untracked = set(map(Path, untracked_paths(root, ignored=True))) if names else set()
    return [name for name in names if untracked & {Path(name), *Path(name).parents}]


def _named_material(file: Path, root: Path) -> Iterator[Path]:
    """What a case file names beyond its folder, or beside it if that folder is the root.

    It reads the bare text, and so serves every format, a plugin's too.
    """
    try:
        text = file.read_bytes().decode(errors="replace")
    except OSError:
        return
    is_at_root = file.parent == root
    if not (is_at_root or ".." in text or str(root) in text):
        return
    values = {value.strip() for match in _VALUE.findall(text) for value in match}
    for name in values | set(_PATH_LIKE_WORD.findall(text)):
        if is_at_root or ".." in name or name.startswith(str(root)):
            path = Path(os.path.normpath(file.parent / name))
            if path != file.parent and os.path.lexists(path):
                yield from (path, Path(os.path.realpath(path)))


def _holds_only_generated(path: Path) -> bool:
    return path.is_dir() and all(entry.name in _NEVER_INPUT for entry in path.iterdir())
