"""Picks the sandbox for a profile, after proving on dummy files that it confines."""

import os
import shutil
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from ues.errors import UesError, suggestion
from ues.plugins import registered
from ues.sandbox.backend import NoSandbox, Sandbox
from ues.sandbox.containers.backend import ContainerSandbox, ContainerSettings
from ues.sandbox.containers.image import Image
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
_proved_engines: set[str] = set()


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
    """The first backend that passes its test. Raises `NoSandboxError`, which names the fix."""
    if name == NONE:
        return NoSandbox()
    reasons = []
    for sandbox in candidates(name):
        if not (problem := problem_with(sandbox)):
            return sandbox
        reasons.append(f"{sandbox.name}: {problem}; {sandbox.fix}.")
    cause = " ".join(reasons) or "UES has none for this system; on Windows, run it in WSL 2."
    raise NoSandboxError(
        f"no sandbox works here, so an agent could read the solutions and edit your files. {cause} "
        f"Or {WITHOUT_A_SANDBOX}"
    )


def container_engines() -> dict[str, ContainerSandbox]:
    return {name: each for name, each in backends().items() if isinstance(each, ContainerSandbox)}


def choose_container(
    name: str, image: Image, settings: ContainerSettings | None = None
) -> ContainerSandbox:
    """The engine that `name` names, or else the first that works. Nothing is built yet."""
    engines, reasons = container_engines(), []
    for sandbox in [engines[name]] if name in engines else engines.values():
        if not (problem := problem_with(sandbox)):
            return sandbox.with_image(image, settings)
        reasons.append(f"{sandbox.name}: {problem}; {sandbox.fix}.")
    raise NoSandboxError(f"the image {image} needs a container engine. {' '.join(reasons)}")


def prepare_container(sandbox: ContainerSandbox) -> None:
    """Build or pull the image. With the first image, also prove that the engine confines."""
    sandbox.local_image  # noqa: B018
    if sandbox.name not in _proved_engines:
        if problem := _test_start(replace(sandbox, settings=ContainerSettings())):
            raise NoSandboxError(f"{sandbox.name} cannot run {sandbox.image}: {problem}")
        _proved_engines.add(sandbox.name)


def problem_with(sandbox: Sandbox) -> str | None:
    """Why the backend cannot be used here, or None. It is tested once in a process."""
    if sandbox.platforms and sys.platform not in sandbox.platforms:
        return "it does not exist on this system"
    if isinstance(sandbox, ContainerSandbox):
        return sandbox.engine.problem
    return _test(type(sandbox), shutil.which("bwrap"))


@cache
def _test(backend: type[Sandbox], _bwrap: str | None) -> str | None:
    return _test_start(backend())


def _test_start(sandbox: Sandbox) -> str | None:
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
            with sandbox.open(policy) as box:
                done = box.run(command, env={"PATH": os.defpath}, timeout=_TEST_SECONDS)
        except UesError as error:
            return str(error)
        if done.exit_code != 0 or not (policy.workspace / "written").exists():
            return f"its test start failed ({done.last_error_line})"
        is_unchanged = all(file.read_text() == f"{name}\n" for name, file in files.items())
        if done.stdout.text.split() != ["granted"] or not is_unchanged:
            return "it starts, but does not confine as it should"
    return None
