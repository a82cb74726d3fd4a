"""Locks that the system frees when their holder dies, so that none is ever stale."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ues.errors import UesError


class RefusedError(UesError):
    """A lock or a rule of the work item forbids the step. Like a failed check, it exits 1."""


@contextmanager
def locked(file: Path, *, wait: float, busy: str) -> Iterator[None]:
    """Hold the lock `file`. After `wait` seconds (never, if negative) refuse with `busy`."""
    lock = FileLock(file, thread_local=False)
    try:
        lock.acquire(timeout=wait, poll_interval=0.005)
    except Timeout:
        raise RefusedError(busy) from None
    try:
        yield
    finally:
        lock.release()


def is_held(file: Path) -> bool:
    if not file.exists():
        return False
    try:
        # The short wait outlasts another process that is only asking, as we are.
        with locked(file, wait=0.03, busy=""):
            return False
    except RefusedError:
        return True
