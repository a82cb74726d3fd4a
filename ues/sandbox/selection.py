"""Picks the sandbox for a profile, after proving on dummy files that it confines."""

import os
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from ues.errors import UesError, suggestion
from ues.plugins import registered
from ues.sandbox.backend import NoSandbox, Sandbox
from ues.sandbox.policy import Policy

AUTO, NONE = "auto", "none"
WITHOUT_A_SANDBOX = 'set sandbox = "none" in the profile to run an agent unconfined'
_TEST_SECONDS = 60
# Shell built-ins only, so that it needs nothing on the PATH.
_TEST_SCRIPT = """
echo x > written
for file in "$@"; do (read -r line < "$file" && echo "$line"); (echo x >> "$file"); done 2>/dev/null
exit 0
"""


class NoSandboxError(UesError):
    """No backend works on this machine."""


def backends() -> dict[str, Sandbox]:
    found = registered("ues_sandboxes").items()
    return {name: (resolve_name(each) if isinstance(each, str) else each)() for name, each in found}


def require_known(name: str) -> None:
    if name not in (known := [AUTO, NONE, *registered("ues_sandboxes")]):
        hint = suggestion(name, known) or f" (there are: {', '.join(known)})"
        raise UesError(f"unknown sandbox {name!r}{hint}")


def candidates(name: str = AUTO) -> list[Sandbox]:
    """The backends that the setting `name` stands for on this system, best first."""
    require_known(name)
    if name != AUTO:
        return [backends()[name]]
    return [sandbox for sandbox in backends().values() if sys.platform in sandbox.platforms]


def choose_sandbox(name: str = AUTO) -> Sandbox:
    """The first backend that passes its test. Raises `NoSandboxError`, which names the cure."""
    if name == NONE:
        return NoSandbox()
    reasons = []
    for sandbox in candidates(name):
        if not (problem := problem_with(sandbox)):
            return sandbox
        reasons.append(f"{sandbox.name}: {problem}; {sandbox.cure}.")
    cause = " ".join(reasons) or "UES has none for this system; on Windows, run it in WSL 2."
    raise NoSandboxError(
        f"no sandbox works here, so an agent could read the solutions and edit your files. {cause} "
        f"Or {WITHOUT_A_SANDBOX}"
    )


def problem_with(sandbox: Sandbox) -> str | None:
    """Why the backend cannot be used here, or None. It is tested once in a process."""
    if sandbox.platforms and sys.platform not in sandbox.platforms:
        return "it does not exist on this system"
    return _test(type(sandbox), shutil.which("bwrap"))


@cache
def _test(backend: type[Sandbox], _bwrap: str | None) -> str | None:
    with tempfile.TemporaryDirectory(prefix="ues-") as scratch:
        top = Path(scratch).resolve()
        for name in ("workspace", "home", "tools"):
            (top / name).mkdir()
        files = {"outside": top / "outside", "hidden": top / "tools/a", "granted": top / "tools/b"}
        for name, file in files.items():
            file.write_text(f"{name}\n")
        policy = Policy(
            workspace=top / "workspace",
            home=top / "home",
            read=(top / "tools",),
            hide=(files["hidden"],),
        )
        command = ["/bin/sh", "-c", _TEST_SCRIPT, "sh", *map(str, files.values())]
        try:
            with backend().open(policy) as box:
                done = box.run(command, env={"PATH": os.defpath}, timeout=_TEST_SECONDS)
        except UesError as error:
            return str(error)
        if done.exit_code != 0 or not (policy.workspace / "written").exists():
            return f"its test start failed ({done.last_error_line})"
        is_unchanged = all(file.read_text() == f"{name}\n" for name, file in files.items())
        if done.stdout.text.split() != ["granted"] or not is_unchanged:
            return "it starts, but does not confine as it should"
    return None
