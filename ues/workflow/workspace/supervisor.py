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
from ues.workflow.workspace.snapshots import Snapshots

_PREFIX = "ues-worktrees-"
_SCRATCH_SECONDS = 3600
_running_here: set[str] = set()


@dataclass(frozen=True)
class Supervisor:
    name: str
    folder: Path
    """For its worktrees: outside the project, so that no tool finds them from there."""


@contextmanager
def supervising(snapshots: Snapshots) -> Iterator[Supervisor]:
    """Register this process as a supervisor, and clean up after those that died."""
    name = os.urandom(8).hex()
    lock, folder = _lock_file(snapshots.root, name), _folder(snapshots.root, name)
    with locked(lock, wait=-1, busy=""):
        _remove_abandoned(snapshots, lock)
        folder.mkdir(mode=0o700)
        _running_here.add(name)
        try:
            yield Supervisor(name, folder)
        finally:
            _running_here.remove(name)
            shutil.rmtree(folder, ignore_errors=True)
    lock.unlink(missing_ok=True)


def is_alive(root: Path, name: str) -> bool:
    """Whether the supervisor `name` is still running."""
    return name in _running_here or is_held(_lock_file(root, name))


def _lock_file(root: Path, name: str) -> Path:
    return cache_folder(root, "workspace-v1/supervisors") / name


def _folder(root: Path, name: str) -> Path:
    """On the project's file system if possible, since only there can copies share content."""
    temporary = Path(tempfile.gettempdir())
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for folder in (temporary, caches):
        is_usable = os.access(folder, os.W_OK) and not folder.resolve().is_relative_to(root)
        if is_usable and folder.stat().st_dev == root.stat().st_dev:
            return folder.resolve() / f"{_PREFIX}{name}"
    return temporary.resolve() / f"{_PREFIX}{name}"


def _remove_abandoned(snapshots: Snapshots, own_lock_file: Path) -> None:
    for lock in own_lock_file.parent.iterdir():
        folder = _folder(snapshots.root, lock.name)
        # The folder is made only once the lock is locked, so one that is starting up is spared.
        if lock != own_lock_file and folder.exists() and not is_held(lock):
            _end_orphans(folder)
            shutil.rmtree(folder, ignore_errors=True)
            lock.unlink(missing_ok=True)
    for file in snapshots.scratch.iterdir():
        with suppress(OSError):
            is_old = file.lstat().st_ctime < time.time() - _SCRATCH_SECONDS
            if is_old and file != snapshots.project.index:
                file.unlink()


def _end_orphans(folder: Path) -> None:
    """Kill executors that left their process group, recognised by a variable that we set."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if Path(process.cwd()).is_relative_to(folder) and any(
                name.startswith("UES_PROCESS_") for name in process.environ()
            ):
                process.kill()
