"""Compares what a task declares about its files with what was done to them."""

import os
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path

from ues.errors import first_few
from ues.walking import DEPENDENCIES, GENERATED, walk
from ues.workflow.plans.paths import Scope, is_pattern, normalised
from ues.workflow.plans.plan import ListedFiles, Task


def unmet_declarations(
    task: Task, folder: Path, changed: Collection[str] | None = None, ignore: Collection[str] = ()
) -> str | None:
    """Say which declared files in `folder` are not as the task declares; None if all are.

    With the paths that an agent `changed`, each file to create or modify must be among them.
    Without, only presence is checked. Declarations in `ignore` are skipped.
    """
    files = task.files
    if changed is not None and not (changed or files.written or files.read):
        return "it changed no file; a task that only reads must list its files under `read`"
    deleted = Scope(files.delete)
    # A plain list does not say how its files are written, so deleting one counts.
    kept = () if isinstance(files, ListedFiles) else (*files.create, *files.modify, *files.test)
    present = [path for path in kept if path not in ignore and normalised(path) not in deleted]
    missing = [path for path in present if not _exists(folder, path)]
    # Deleting a folder and creating files in it replaces its content.
    spared = Scope(kept)
    left = [path for path in files.delete if path not in ignore and _exists(folder, path, spared)]
    unchanged = []
    if changed is not None:
        # Existing tests may be declared only to be run, unless they are all that the task writes.
        expected: list[tuple[str, ...]] = [(path,) for path in (*files.create, *files.modify)]
        if files.test and not expected and not files.delete:
            expected = [files.test]
        unchanged = [
            paths[0]
            for paths in expected
            if paths[0] not in missing and not any(map(Scope(paths).__contains__, changed))
        ]
    problems = {"missing": missing, "not changed": unchanged, "not deleted": left}
    found = "; ".join(f"{how}: {first_few(paths)}" for how, paths in problems.items() if paths)
    return f"its files are not as it declares ({found})" if found else None


def _exists(root: Path, declared: str, spared: Scope | None = None) -> bool:
    """Whether a file has this path, lies in this folder or matches this pattern."""
    path = normalised(declared)
    prefix = "/".join(takewhile(lambda part: not is_pattern(part), path.split("/")))
    start = root / prefix
    if not start.is_dir() or start.is_symlink():
        return prefix == path and os.path.lexists(start) and path not in (spared or ())
    scope = Scope([path])
    entries = walk(start, skip=GENERATED | DEPENDENCIES)
    names = (
        normalised(f"{prefix or '.'}/{name}")
        for name, entry in entries
        if not entry.is_dir(follow_symlinks=False)
    )
    return any(name in scope and name not in (spared or ()) for name in names)
