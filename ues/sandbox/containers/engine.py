"""Drives Podman or Docker through its own command line."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from ues.errors import UesError
from ues.hashing import content_digest
from ues.process import LaunchError, run_process
from ues.sandbox.containers.image import Image

COMMAND_SECONDS = 300
_ENTRYPOINT_SECONDS = 10
_READY = "ues-container-ready"
# The container's first process ends when we close its input, or die.
_WAIT = f"echo {_READY}; while read -r _; do :; done"
# An entrypoint need not pass its input on, so a process outside waits for the same sign.
_REMOVER = "import subprocess, sys; sys.stdin.read(); subprocess.run(sys.argv[1:])"
_HYBRID_CGROUPS = Path("/sys/fs/cgroup/unified")


@dataclass(frozen=True)
class LocalImage:
    """An image that the engine has, and what it says about running it."""

    id: str
    workdir: str
    user: str
    has_volumes: bool


class Engine:
    def __init__(self, name: str) -> None:
        self.name = name
        self._images: dict[str, LocalImage | UesError] = {}

    @cached_property
    def command(self) -> list[str]:
        if not (program := shutil.which(self.name)):
            raise LaunchError(f"{self.name} is not on the PATH")
        # Podman's default runtime, crun, refuses a machine with both versions of cgroups.
        needs_runc = self._is_local_podman and _HYBRID_CGROUPS.exists() and shutil.which("runc")
        return [program, "--runtime=runc"] if needs_runc else [program]

    @cached_property
    def info(self) -> dict[str, Any]:
        """Raises `LaunchError` if the engine does not answer."""
        info: dict[str, Any] = json.loads(self.call("info", "--format", "{{json .}}"))
        for error in info.get("ServerErrors") or ():
            raise LaunchError(error)
        return info

    @cached_property
    def problem(self) -> str | None:
        """Why the engine cannot be used here, or None."""
        try:
            return None if self.info else "it gives no information"
        except LaunchError as error:
            return str(error)

    @property
    def is_root_the_user(self) -> bool:
        """Whether what root writes in a container belongs to the user outside."""
        return self._is_local_podman or "name=rootless" in (self.info.get("SecurityOptions") or ())

    def call(self, *arguments: str, stdin: bytes = b"") -> str:
        # Not `run_process`, which would end the helper that rootless Podman leaves running.
        command = [*self.command, *arguments]
        try:
            done = subprocess.run(
                command, input=stdin, capture_output=True, timeout=COMMAND_SECONDS, check=False
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise LaunchError(f"{self.name} {arguments[0]} did not finish: {error}") from error
        if done.returncode != 0:
            raise LaunchError(f"{self.name} {arguments[0]} failed: {_last_line(done.stderr)}")
        return os.fsdecode(done.stdout)

    @contextmanager
    def output_of(self, *arguments: str, stdin: bytes) -> Iterator[IO[bytes]]:
        """The output of a command as a stream, of which the caller may read only a part."""
        with tempfile.TemporaryFile() as given:
            given.write(stdin)
            given.seek(0)
            with subprocess.Popen(
                [*self.command, *arguments],
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            ) as process:
                deadline = threading.Timer(COMMAND_SECONDS, process.kill)
                deadline.start()
                try:
                    assert process.stdout
                    yield process.stdout
                finally:
                    deadline.cancel()
                    process.kill()

    def image(self, image: Image) -> LocalImage:
        """Build or pull it unless it is there. Parallel workers wait for the first of them."""
        if image.tag not in self._images:
            from filelock import FileLock

            name = f"ues-image-{content_digest(f'{Path.home()} {image.tag}')[:16]}.lock"
            try:
                with FileLock(Path(tempfile.gettempdir(), name), mode=0o600):
                    self._images[image.tag] = self._inspect(image.tag) or self._fetch(image)
            except UesError as error:
                self._images[image.tag] = error
        if isinstance(found := self._images[image.tag], UesError):
            raise found
        return found

    def run_options(self, *, cpus: float | None = None, memory_mb: int | None = None) -> list[str]:
        """For every container. A limit that the engine cannot enforce here is left out."""
        options = ["--rm", "--log-driver=none", "--security-opt=label=disable", *self._ulimits]
        controllers = self.info.get("host", {}).get("cgroupControllers", ("cpu", "memory")) or ()
        if cpus and "cpu" in controllers:
            options.append(f"--cpus={min(cpus, self.info.get('NCPU') or cpus):g}")
        if memory_mb and "memory" in controllers:
            options.append(f"--memory={memory_mb}m")
        return options

    @contextmanager
    def container(
        self, image: LocalImage, options: Sequence[str], *, entrypoint: bool
    ) -> Iterator[str]:
        """Start a container, and give its name. It is removed even if we are killed."""
        name = f"ues-{os.urandom(8).hex()}"
        start = [image.id, "/bin/sh"] if entrypoint else ["--entrypoint=/bin/sh", image.id]
        run = [*self.command, "run", "-i", f"--name={name}", "--label=ues", *options, *start]
        at_once = ["--time=0"] if self.name == "podman" else []
        remove = [*self.command, "rm", "--force", "--volumes", *at_once, name]
        with (
            tempfile.TemporaryDirectory(prefix="ues-", ignore_cleanup_errors=True) as folder,
            (log := Path(folder, "log")).open("wb") as output,
            _detached([*run, "-c", _WAIT], output) as client,
            _detached([sys.executable, "-I", "-S", "-c", _REMOVER, *remove], subprocess.DEVNULL),
        ):
            self._await_start(name, client, log)
            yield name

    def _await_start(self, name: str, client: "subprocess.Popen[bytes]", log: Path) -> None:
        started = time.monotonic()
        while _READY.encode() not in log.read_bytes():
            waited = time.monotonic() - started
            if client.poll() is not None or waited > COMMAND_SECONDS:
                raise LaunchError(f"the container did not start: {_last_line(log.read_bytes())}")
            # An entrypoint may keep running, and never start our command.
            if waited > _ENTRYPOINT_SECONDS and self.call("ps", "-q", f"--filter=name={name}"):
                return
            time.sleep(0.005)

    def _inspect(self, tag: str) -> LocalImage | None:
        try:
            found = json.loads(self.call("image", "inspect", tag))[0]
        except LaunchError:
            return None
        config = found.get("Config") or {}
        workdir, user = config.get("WorkingDir") or "/", config.get("User") or ""
        return LocalImage(found["Id"], workdir, user, bool(config.get("Volumes")))

    def _fetch(self, image: Image) -> LocalImage:
        if isinstance(source := image.source, str):
            tag = _with_registry(source)
            arguments = ["pull", "--quiet", tag]
        else:
            tag = image.tag
            # Podman's own format would ignore a Dockerfile's SHELL.
            form = ["--format=docker"] if self.name == "podman" else []
            arguments = ["build", "--force-rm", "--label=ues", *form, *self._ulimits]
            arguments += [f"--tag={tag}", f"--file={source}", str(source.parent)]
        command = [*self.command, *arguments]
        done = run_process(command, cwd=Path.cwd(), timeout=image.timeout_seconds)
        if done.exit_code != 0 or not (found := self._inspect(tag)):
            cause = done.last_error_line if done.ending == "exited" else "it took too long"
            raise LaunchError(f"{self.name} cannot {arguments[0]} the image {image}: {cause}")
        return found

    @property
    def _is_local_podman(self) -> bool:
        return self.name == "podman" and sys.platform == "linux"

    @property
    def _ulimits(self) -> list[str]:
        """As root, Podman asks for more than our own limits, which a virtual machine may refuse."""
        if sys.platform == "linux" and self._is_local_podman and os.geteuid() == 0:
            import resource

            kinds = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
            most = {name: resource.getrlimit(kind)[1] for name, kind in kinds.items()}
            # Podman lowers its own limit to this.
            most["nproc"] = min(most["nproc"], int(Path("/proc/sys/kernel/pid_max").read_text()))
            return [f"--ulimit={name}={n}:{n}" for name, n in most.items() if 0 < n < 1 << 20]
        return []


def _detached(command: Sequence[str], output: IO[bytes] | int) -> "subprocess.Popen[bytes]":
    """Ctrl-C does not reach it. Leaving its `with` closes its input, and waits for it."""
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
    )


def _with_registry(name: str) -> str:
    """Docker assumes its own registry, and Podman assumes none."""
    first, slash, _ = name.partition("/")
    is_host = slash and (first == "localhost" or "." in first or ":" in first)
    return name if is_host else f"docker.io/{name}"


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2][:300] or "no message"
