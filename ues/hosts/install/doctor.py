"""Checks the set-up, and says how to fix each problem."""

import platform
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

from pydantic import RootModel

from ues.errors import UesError, install_command
from ues.hosts.install import mcp_entry, render
from ues.hosts.install.operations import status
from ues.hosts.install.state import PACKAGE
from ues.hosts.install.target import Target
from ues.hosts.install.versions import client_version
from ues.hosts.opencode import shim
from ues.hosts.router_config import read_config
from ues.models.policy import load_policy
from ues.process import run_process
from ues.sandbox.selection import WITHOUT_A_SANDBOX, candidates, container_engines, problem_with
from ues.settings import Project
from ues.skills.hosts import HOSTS

_START_SECONDS = 60
_EXTRAS = {
    "mcp": ("mcp", "the helper tools in Claude Code and Codex"),
    "model": ("pydantic_ai", "calling a model"),
    "browser": ("playwright", "browser checks; `ues browser capability` tries Chromium"),
    "semantic": ("onnxruntime", "the semantic router"),
}


class Check(NamedTuple):
    name: str
    status: Literal["ok", "absent", "warning", "problem"]
    """What is `absent` is optional. Only a `problem` fails."""
    detail: str
    cure: str | None = None


def diagnose(project: Project, sections: Mapping[str, Any]) -> list[Check]:
    """`sections` gives the shape of each section of the settings."""
    return [
        Check("ues", "ok", f"{version(PACKAGE)} on Python {platform.python_version()}"),
        _git(),
        *_sandboxes(),
        _containers(),
        *_extras(),
        _readable("settings", lambda: _settings(project, sections)),
        _readable("model policy", lambda: "on" if load_policy().enabled else "off"),
        _readable("router", lambda: "on" if read_config().enabled else "off"),
        *_clients(project),
    ]


def _git() -> Check:
    if found := shutil.which("git"):
        return Check("git", "ok", found)
    return Check("git", "warning", "not on the PATH, and workflows need it", "install Git")


def _sandboxes() -> Iterator[Check]:
    """The backend that trials will use, after each better one that does not work."""
    for sandbox in candidates():
        if problem := problem_with(sandbox):
            yield Check(f"sandbox {sandbox.name}", "warning", problem, sandbox.fix)
            continue
        detail = "trials write only their workspace, and cannot read your project or your home"
        limits = f", but {sandbox.limits}" if sandbox.limits else ""
        yield Check(f"sandbox {sandbox.name}", "ok", detail + limits)
        return
    detail = (
        "none works here, so runs of tasks are refused; read-only trigger trials still run, "
        "and so does a client that has a sandbox of its own"
    )
    yield Check("sandbox", "warning", detail, WITHOUT_A_SANDBOX)


def _containers() -> Check:
    engines, use = container_engines().values(), "for tasks that name an image, and Harbor's"
    if working := next((each for each in engines if not problem_with(each)), None):
        return Check("containers", "ok", f"{working.name}, {use}")
    return Check("containers", "absent", use, ", or ".join(each.fix for each in engines))


def _extras() -> Iterator[Check]:
    for extra, (module, use) in _EXTRAS.items():
        if find_spec(module):
            yield Check(f"extra {extra}", "ok", f"for {use}")
        else:
            yield Check(f"extra {extra}", "absent", f"for {use}", install_command(extra))


def _settings(project: Project, sections: Mapping[str, Any]) -> str:
    for name, shape in sections.items():
        if project.has_section(name):
            project.section(name, RootModel[shape])  # type: ignore[valid-type]
    return f"readable in {project.root}"


def _readable(name: str, read: Callable[[], str]) -> Check:
    try:
        return Check(name, "ok", read())
    except UesError as error:
        return Check(name, "problem", str(error), "fix that file")


def _clients(project: Project) -> Iterator[Check]:
    for client, host in HOSTS.items():
        # In the home folder, the project's places are the user's.
        scopes = {each.folder: each for each in (Target(client, project.root), Target(client))}
        installed = [each for each in scopes.values() if each.has_install]
        found = client_version(client)
        if found is None:
            broken = shutil.which(client)
            detail = f"{broken} does not say its version" if broken else "not found on the PATH"
            yield Check(host.title, "warning" if installed or broken else "absent", detail)
        elif installed:
            yield Check(host.title, "ok", found)
        else:
            fix = f"run `ues install{Target(client).flags}`"
            yield Check(host.title, "absent", f"{found}, without UES", fix)
        if client == "opencode" and found and found.startswith("1.") and not shutil.which("rg"):
            detail = "OpenCode 1 needs it to load a skill offline"
            yield Check("rg", "warning", detail, "install ripgrep")
        for target in installed:
            yield from _install(target, project)


def _install(target: Target, project: Project) -> Iterator[Check]:
    try:
        result = status(target)
    except UesError as error:
        yield Check(target.title, "problem", str(error), "fix that file")
        return
    if result.in_sync:
        yield Check(target.title, "ok", render.verdict(result))
        yield from _helper_process(target, project)
    else:
        yield Check(target.title, "problem", render.verdict(result), render.suggested_fix(result))
    for kept in result.plan.kept:
        yield Check(target.title, "warning", f"{kept.file} is left alone: {kept.reason}")
    for warning in result.warnings:
        yield Check(target.title, "warning", warning)


def _helper_process(target: Target, project: Project) -> Iterator[Check]:
    """Starts what the client would. With no input, a sound one ends at once."""
    if target.client == "opencode":
        name, arguments = "the plugin", [*shim.ARGUMENTS]
    elif find_spec("mcp"):
        name, arguments = "the MCP server", mcp_entry.ARGUMENTS
    else:
        return
    done = run_process([sys.executable, *arguments], cwd=project.root, timeout=_START_SECONDS)
    if done.exit_code != 0:
        detail = f"{name} does not start: {done.last_error_line}"
        yield Check(target.title, "problem", detail, "install UES again, from where you got it")
