"""A process that runs tasks. Its leases and worktrees end with it, however it ends."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ues.files import cache_folder
from ues.workflow.locks import is_held, locked
from ues.workflow.snapshots import Snapshots

_PREFIX = "ues-worktrees-"
_SCRATCH_SECONDS = 3600
_ours: set[str] = set()


@dataclass(frozen=True)
class Supervisor:
    name: str
    folder: Path
    """For its worktrees: outside the project, so that no tool finds them from there."""


@contextmanager
def supervising(snapshots: Snapshots) -> Iterator[Supervisor]:
    name = os.urandom(8).hex()
    mark, folder = _mark(snapshots.root, name), _folder(name)
    with locked(mark, wait=-1, busy=""):
        _clear_up_after_the_dead(snapshots, mark)
        folder.mkdir(mode=0o700)
        _ours.add(name)
        try:
            yield Supervisor(name, folder)
        finally:
            _ours.remove(name)
            shutil.rmtree(folder, ignore_errors=True)
    mark.unlink(missing_ok=True)


def is_alive(root: Path, name: str) -> bool:
    return name in _ours or is_held(_mark(root, name))


def _mark(root: Path, name: str) -> Path:
    return cache_folder(root, "workspace-v1/supervisors") / name


def _folder(name: str) -> Path:
    return Path(tempfile.gettempdir()).resolve() / f"{_PREFIX}{name}"


def _clear_up_after_the_dead(snapshots: Snapshots, own_mark: Path) -> None:
    for mark in own_mark.parent.iterdir():
        # The folder is made only once the mark is locked, so one that is starting up is spared.
        if mark != own_mark and _folder(mark.name).exists() and not is_held(mark):
            _end_orphans(_folder(mark.name))
            shutil.rmtree(_folder(mark.name), ignore_errors=True)
            mark.unlink(missing_ok=True)
    for file in snapshots.scratch.iterdir():
        with suppress(OSError):
            is_old = file.lstat().st_ctime < time.time() - _SCRATCH_SECONDS
            if is_old and file != snapshots.project.index:
                file.unlink()


def _end_orphans(folder: Path) -> None:
    """Those that left their process group. The variable tells them from the user's own shell."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if Path(process.cwd()).is_relative_to(folder) and any(
                name.startswith("UES_PROCESS_") for name in process.environ()
            ):
                process.kill()
