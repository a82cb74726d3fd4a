"""What a confined process may reach, and the rule for each path that follows from it."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ues.sandbox.toolchains import SYSTEM_SECRETS, toolchain_paths

Permission = Literal["read", "write", "deny"]


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Beyond what is listed here, only the system's folders and the toolchains can be read."""

    workspace: Path
    home: Path
    """The throw-away home. It and `tmp`, which lies beside it, can be written."""
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    programs: tuple[Path, ...] = ()
    """Programs and scripts that must run. Each can be read, with the installation around it."""
    hide: tuple[Path, ...] = ()
    """Never reachable, whatever else is granted."""
    private: tuple[Path, ...] = ()
    """Closed, except for what is granted inside them, such as a project's `.venv`. The user's
    home and the folder for temporary files always are."""
    network: tuple[str, ...] | None = None
    """The only URLs whose host and port can be reached. None leaves the network open."""
    model_urls: tuple[str, ...] = ()
    """Where the model is, for a backend whose network is not this machine's."""
    same_paths: bool = False
    """Show the workspace and the home at fixed paths, where the backend can."""
    writable_workspace: bool = True

    @property
    def tmp(self) -> Path:
        return self.home.with_name("tmp")


class Rules:
    """The permission of each real path. The deepest rule wins, and no rule means `deny`."""

    def __init__(
        self, policy: Policy, env: Mapping[str, str], toolchains: list[Path] | None = None
    ) -> None:
        """`toolchains` replaces those of this machine."""
        workspace, home, tmp = _real((policy.workspace, policy.home, policy.tmp))
        private = _real((*policy.private, Path.home(), Path(tempfile.gettempdir())))
        hidden: list[Path] = []
        for path in _real((*policy.hide, *SYSTEM_SECRETS)):
            # A suite may be the whole project, whose toolchain and agent script must still run.
            is_whole_project = any(folder.is_relative_to(path) for folder in private)
            (private if is_whole_project else hidden).append(path)
        # A user without a home has `/` for one, and what lies in the workspace is the agent's.
        private = [p for p in private if p.name and not p.is_relative_to(workspace)]
        if toolchains is None:
            toolchains = toolchain_paths(env, policy.programs, frozenset(private))
        self.granted = [*toolchains, *policy.read, *policy.write]
        """As they were named, which may be through links."""
        rules: dict[Path, Permission] = dict.fromkeys(_real(toolchains), "read")
        rules |= dict.fromkeys(private, "deny")
        rules |= dict.fromkeys(_real(policy.read), "read")
        rules |= dict.fromkeys(_real(policy.write), "write")
        rules = {p: rule for p, rule in rules.items() if not _is_in(p, hidden)}
        rules |= dict.fromkeys(hidden, "deny")
        # A toolchain in the workspace, such as node_modules, is as writable as the rest of it.
        explicit = {*hidden, *_real((*policy.read, *policy.write))}
        own = (workspace, home, tmp)
        rules = {p: rule for p, rule in rules.items() if p in explicit or not _is_in(p, own)}
        rules |= {workspace: "write" if policy.writable_workspace else "read"}
        rules |= {home: "write", tmp: "write"}
        self.by_path: dict[Path, Permission] = {}
        """Parents first, and without the rules that change nothing."""
        for path in sorted(rules):
            if rules[path] != self.permission(path) and os.path.exists(path):  # noqa: PTH110
                self.by_path[path] = rules[path]

    def permission(self, path: Path) -> Permission:
        rules = self.by_path
        return next((rules[p] for p in (path, *path.parents) if p in rules), "deny")


def _real(paths: Iterable[Path]) -> list[Path]:
    return [Path(os.path.realpath(path)) for path in paths]


def _is_in(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)
