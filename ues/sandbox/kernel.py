"""Confines with a kernel's own access rules: Landlock on Linux, and Seatbelt on macOS.

Neither needs a namespace or a privilege. Paths stay as they are, and access to them is refused.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ues.sandbox.backend import Box, Sandbox
from ues.sandbox.network import Gateway
from ues.sandbox.policy import Policy, Rules
from ues.sandbox.toolchains import OUR_PACKAGES

_LAUNCHER = Path(__file__).with_name("launcher.py")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "dtracehelper")


class _KernelSandbox(Sandbox):
    allows_nesting = False

    @contextmanager
    def open(self, policy: Policy) -> Iterator[Box]:
        policy.tmp.mkdir(exist_ok=True)
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ues-")))
            gateway = None if policy.network is None else Gateway(policy.network)
            yield _RestrictedBox(policy, folder, gateway and stack.enter_context(gateway))


class Landlock(_KernelSandbox):
    name = "landlock"
    platforms = ("linux",)
    fix = "use Linux 6.2 or later, with Landlock switched on"
    limits = (
        "a trial can still connect to Unix sockets, change the mode of files outside, and before "
        "Linux 6.12 signal your processes"
    )


class Seatbelt(_KernelSandbox):
    name = "seatbelt"
    platforms = ("darwin",)
    fix = "run UES outside any other sandbox, since Seatbelt does not nest"


class _RestrictedBox(Box):
    def __init__(self, policy: Policy, folder: Path, gateway: Gateway | None) -> None:
        super().__init__(policy)
        self._folder = folder
        self._gateway = gateway

    def wrap(
        self, command: list[str], env: dict[str, str], cwd: Path
    ) -> tuple[list[str], dict[str, str]]:
        grants = _grants(Rules(self.policy, env))
        grants["read"].append("/proc")
        grants["list"].append(str(OUR_PACKAGES))
        grants["write"] += [f"/dev/{name}" for name in _DEVICES]
        if sys.platform == "darwin":
            grants["write"].append("/dev/fd")
        handle, file = tempfile.mkstemp(dir=self._folder)
        with os.fdopen(handle, "w", encoding="utf-8") as stream:
            json.dump({**grants, "ports": self._gateway and self._gateway.ports}, stream)
        env = self._gateway.environment(env) if self._gateway else env
        return [sys.executable, "-I", str(_LAUNCHER), file, *command], env


def _grants(rules: Rules) -> dict[str, list[str]]:
    """These rules only add rights, so a folder with a stricter rule inside is granted piecemeal.

    It can still be listed, which Python needs of `site-packages`.
    """
    grants: dict[str, list[str]] = {"list": [], "read": [], "write": []}
    for root, permission in rules.by_path.items():
        if permission == "deny":
            continue
        stricter = [
            path
            for path, other in rules.by_path.items()
            if other not in (permission, "write") and root in path.parents
        ]
        pending = [root]
        while pending:
            path = pending.pop()
            if path in stricter:
                continue
            if any(path in inner.parents for inner in stricter):
                grants["list"].append(str(path))
                with suppress(OSError):
                    # A link would pass the right on to its target.
                    pending += [Path(e.path) for e in os.scandir(path) if not e.is_symlink()]
            else:
                grants[permission].append(str(path))
    return grants
