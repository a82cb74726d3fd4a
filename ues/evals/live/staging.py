"""Gets a workspace ready for the agent: the fixture, and the task's set-up with its services."""

import os
import re
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import psutil
from filelock import FileLock

from ues.agents.clients.client import isolated_environment
from ues.errors import UesError
from ues.evals.live.budget import HaltedError
from ues.evals.live.environment import PORT_VARIABLE, SUITE_VARIABLE, SetUp
from ues.evals.live.graders.command import last_lines
from ues.evals.live.task import Task
from ues.evals.live.workspace import MAX_READ_BYTES, Tree, fresh_workspace
from ues.files import read_bytes, write_atomically
from ues.hashing import json_digest
from ues.sandbox.backend import Box
from ues.sandbox.policy import Policy

if TYPE_CHECKING:
    from ues.evals.live.run import LiveRun

NewWorkspace = Callable[[Tree], AbstractContextManager[Path]]

# The sandbox ends with its first process, so that one stays until the trial is over.
_HOLD_SECONDS = "8640017"
_HOLDER = f'exec 2>&1; "$@"; printf "\\n%s %s\\n" "$UES_SETUP" $?; exec sleep {_HOLD_SECONDS}'
_IN_BACKGROUND = re.compile(r"(?<![&>|])&(?![&>])(?!(?s:.*)\bwait\b)")
_MAY_SERVE = re.compile(r"(?<![&>|])&(?![&>])|start|daemon|serve|\bup\b")
_START_SECONDS = 30
_IDLE_SECONDS = 2
_TICK_SECONDS = 0.05


@dataclass(frozen=True)
class Stage:
    workspace: Path
    start: Tree
    """The files as the agent finds them."""
    env: Mapping[str, str] = field(default_factory=dict)
    """The task's variables, and the service's port."""
    has_service: bool = False
    logs: frozenset[str] = frozenset()
    """The files of the workspace to which a service prints."""

    def changes(self, since: Tree | None = None) -> list[str]:
        changed = (since or self.start).changes_in(self.workspace)
        return [name for name in changed if name not in self.logs]


class Stager:
    """Set-up runs once for all workers if its files can be copied, and else in each trial."""

    def __init__(self, task: Task, live: "LiveRun") -> None:
        self._task = task
        self._live = live
        self._others: dict[int, Stager] = {id(task.fixture): self}

    def of(self, fixture: Tree) -> "Stager":
        """For an arm whose fixture differs from the task's, such as in its instructions."""
        if id(fixture) not in self._others:
            self._others[id(fixture)] = Stager(replace(self._task, fixture=fixture), self._live)
        return self._others[id(fixture)]

    @contextmanager
    def stage(self, new_workspace: NewWorkspace = fresh_workspace) -> Iterator[Stage]:
        task = self._task
        if start := (self._reusable if task.environment.set_up else task.fixture):
            with new_workspace(start) as workspace:
                yield Stage(workspace, start, task.environment.env)
            return
        with ExitStack() as stack:
            workspace = stack.enter_context(new_workspace(task.fixture))
            env, services = stack.enter_context(self._set_up(workspace, may_serve=True))
            copy = stack.enter_context(fresh_workspace())
            start = Tree.snapshot(workspace, copy)
            yield Stage(workspace, start, env, bool(services), _logs(services, start, workspace))

    @cached_property
    def _reusable(self) -> Tree | None:
        task = self._task
        environment = task.environment.definition()
        key = [self._live.journal.run_id, task.fixture.digests, task.plan is None]
        key += [environment["setup"], environment["env"], environment["image"]]
        folder = self._live.journal.set_ups / json_digest(key)[:24]
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        verdict = folder.with_suffix(".txt")
        with FileLock(folder.with_suffix(".lock")):
            if not verdict.exists():
                copy = self._try_once(Path(tempfile.mkdtemp(dir=folder.parent)))
                write_atomically(verdict, copy.name if copy else "")
        name = verdict.read_text()
        return Tree.of_workspace(folder.with_name(name)) if name else None

    def _try_once(self, copy: Path) -> Path | None:
        may_serve = bool(_MAY_SERVE.search(self._text))
        with (
            fresh_workspace(self._task.fixture) as workspace,
            self._set_up(workspace, may_serve=may_serve) as (_, services),
        ):
            if services:
                return None
            Tree.snapshot(workspace, copy)
            made = self._task.fixture.changes_in(workspace)
            # A virtual environment holds its own path, unless the sandbox shows a fixed one.
            return None if any(_names(copy / name, workspace) for name in made) else copy

    @cached_property
    def _text(self) -> str:
        set_up = self._task.environment.set_up
        assert set_up
        scripts = [Path(word) for word in set_up.words if word.endswith(".sh")]
        texts = [read_bytes(each).decode(errors="replace") for each in scripts if each.is_file()]
        return re.sub(r"(?m)^\s*#.*", "", "\n".join([*set_up.words, *texts]))

    @cached_property
    def _takes_port(self) -> bool:
        assert self._task.environment.set_up
        files = filter(Path.is_file, self._task.environment.set_up.files.roots)
        return PORT_VARIABLE in self._text or any(
            PORT_VARIABLE.encode() in read_bytes(f) for f in files
        )

    @contextmanager
    def _set_up(
        self, workspace: Path, *, may_serve: bool
    ) -> Iterator[tuple[dict[str, str], list[psutil.Process]]]:
        """Run it. Gives the trial's variables and what it left running, which ends on exit."""
        task, live = self._task, self._live
        set_up = task.environment.set_up
        assert set_up
        set_up.files.require_unchanged()
        env = {**task.environment.env, PORT_VARIABLE: str(_free_port())}
        with ExitStack() as stack:
            if may_serve and not self._takes_port:
                # Its port is fixed, and one trial must not reach the service of another.
                stack.enter_context(FileLock(live.journal.set_ups / "services.lock"))
            private = tempfile.TemporaryDirectory(prefix="ues-", ignore_cleanup_errors=True)
            (home := Path(stack.enter_context(private)).resolve() / "home").mkdir()
            variables = isolated_environment(home, live.grader_env | env)
            policy = Policy(workspace=workspace, home=home, same_paths=task.plan is None)
            box = stack.enter_context(live.isolation.for_set_up(task, policy))
            variables[SUITE_VARIABLE] = str(task.folder)
            holder = stack.enter_context(
                _holding(box, set_up, variables, live.budget.is_interrupted)
            )
            services = holder.services()
            if services:
                self._require_reach()
            elif self._starts_service():
                raise holder.error("started a service, which has ended")
            if any((home / ".local" / name).exists() for name in ("lib", "bin")):
                raise holder.error(
                    "installed into its home, which is thrown away; use the workspace"
                )
            yield env if services else dict(task.environment.env), services

    def _starts_service(self) -> bool:
        unquoted = re.sub(r"'[^']*'|\"[^\"]*\"|(?s:<<.*)", "", self._text)
        return bool(_IN_BACKGROUND.search(unquoted))

    def _require_reach(self) -> None:
        profile, environment = self._live.profile, self._task.environment
        if environment.image or profile.image:
            raise UesError("setup starts a service, which the agent's container could not reach")
        if profile.network == "model":
            raise UesError('setup starts a service, which network = "model" would cut off')
        is_offline = profile.new_client().has_own_sandbox and "web" not in profile.capabilities
        if is_offline and not any(server.url for server in environment.servers.values()):
            raise UesError(
                f"setup starts a service, which the commands of {profile.client} cannot reach "
                "unless the profile's capabilities include web"
            )


class _Holder:
    """The process that ran set-up and keeps its sandbox open."""

    def __init__(self) -> None:
        self.mark = os.urandom(8).hex()
        self.exit_code: str | None = None
        self._older = set(psutil.pids())
        self._lines: list[str] = []

    def read(self, line: str) -> None:
        if line.startswith(self.mark):
            self.exit_code = line.split()[-1]
        elif line.strip():
            self._lines = [*self._lines[-50:], line.rstrip()[:1000]]

    def error(self, cause: str) -> UesError:
        output = last_lines("\n".join(self._lines))
        return UesError(f"setup {cause}\n{output}".strip())

    def services(self) -> list[psutil.Process]:
        """What is still running, once it listens on a port or has nothing more to do."""
        started = busy = time.monotonic()
        while running := self._left_running():
            now = time.monotonic()
            with suppress(psutil.Error):
                sockets = (each for process in running for each in process.net_connections())
                if any(each.status == psutil.CONN_LISTEN for each in sockets):
                    break
                if any(process.status() != psutil.STATUS_SLEEPING for process in running):
                    busy = now
            if now - started > _START_SECONDS or now - busy > _IDLE_SECONDS:
                break
            time.sleep(_TICK_SECONDS)
        return running

    def _left_running(self) -> list[psutil.Process]:
        family, running = set(), []
        for pid in set(psutil.pids()) - self._older:
            with suppress(psutil.Error):
                if (process := psutil.Process(pid)).environ().get("UES_SETUP") == self.mark:
                    family |= {process, *process.children(recursive=True)}
        for process in family:
            with suppress(psutil.Error):
                if (words := " ".join(process.cmdline())) and _HOLD_SECONDS not in words:
                    running.append(process)
        return running


@contextmanager
def _holding(
    box: Box, set_up: SetUp, env: Mapping[str, str], is_interrupted: Callable[[], bool]
) -> Iterator[_Holder]:
    holder, is_over = _Holder(), threading.Event()
    deadline = time.monotonic() + set_up.timeout_seconds
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(
            box.run,
            ["sh", "-c", _HOLDER, "sh", *set_up.words],
            env={**env, "UES_SETUP": holder.mark},
            timeout=float(_HOLD_SECONDS),
            keep_bytes=1000,
            on_line=holder.read,
            cancelled=is_over.is_set,
        )
        try:
            while holder.exit_code is None:
                if is_interrupted():
                    raise HaltedError("not run: the run was interrupted")
                if held.done():
                    raise holder.error(f"could not start: {held.result().last_error_line}")
                if time.monotonic() > deadline:
                    raise holder.error(f"passed its limit of {set_up.timeout_seconds:g} s")
                time.sleep(_TICK_SECONDS / 5)
            if holder.exit_code != "0":
                raise holder.error(f"ended with exit code {holder.exit_code}")
            yield holder
        finally:
            is_over.set()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _names(file: Path, folder: Path) -> bool:
    if file.is_symlink():
        return file.readlink().is_relative_to(folder)
    is_small = file.is_file() and file.stat().st_size <= MAX_READ_BYTES
    return is_small and os.fsencode(folder) in file.read_bytes()


def _logs(services: list[psutil.Process], start: Tree, workspace: Path) -> frozenset[str]:
    """By inode, since a sandboxed process knows its files under other paths. Linux only."""
    printed_to = set()
    for stream in (Path(f"/proc/{each.pid}/fd/{fd}") for each in services for fd in (1, 2)):
        with suppress(OSError):
            printed_to.add(stream.stat()[1:3])
    if not printed_to:
        return frozenset()
    logs = set()
    for name in start.files:
        with suppress(OSError):
            if (workspace / name).lstat()[1:3] in printed_to:
                logs.add(name)
    return frozenset(logs)
