"""The interface of a sandbox backend."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Literal

from ues.process import Finished, run_process
from ues.records import Record
from ues.sandbox.policy import Policy

_NAME_GOES_ON = re.compile(r"[\w.-]")


class SandboxUsed(Record):
    """How a run was confined."""

    name: str
    """A backend such as `bubblewrap`; `client` for the client's own sandbox or permissions; or
    `none`."""
    confines_reads: bool
    confines_writes: bool
    network: Literal["open", "model"] = "open"

    def __str__(self) -> str:
        if self.confines_reads:
            return (
                f"{self.name}, network cut to the model" if self.network == "model" else self.name
            )
        unconfined = "reads" if self.confines_writes else "reads and writes"
        return f"{self.name} ({unconfined} not confined)"


class Box:
    """One open sandbox. Its commands share the workspace, the home and the temporary files.

    This base class confines nothing. A backend overrides `wrap`.
    """

    runs_an_image = False
    """Whether its programs are a container's, and not this machine's."""
    holds_the_work = False
    """Whether the work is done on a container's own files, which only a command can reach."""

    def __init__(self, policy: Policy, moved: Mapping[Path, Path] | None = None) -> None:
        self.policy = policy
        self.moved = moved or {}

    @property
    def workspace(self) -> Path:
        return self.inside(self.policy.workspace)

    def inside(self, path: Path) -> Path:
        """The path under which a confined process sees `path`."""
        return Path(self._translate(str(path)))

    def run(
        self,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str],
        cwd: Path | None = None,
        **options: Any,
    ) -> Finished:
        """Run a command inside, with the options of `run_process`. Paths in the command and in
        `env` are given as we see them, and are translated."""
        cwd = cwd or self.policy.workspace
        words = [self._translate(os.fspath(word)) for word in command]
        env = {name: self._translate(value) for name, value in env.items()}
        words, env = self.wrap(words, env, self.inside(cwd))
        return run_process(words, cwd=cwd, env=env, **options)

    def bash(self, line: str) -> list[str]:
        """The command that runs a line in bash, or in sh where there is none."""
        return [shutil.which("bash") or shutil.which("sh") or "sh", "-c", line]

    def wrap(
        self, command: list[str], env: dict[str, str], cwd: Path
    ) -> tuple[list[str], dict[str, str]]:
        """The command and environment that run `command` inside, in the folder `cwd`."""
        return command, env

    def _translate(self, text: str) -> str:
        for outside, inside in self.moved.items():
            # No pattern of the path itself, which would be compiled anew for each trial.
            text, *parts = text.split(old := str(outside))
            for part in parts:
                text += (old if _NAME_GOES_ON.match(part) else inside.as_posix()) + part
        return text


class Sandbox(ABC):
    """A way to confine processes. Register a subclass through the hook `ues_sandboxes`."""

    name: str
    platforms: tuple[str, ...] = ("linux", "darwin", "win32")
    """The values of `sys.platform` on which `auto` tries it. Empty: only when it is named."""
    fix: str = ""
    """What to do if its test start fails."""
    limits: str = ""
    """What it leaves open, for `ues doctor`."""
    confines: bool = True
    allows_nesting: bool = True
    """Whether a client's own sandbox can start inside it."""
    runs_an_image: bool = False
    """Whether its programs are a container's, and not this machine's."""

    @property
    def label(self) -> str:
        """Its name, and what else decides which programs run in it."""
        return self.name

    @abstractmethod
    def open(self, policy: Policy) -> AbstractContextManager[Box]:
        """Raises `UesError` if the policy cannot be enforced."""

    def moved_folders(self, policy: Policy) -> dict[Path, Path]:
        """The folders that have another path inside, with that path."""
        return {}

    def used(self, *, cuts_network: bool) -> SandboxUsed:
        return SandboxUsed(
            name=self.name,
            confines_reads=self.confines,
            confines_writes=self.confines,
            network="model" if self.confines and cuts_network else "open",
        )


class NoSandbox(Sandbox):
    name = "none"
    confines = False

    def open(self, policy: Policy) -> AbstractContextManager[Box]:
        return nullcontext(Box(policy))
