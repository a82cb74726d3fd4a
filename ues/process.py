"""Run a process under our own deadline, with bounded output, and leave nothing of it behind."""

import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import psutil

from ues.errors import UesError
from ues.streams import CHUNK_BYTES, Lines, Output

_TICK_SECONDS = 0.05
_GRACE_SECONDS = 1.0

Ending = Literal["exited", "timeout", "stalled", "output-limit", "cancelled"]


class LaunchError(UesError):
    """The program could not be started."""


@dataclass(frozen=True)
class Finished:
    ending: Ending
    exit_code: int | None
    """None unless the process ended by itself; negative for a signal."""
    stdout: Output
    stderr: Output
    duration_ms: float

    @property
    def last_error_line(self) -> str:
        """Why it failed, as far as one line can tell."""
        said = self.stderr.text.strip().rpartition("\n")[2][:300]
        return said or (f"exit code {self.exit_code}" if self.ending == "exited" else self.ending)


def run_process(
    command: Sequence[str | Path],
    *,
    cwd: Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    idle_timeout: float | None = None,
    last_progress: Callable[[], float] | None = None,
    output_limit: int | None = None,
    keep_bytes: int = 1024 * 1024,
    on_line: Callable[[str], object] | None = None,
    cancelled: Callable[[], bool] | None = None,
) -> Finished:
    """Run `command` to its end, or end it. Times are in seconds.

    `env` is the whole environment; None inherits ours. `on_line` gets the lines of stdout as they
    come, on the calling thread. Any output counts as progress, unless `last_progress` gives the
    `time.monotonic()` of the last real progress. Ctrl-C reaches only the main thread, so callers
    on other threads pass `cancelled`, such as an event's `is_set`.
    """
    stdout, stderr = Output(keep_bytes), Output(keep_bytes)
    lines = Lines(on_line) if on_line else None
    started = last_output = time.monotonic()

    def reason_to_end() -> Ending | None:
        now = time.monotonic()
        progress = last_progress() if last_progress else last_output
        reasons: dict[Ending, bool] = {
            "cancelled": cancelled is not None and cancelled(),
            "output-limit": output_limit is not None and stdout.size + stderr.size > output_limit,
            "timeout": now - started > timeout,
            "stalled": idle_timeout is not None and now - progress > idle_timeout,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    ending = None
    with _Family(command, cwd, os.environ if env is None else env) as family:
        for is_stdout, chunk in family.chunks(stdin):
            if chunk:
                last_output = time.monotonic()
                (stdout if is_stdout else stderr).add(chunk)
                if is_stdout and lines:
                    lines.add(chunk)
            if ending := reason_to_end():
                break
        duration_ms = (time.monotonic() - started) * 1000
    if lines and not ending:
        lines.close()
    exit_code = None if ending else family.child.returncode
    return Finished(ending or "exited", exit_code, stdout, stderr, duration_ms)


def shell_command(line: str) -> list[str]:
    """The command that runs a line in this system's shell."""
    return ["cmd", "/c", line] if sys.platform == "win32" else ["/bin/sh", "-c", line]


class _Family:
    """A child and all that it starts.

    Agent clients put their shell commands in sessions of their own, out of reach of a signal to
    the group. Those are found by descent, or once orphaned by a random variable that they inherit.
    """

    def __init__(self, command: Sequence[str | Path], cwd: Path, env: Mapping[str, str]) -> None:
        self._mark = f"UES_PROCESS_{os.urandom(8).hex().upper()}"
        self._older = set(psutil.pids())
        self._chunks: queue.Queue[tuple[bool, bytes] | None] = queue.Queue(maxsize=16)
        self._abandoned = False
        if sys.platform == "win32":  # which would not find `npm` as npm.cmd by itself
            command = [shutil.which(command[0], path=env.get("PATH")) or command[0], *command[1:]]
        try:
            self.child = subprocess.Popen(
                command,
                cwd=cwd,
                # Some programs trust $PWD over the real working folder.
                env={**env, "PWD": str(cwd.absolute()), self._mark: "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            culprit = error.filename or command[0]
            raise LaunchError(f"cannot start {culprit}: {error.strerror}") from error
        except ValueError as error:
            raise LaunchError(f"cannot start {command[0]}: {error}") from error

    def __enter__(self) -> "_Family":
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned = True
        self._end()

    def chunks(self, stdin: bytes) -> Iterator[tuple[bool, bytes]]:
        """(is stdout, bytes) until the child is gone; empty bytes are a tick of the clock."""
        jobs: list[tuple[Callable[..., None], tuple[object, ...]]] = [
            (self._send, (self.child.stdin, stdin)),
            (self._read, (self.child.stdout, True)),
            (self._read, (self.child.stderr, False)),
            (self._wait, ()),
        ]
        with _ended_if_we_die(self.child.pid):
            for target, arguments in jobs:
                threading.Thread(target=target, args=arguments, daemon=True).start()
            awaited, gone = 3, False
            while awaited:
                if not gone and self.child.returncode is not None:
                    # What it left running may hold the pipes open.
                    self._end()
                    gone = True
                try:
                    item = self._chunks.get(timeout=_GRACE_SECONDS if gone else _TICK_SECONDS)
                except queue.Empty:
                    if gone:
                        return
                    item = (True, b"")
                if item is None:
                    awaited -= 1
                else:
                    yield item

    def _send(self, pipe: IO[bytes], data: bytes) -> None:
        with suppress(OSError), pipe:
            rest = memoryview(data)
            while rest:
                rest = rest[pipe.write(rest) :]

    def _read(self, pipe: IO[bytes], is_stdout: bool) -> None:
        with pipe:
            while not self._abandoned and (chunk := pipe.read(CHUNK_BYTES)):
                self._put((is_stdout, chunk))
        self._put(None)

    def _wait(self) -> None:
        self.child.wait()
        self._put(None)

    def _put(self, item: tuple[bool, bytes] | None) -> None:
        while not self._abandoned:
            with suppress(queue.Full):
                return self._chunks.put(item, timeout=_TICK_SECONDS)
        return None

    def _end(self) -> None:
        members = self._members()
        try:
            if self.child.returncode is None:
                self.child.terminate()
                with suppress(subprocess.TimeoutExpired):
                    self.child.wait(_GRACE_SECONDS)
                members += self._members()
        finally:
            if sys.platform != "win32":
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.child.pid, signal.SIGKILL)
            self.child.kill()
            for member in members:
                with suppress(psutil.Error):
                    member.kill()
            self.child.wait()

    def _members(self) -> list[psutil.Process]:
        members = []
        if self.child.returncode is None:
            with suppress(psutil.Error):
                members += psutil.Process(self.child.pid).children(recursive=True)
        for pid in set(psutil.pids()) - self._older - {self.child.pid}:
            with suppress(psutil.Error, OSError):
                if self._mark in (process := psutil.Process(pid)).environ():
                    members.append(process)
        return members


@contextmanager
def _ended_if_we_die(group: int) -> Iterator[None]:
    """A shell waits on a pipe from us, so the group ends even if we are killed outright."""
    if sys.platform == "win32":
        yield
        return
    script = 'read _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'
    with subprocess.Popen(
        ["/bin/sh", "-c", script, str(group)],
        env={"PATH": os.environ.get("PATH", os.defpath)},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()
