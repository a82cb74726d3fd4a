"""Confines with bubblewrap: a process sees only what was mounted for it, and no other process."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ues.process import LaunchError
from ues.sandbox.backend import Box, Sandbox
from ues.sandbox.network import LISTENER, Gateway
from ues.sandbox.policy import Permission, Policy, Rules

_TMP = Path("/tmp")
_NOBODY = "65534"


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    platforms = ("linux",)
    fix = (
        "install bubblewrap (apt install bubblewrap) and allow user namespaces (on Ubuntu 24.04 "
        "and GitHub's runners: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0)"
    )

    def moved_folders(self, policy: Policy) -> dict[Path, Path]:
        folders = {"workspace": policy.workspace, "home": policy.home, "tmp": policy.tmp}
        return {path: Path("/ues", name) for name, path in folders.items() if policy.same_paths}

    @contextmanager
    def open(self, policy: Policy) -> Iterator[Box]:
        if not (bwrap := shutil.which("bwrap")):
            raise LaunchError("bwrap is not on the PATH")
        policy.tmp.mkdir(exist_ok=True)
        with ExitStack() as stack:
            gateway = None if policy.network is None else Gateway(policy.network)
            handover = stack.enter_context(gateway).accept_listeners() if gateway else None
            yield _MountedBox(policy, self.moved_folders(policy), bwrap, gateway, handover)


class _MountedBox(Box):
    def __init__(
        self,
        policy: Policy,
        moved: dict[Path, Path],
        bwrap: str,
        gateway: Gateway | None,
        handover: Path | None,
    ) -> None:
        super().__init__(policy, moved)
        self._bwrap = bwrap
        self._gateway = gateway
        self._handover = handover

    def wrap(
        self, command: list[str], env: dict[str, str], cwd: Path
    ) -> tuple[list[str], dict[str, str]]:
        words = [self._bwrap, "--unshare-all", "--unshare-user", "--die-with-parent"]
        words += ["--hostname", "ues", "--cap-drop", "ALL"]
        if sys.platform != "win32" and os.geteuid() == 0:
            # Root without capabilities may not make the user namespace of a client's own sandbox.
            words += ["--uid", _NOBODY, "--gid", _NOBODY]
        words += self._mounts(Rules(self.policy, env))
        if self._gateway:
            words += ["--ro-bind", str(self._handover), "/ues/gateway"]
            ports = ",".join(map(str, self._gateway.ports))
            command = [sys.executable, "-I", "-S", str(LISTENER), "/ues/gateway", ports, *command]
            env = self._gateway.environment(env)
        else:
            words.append("--share-net")
        return [*words, "--remount-ro", "/", "--chdir", str(cwd), "--", *command], env

    def _mounts(self, rules: Rules) -> list[str]:
        mounts = {path: (path, permission) for path, permission in rules.by_path.items()}
        for outside, inside in self.moved.items():
            real = outside.resolve()
            mounts[inside] = (real, rules.permission(real))
            for path, permission in rules.by_path.items():
                if str(path).startswith(f"{real}/"):
                    mounts[inside / path.relative_to(real)] = (path, permission)
        links = {link: to for link, to in rules.links.items() if rules.permission(link) == "deny"}
        words = ["--proc", "/proc", "--dev", "/dev"]
        empty = []
        if rules.permission(_TMP) == "deny":
            mounts.pop(_TMP, None)
            words += ["--bind", str(self.policy.tmp), str(_TMP)]
            # Mount points must not lie in a folder that an earlier command could have rearranged.
            below = (
                path for path in (*mounts, *links) if path.parts[1:2] == ("tmp",) and path.parts[3:]
            )
            empty = sorted({Path(*path.parts[:3]) for path in below} - mounts.keys())
            words += [word for folder in empty for word in ("--tmpfs", str(folder))]
        for place, (source, permission) in sorted(mounts.items()):
            words += _mount(source, permission, place)
            if permission == "deny" and source.is_dir():
                empty.append(place)
        for link, target in links.items():
            words += ["--symlink", str(target), str(link)]
        # A write that goes nowhere should fail, and not seem to have worked.
        return words + [word for folder in empty for word in ("--remount-ro", str(folder))]


def _mount(source: Path, permission: Permission, place: Path) -> list[str]:
    if permission != "deny":
        return ["--bind" if permission == "write" else "--ro-bind", str(source), str(place)]
    return ["--tmpfs", str(place)] if source.is_dir() else ["--ro-bind", os.devnull, str(place)]
