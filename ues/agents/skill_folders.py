"""Puts the skills under test where a host looks, for the length of one run."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ues.errors import InputError, UesError
from ues.files import remove_if_empty
from ues.hashing import file_digest, hasher
from ues.paths import resolve_inside
from ues.walking import GENERATED, walk

MAX_SKILL_FILES = 10_000


@contextmanager
def placed(skills: Mapping[str, Path], workspace: Path, folder: str) -> Iterator[None]:
    """Copies, so that an agent cannot edit the originals. Graders and diffs never see them."""
    with ExitStack() as undo:
        for name, source in skills.items():
            if name in ("", "..") or Path(name).name != name:
                raise UesError(f"{name!r} cannot be the name of a skill's folder")
            if not source.is_dir():
                raise InputError(source, "is not a skill's folder")
            copy_files(source, undo.enter_context(temporary_folder(workspace, f"{folder}/{name}")))
        yield


@contextmanager
def temporary_folder(workspace: Path, name: str) -> Iterator[Path]:
    """A new place in the workspace. It is removed afterwards, with the folders made for it."""
    target = workspace / name
    if not resolve_inside(workspace, target.parent):
        raise InputError(target.parent, "is a link that leads out of the workspace")
    if os.path.lexists(target):
        raise InputError(target, "is in the way of the skill under test")
    missing = [parent for parent in target.parents if not parent.exists()]
    try:
        target.mkdir(parents=True)
        yield target
    finally:
        _remove_copy(target, workspace)
        remove_if_empty(*missing)


def skill_digest(folder: Path) -> str:
    combined = hasher()
    for relative, path in copied_files(folder):
        combined.update(os.fsencode(relative) + bytes.fromhex(file_digest(path)))
    return combined.hexdigest()


def copy_files(source: Path, target: Path) -> None:
    """Copy a file, or a folder without its evals."""
    for relative, path in [("", str(source))] if source.is_file() else copied_files(source):
        copy = target / relative
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)


def copied_files(folder: Path) -> list[tuple[str, str]]:
    """Each file's name within the skill, and its path. The skill's own evals hold the answers."""
    if not folder.is_dir():
        raise InputError(folder, "is not a skill's folder")
    entries = walk(
        folder,
        skip=GENERATED | {".venv"},
        keep=lambda name, _: name != "evals" and not name.endswith(".eval.yaml"),
        follow_links=True,
        limit=MAX_SKILL_FILES,
    )
    return sorted((name, entry.path) for name, entry in entries if entry.is_file())


def _remove_copy(copy: Path, workspace: Path) -> None:
    # The agent may have put a link in place of a folder on the way.
    if resolve_inside(workspace, copy):
        shutil.rmtree(copy, ignore_errors=True)
