"""The sandbox backends that run a container: one for each open sandbox, removed when it closes."""

import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from ues.errors import UesError
from ues.process import Finished, LaunchError, run_process
from ues.sandbox.backend import Box, Sandbox
from ues.sandbox.containers.engine import Engine, LocalImage
from ues.sandbox.containers.image import Image
from ues.sandbox.containers.mounts import PROGRAMS, Mounts, option, variables_for_image
from ues.sandbox.network import LISTENER, Gateway, is_loopback
from ues.sandbox.policy import Policy

WORKSPACE = Path("/ues/workspace")
ROOT = "0"
_SCRIPTS = Path("/ues/run")
_HOME_AND_TMP = ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP")
_PYTHONS = """
for name in python python3; do echo "$name $(command -v $name)"; done
read -r first < "$(command -v pytest)" && echo "pytest ${first#??}"
exit 0
"""
_engine = cache(Engine)


@dataclass(frozen=True, kw_only=True)
class ContainerSettings:
    """How an image is run. By default it supplies only the programs, and the workspace is ours."""

    holds_the_work: bool = False
    """The work is done on the image's own files, in its home, and after its entrypoint."""
    workdir: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    cpus: float | None = None
    memory_mb: int | None = None


@dataclass(frozen=True)
class ContainerSandbox(Sandbox):
    """A backend whose `name` is a program with Docker's command line."""

    image: Image | None = None
    settings: ContainerSettings = field(default_factory=ContainerSettings)

    platforms = ()
    allows_nesting = False
    runs_an_image = True

    @property
    def label(self) -> str:
        return f"{self.name} ({self.image})"

    @property
    def engine(self) -> Engine:
        return _engine(self.name)

    @property
    def local_image(self) -> LocalImage:
        """Built or pulled on first use."""
        if self.image is None:
            raise UesError(f"the sandbox {self.name} needs an image, in the task or the profile")
        return self.engine.image(self.image)

    def with_image(self, image: Image, settings: ContainerSettings | None = None) -> Self:
        return replace(self, image=image, settings=settings or ContainerSettings())

    def moved_folders(self, policy: Policy) -> dict[Path, Path]:
        moved = _mount_points(policy)
        if self.settings.holds_the_work:
            moved[policy.workspace] = Path(self.settings.workdir or self.local_image.workdir)
        return moved

    def pythons(self) -> dict[str, str]:
        """The image's `python` and `python3`, and under `pytest` the interpreter of that."""
        return _pythons(self.engine, self.local_image)

    @contextmanager
    def open(self, policy: Policy) -> Iterator["ContainerBox"]:
        image, settings = self.local_image, self.settings
        policy.tmp.mkdir(exist_ok=True)
        with ExitStack() as stack:
            private = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ues-")))
            for name in ("run", "empty"):
                (private / name).mkdir()
                (private / name).chmod(0o755)
            mounts = Mounts(policy, _mount_points(policy), private / "empty")
            options = self.engine.run_options(cpus=settings.cpus, memory_mb=settings.memory_mb)
            options += ["--hostname=ues", *mounts.options, option(private / "run", _SCRIPTS)]
            # Values may be secret, so they stay off the command line.
            lines = "".join(f"{k}={v}\n" for k, v in settings.env.items() if "\n" not in v)
            (private / "env").write_text(lines, encoding="utf-8")
            options.append(f"--env-file={private / 'env'}")
            if policy.network is not None:
                options.append("--network=none")
            container = self.engine.container(image, options, entrypoint=settings.holds_the_work)
            box = ContainerBox(self, policy, stack.enter_context(container), mounts, private)
            if urls := _local(policy) if policy.network is None else policy.network:
                box.connect(stack.enter_context(Gateway(urls)))
            yield box


class Podman(ContainerSandbox):
    name = "podman"
    fix = "install Podman (apt install podman), and check `podman info`"


class Docker(ContainerSandbox):
    name = "docker"
    fix = "install and start Docker, and check `docker info`"


class ContainerBox(Box):
    """What a command leaves running, such as a server, lasts until the container is removed."""

    runs_an_image = True

    def __init__(
        self, sandbox: ContainerSandbox, policy: Policy, name: str, mounts: Mounts, private: Path
    ) -> None:
        super().__init__(policy, mounts.moved | sandbox.moved_folders(policy))
        self.name = name
        self.engine = sandbox.engine
        self.mounts = mounts
        self.holds_the_work = sandbox.settings.holds_the_work
        self._image = sandbox.local_image
        self.default_user = self._image.user or ROOT
        self._settings = sandbox.settings
        self._scripts = private / "run"
        self._gateway: Gateway | None = None

    def connect(self, gateway: Gateway) -> None:
        """Open the gateway's ports on the container's loopback.

        The image need not have Python, so ours does it from a second container on that network.
        """
        if sys.platform != "linux":
            raise LaunchError("only on Linux can a container reach a local model or a cut network")
        python = Path(sys.executable).resolve()
        folders = {Path(sys.base_prefix).resolve(), *map(Path, ("/usr", "/lib", "/lib64"))}
        outermost = (each for each in folders if each.exists() and folders.isdisjoint(each.parents))
        mounts = [option(each.resolve(), each) for each in sorted(outermost)]
        mounts += [option(LISTENER, _SCRIPTS), option(gateway.accept_listeners(), WORKSPACE)]
        self.engine.call(
            *("run", *self.engine.run_options(), f"--network=container:{self.name}", *mounts),
            *(f"--user={ROOT}", "--workdir=/", f"--entrypoint={python}", self._image.id),
            *("-I", "-S", str(_SCRIPTS), str(WORKSPACE), ",".join(map(str, gateway.ports))),
        )
        self._gateway = gateway

    def run(
        self,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str],
        cwd: Path | None = None,
        user: str | None = None,
        **options: Any,
    ) -> Finished:
        user = user or self.default_user
        is_root = user.partition(":")[0] in (ROOT, "root")
        if not is_root:
            self.shell(self._sharing)
        run_id = os.urandom(8).hex()
        script = self._scripts / run_id
        shares = not _is_root() and not (is_root and self.engine.is_root_the_user)
        script.write_bytes(os.fsencode(self._script(command, env, cwd, run_id, shares)))
        script.chmod(0o644)
        words = [*self.engine.command, "exec", "-i", f"--user={user}", self.name]
        done = run_process(
            [*words, "/bin/sh", f"{_SCRIPTS}/{run_id}"], cwd=self._scripts, **options
        )
        script.unlink()
        if done.ending != "exited":
            # Ending the engine's client does not end what it started in the container.
            with suppress(LaunchError):
                self.shell(f"read -r pid < /dev/shm/{run_id}; kill -9 -$pid; {self._sharing}")
        return done

    def bash(self, line: str) -> list[str]:
        return ["/bin/sh", "-c", 'exec "$(command -v bash || echo sh)" -c "$0"', line]

    def shell(self, script: str, *arguments: str, stdin: bytes = b"") -> str:
        """Run a script of our own as root. Raises `LaunchError` if it fails."""
        words = ("exec", "-i", f"--user={ROOT}", self.name, "/bin/sh", "-c", script, "sh")
        return self.engine.call(*words, *arguments, stdin=stdin)

    def _script(
        self,
        command: Sequence[str | Path],
        env: Mapping[str, str],
        cwd: Path | None,
        run_id: str,
        shares: bool,
    ) -> str:
        """A file, since the engine's command line is visible to every user of the machine."""
        program, *arguments = map(str, command)
        words = [self.mounts.programs.get(program) or self._translate(program)]
        words += map(self._translate, arguments)
        own, path = variables_for_image({**self._settings.env, **env})
        if self.holds_the_work:
            own = {name: value for name, value in own.items() if name not in _HOME_AND_TMP}
        if self._gateway and self.policy.network is not None:
            own = self._gateway.environment(own)
        before = "".join(f"{self._translate(folder)}:" for folder in path)
        exported = (f"{name}={self._translate(value)}" for name, value in own.items())
        folder = shlex.quote(self.inside(cwd or self.policy.workspace).as_posix())
        lines = [
            f"echo $$ 2>/dev/null > /dev/shm/{run_id}",
            f"export PATH={shlex.quote(before)}$PATH:{PROGRAMS.as_posix()}",
            *(f"export {shlex.quote(each)}" for each in exported if re.match(r"[^\W\d]\w*=", each)),
            f"cd {folder} 2>/dev/null || {{ mkdir -p {folder} && cd {folder}; }} || exit 126",
        ]
        if shares:
            lines.append(f"trap {shlex.quote(self._sharing)} EXIT")
        return "\n".join([*lines, f"{'' if shares else 'exec '}{shlex.join(words)}\n"])

    @property
    def _sharing(self) -> str:
        """A command that lets the container's user and ours change each other's files.

        The folders above them stay private.
        """
        folders = (*_mount_points(self.policy).values(), *filter(_is_ours, self.policy.write))
        return f"chmod -R a+rwX {shlex.join(each.as_posix() for each in folders)} 2>/dev/null || :"


def _mount_points(policy: Policy) -> dict[Path, Path]:
    folders = {policy.home: Path("/ues/home"), policy.tmp: Path("/ues/tmp")}
    return {policy.workspace: WORKSPACE if policy.same_paths else policy.workspace, **folders}


def _local(policy: Policy) -> list[str]:
    """The model or the proxy may be on this machine's loopback, which is not the container's."""
    proxies = (
        value
        for name, value in os.environ.items()
        if name.upper() in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
    )
    urls = (url if "//" in url else f"http://{url}" for url in (*policy.model_urls, *proxies))
    return [url for url in urls if is_loopback(urlsplit(url).hostname or "")]


def _is_ours(path: Path) -> bool:
    """A temporary folder of UES's, as opposed to one of the user's that a profile names."""
    temporary = Path(tempfile.gettempdir()).resolve()
    return any(each.parent == temporary and each.name.startswith("ues-") for each in path.parents)


def _is_root() -> bool:
    return sys.platform != "win32" and os.geteuid() == 0


@cache
def _pythons(engine: Engine, image: LocalImage) -> dict[str, str]:
    options = (*engine.run_options(), "--network=none", "--entrypoint=/bin/sh")
    lines = engine.call("run", *options, image.id, "-c", _PYTHONS).splitlines()
    found = {words[0]: words[1] for words in map(str.split, lines) if len(words) == 2}
    if "python" not in found.get("pytest", "") and "python3" in found:
        found["pytest"] = found["python3"]
    return found
