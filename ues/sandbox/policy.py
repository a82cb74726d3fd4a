"""What a confined process may reach, and the rule for each path that follows from it."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from ues.sandbox.toolchains import SYSTEM_SECRETS, links_on_the_way, toolchain_paths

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
    """The permission of each real path. The deepest rule wins, and no rule means `deny`.

    Made for each command, so it works on strings: pathlib would be most of a trial's overhead.
    """

    def __init__(
        self, policy: Policy, env: Mapping[str, str], toolchains: list[Path] | None = None
    ) -> None:
        """`toolchains` replaces those of this machine."""
        workspace, home, tmp = own = _real((policy.workspace, policy.home, policy.tmp))
        private = _real((*policy.private, Path.home(), Path(tempfile.gettempdir())))
        hidden: list[str] = []
        for path in (*_real(policy.hide), *_lasting(SYSTEM_SECRETS)[0]):
            # A suite may be the whole project, whose toolchain and agent script must still run.
            is_whole_project = any(folder.startswith(path) for folder in private)
            (private if is_whole_project else hidden).append(path)
        # A user without a home has `/` for one, and what lies in the workspace is the agent's.
        private = [p for p in private if p.count(os.sep) > 1 and not p.startswith(workspace)]
        if toolchains is None:
            toolchains = toolchain_paths(env, policy.programs, frozenset(map(Path, private)))
        self.granted = [*toolchains, *policy.read, *policy.write]
        """As they were named, which may be through links."""
        read, write = _real(policy.read), _real(policy.write)
        granted = (*read, *write)
        # What is granted anyway, such as a grader's own programs, differs in each trial.
        others = (path for path in toolchains if not _closed(str(path)).startswith((*read, *own)))
        real_toolchains, links = _lasting(tuple(others))
        self.links = links | _links((*policy.read, *policy.write, policy.workspace, policy.home))
        """Those on the way to what is granted, with their targets."""
        rules: dict[str, Permission] = dict.fromkeys(real_toolchains, "read")
        rules |= dict.fromkeys(private, "deny")
        # A project may be part of a repository in /opt, whose history holds the answers too.
        histories = (path for path in _histories(policy.private) if not path.startswith(granted))
        rules |= dict.fromkeys(histories, "deny")
        rules |= dict.fromkeys(read, "read")
        rules |= dict.fromkeys(write, "write")
        rules = {p: rule for p, rule in rules.items() if not p.startswith(tuple(hidden))}
        rules |= dict.fromkeys(hidden, "deny")
        # A toolchain in the workspace, such as node_modules, is as writable as the rest of it.
        explicit = {*hidden, *granted}
        rules = {p: r for p, r in rules.items() if p in explicit or not p.startswith(tuple(own))}
        rules |= {workspace: "write" if policy.writable_workspace else "read"}
        rules |= {home: "write", tmp: "write"}
        self._rules: dict[str, Permission] = {}
        for path in sorted(rules):
            if rules[path] != self._permission(path) and os.path.exists(path[:-1] or path):  # noqa: PTH110
                self._rules[path] = rules[path]
        self.by_path = {Path(path): rule for path, rule in self._rules.items()}
        """Parents first, and without the rules that change nothing."""

    def permission(self, path: Path) -> Permission:
        return self._permission(_closed(str(path)))

    def _permission(self, path: str) -> Permission:
        while path and path not in self._rules:
            path = path[: path.rfind(os.sep, 0, -1) + 1]
        return self._rules.get(path, "deny")


def _closed(path: str) -> str:
    """With a separator at its end, so that `startswith` tells what lies inside it."""
    return path.rstrip(os.sep) + os.sep


def _real(paths: Iterable[Path]) -> list[str]:
    return [_closed(os.path.realpath(path)) for path in paths]


def _links(paths: Iterable[Path]) -> dict[Path, Path]:
    return {link: target for path in paths for link, target in links_on_the_way(path).items()}


@lru_cache(maxsize=32)
def _lasting(paths: tuple[Path, ...]) -> tuple[list[str], dict[Path, Path]]:
    """For paths that are the same in every trial: where they lead, and through which links."""
    return _real(paths), _links(paths)


@lru_cache(maxsize=32)
def _histories(folders: tuple[Path, ...]) -> list[str]:
    """The `.git` of each repository above them."""
    above = {parent for folder in folders for parent in Path(os.path.realpath(folder)).parents}
    return _real(filter(os.path.exists, (parent / ".git" for parent in above)))
