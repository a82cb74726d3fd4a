"""Starts a project's dev server when nothing answers at its address, and stops it afterwards."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from filelock import FileLock

from ues.browser.origins import Origins
from ues.errors import UesError
from ues.files import cache_folder
from ues.process import run_process, shell_command
from ues.redaction import redact
from ues.settings import Project
from ues.visual.environment import Server

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_POLL_SECONDS = 0.1

_in_use = ExitStack()


def ensure_running(server: Server, page_url: str) -> None:
    """A server that already answers is used as it is. `stop_servers` ends those that we started."""
    [origin] = Origins.of([server.url or page_url]).named
    address = urlsplit(origin)
    host, port = address.hostname or "", address.port or (443 if address.scheme == "https" else 80)
    if host not in _LOOPBACK and not host.endswith(".localhost"):
        return  # a deployed site, which no command here would start
    # xdist workers share one server. Each leaves a file while it needs it.
    users = cache_folder(Project.find().root, f"dev-servers/{port}")
    with FileLock(users / "lock"):
        own = users / f"{os.getpid()}.user"
        if not own.exists():
            own.touch()
            _in_use.callback(own.unlink, missing_ok=True)
        if not _answers(host, port):
            _start(server, origin, (host, port), own)


def stop_servers() -> None:
    _in_use.close()


def _start(server: Server, origin: str, address: tuple[str, int], own: Path) -> None:
    stop = threading.Event()
    pool = ThreadPoolExecutor(1)
    command = shell_command(server.command)
    job = pool.submit(
        run_process, command, cwd=server.cwd, timeout=float("inf"), cancelled=stop.is_set
    )
    with ExitStack() as stack:
        stack.callback(pool.shutdown)
        stack.callback(stop.set)
        deadline = time.monotonic() + server.timeout_ms / 1000
        while not _answers(*address):
            if job.done():
                said = redact(job.result().last_error_line)
                raise UesError(f"the server command ended before {origin} answered: {said}")
            if time.monotonic() > deadline:
                raise UesError(
                    f"the server command runs, but nothing answered at {origin} "
                    f"within {server.timeout_ms} ms; check its port"
                )
            time.sleep(_POLL_SECONDS)
        stack.callback(_wait_for_other_users, own)
        _in_use.enter_context(stack.pop_all())


def _wait_for_other_users(own: Path) -> None:
    for file in own.parent.parent.glob(f"*/{own.name}"):
        file.unlink()  # all of ours, so that two workers never wait for each other
    while any(psutil.pid_exists(int(file.stem)) for file in own.parent.glob("*.user")):
        time.sleep(_POLL_SECONDS)


def _answers(host: str, port: int) -> bool:
    try:
        socket.create_connection((host if host in _LOOPBACK else "localhost", port), 1).close()
    except OSError:
        return False
    return True
