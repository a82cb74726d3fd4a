"""Locks that the system frees when their holder dies, so that none is ever stale."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ues.workflow.state import RefusedError


@contextmanager
def locked(file: Path, *, wait: float, busy: str) -> Iterator[None]:
    """A negative `wait` has no end. `busy` is the complaint when the wait is over."""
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
