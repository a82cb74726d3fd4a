"""The run that the settings declare for a summary, and whether a summary is of that run."""

import argparse
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ues.agents.profile import load_profile
from ues.errors import UesError, first_few
from ues.evals.provenance import Provenance, folder_name
from ues.evals.suites import find_suite, parts_of
from ues.evals.summary import Summary
from ues.git import commit_of
from ues.records import Record
from ues.settings import Project

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[;&|<>\n]+")
_PLACEHOLDER = re.compile(r"[A-Z_]+")
_LISTS = ("suite", "skills", "without")
_OPTIONS = (*_LISTS, "profile", "router", "agent", "model", "judge", "against", "runs")


def _needs_no_shell(command: str) -> str:
    """With no shell, `a; b` would run only `a`, and might pass for it."""
    shlex.split(command)
    if found := _SHELL_SYNTAX.search(_QUOTED.sub("", command.strip())):
        raise ValueError(f"{found[0]!r} needs a shell, and there is none; wrap it in sh -c '...'")
    return command.strip()


Command = Annotated[str, Field(pattern=r"\S"), AfterValidator(_needs_no_shell)]


class DeclaredRun(Record):
    """A pytest run. Each key but `command` is the `--ues-` option of that name."""

    command: Command = "pytest"
    """What comes before the options, such as `pytest -n 4`."""
    suite: list[str] = Field(default_factory=list)
    """As `--ues-suite`."""
    skills: list[str] = Field(default_factory=list)
    """As `--ues-skills`."""
    without: list[str] = Field(default_factory=list)
    """As `--ues-without`."""
    profile: str | None = None
    """As `--ues-profile`."""
    router: str | None = None
    """As `--ues-router`."""
    agent: str | None = None
    """As `--ues-agent`. A word in capitals stands for any."""
    model: str | None = None
    """As `--ues-model`. A word in capitals, such as `MODEL`, stands for any."""
    judge: str | None = None
    """As `--ues-judge`. A word in capitals stands for any."""
    against: str | None = None
    """As `--ues-against`."""
    runs: Annotated[int, Field(ge=1)] | Literal["auto"] | None = None
    """As `--ues-runs`. A summary with more trials counts too."""

    @model_validator(mode="after")
    def _has_options_as_keys(self) -> Self:
        if found := re.search(rf"--ues-({'|'.join(_OPTIONS)})\b", self.command):
            raise ValueError(f"{found[0]} inside a command is not checked; use the key {found[1]}")
        return self

    def with_runs(self, runs: int | None) -> Self:
        return self.model_copy(update={"runs": runs or self.runs})

    def command_line(self, summary_file: str) -> str:
        options = (f"--ues-{name}={value}" for name in _OPTIONS for value in self._values(name))
        return f"{self.command} {shlex.join([*options, f'--ues-summary={summary_file}'])}"

    def mismatches(self, summary: Summary, origin: Provenance, project: Project) -> Iterator[str]:
        """How a summary differs from this run. Each completes the sentence "the summary ..."."""
        used = {
            "suite": [name for suite in origin.suites for name in origin.parts.get(suite, [suite])],
            "profile": [origin.profile],
            "without": origin.without,
            "model": [origin.model] if origin.model else [],
            "against": [origin.against.ref] if origin.against else [],
            **dict(origin.options),
        }
        for name in filter(used.__contains__, _OPTIONS):
            wanted = self._expected(name, origin, project)
            if wanted is not None and set(wanted) != set(used[name]):
                made, declared = _as_options(name, used[name]), _as_options(name, wanted)
                yield f"was made with {made}, and the settings declare {declared}"
        if (against := origin.against) and against.commit:
            if against.commit == origin.commit:
                yield f"compares the commit with itself: {against.ref} must name an earlier release"
            elif against.commit != _commit_today(against.ref, project):
                yield f"was made against {against.commit:.10}, which {against.ref} no longer names"
        if origin.parts and not self.suite:
            yield f"is of only a part of {first_few(list(origin.parts))}, and no suite is declared"
        live = {task: runs for task, runs in summary.tasks.items() if runs[0].source == "live"}
        least = self.runs if isinstance(self.runs, int) else 1
        if short := [task for task, runs in live.items() if len(runs) < least]:
            yield f"has fewer than the {self.runs} declared runs of {first_few(short)}"

    def _values(self, name: str) -> list[str]:
        value = getattr(self, name)
        if isinstance(value, list):
            return value
        return [] if value is None else [str(value)]

    def _expected(self, name: str, origin: Provenance, project: Project) -> list[str] | None:
        """An option's values as a summary records them; None if any will do."""
        values = self._values(name)
        if not values and not self.suite:
            return None  # a script that names the suite may name any other option too
        match name, values:
            case "model" | "agent" | "judge", [value] if _PLACEHOLDER.fullmatch(value):
                return None
            case "model", [] if self.agent:
                return _configured_models(origin.options.agent, project)
            case "profile", []:
                return ["v11"]
            case "skills", _:
                return [folder_name(project.root / value, project.root) for value in values]
            case "suite", _:
                return _suite_names(values, project)
        return values


def table_from_command(declared: Any) -> Any:
    """Migrate a run that settings from 0.1.0 hold as one command line."""
    if not isinstance(declared, str):
        return declared
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in _OPTIONS:
        action = "append" if name in _LISTS else "store"
        parser.add_argument(f"--ues-{name}", dest=name, action=action, default=argparse.SUPPRESS)
    try:
        options, others = parser.parse_known_args(shlex.split(_needs_no_shell(declared)))
    except argparse.ArgumentError as error:
        raise ValueError(str(error)) from error
    return {"command": shlex.join(others), **vars(options)}


def _commit_today(ref: str, project: Project) -> str | None:
    with suppress(UesError):
        return commit_of(ref, project.root)
    return None


def _configured_models(agents: list[str], project: Project) -> list[str]:
    """A summary names the agent's model even if the settings chose it."""
    with suppress(UesError):
        return [model for agent in agents if (model := load_profile(project, agent, None).model)]
    return []


def _suite_names(values: list[str], project: Project) -> list[str]:
    try:
        suites = [find_suite(value, project.root, project.root) for value in values]
    except UesError:
        return values
    parts = parts_of(suites)
    return [name for suite in suites for name in parts.get(suite.name, [suite.name])]


def _as_options(name: str, values: list[str]) -> str:
    return " ".join(f"--ues-{name} {value}" for value in values) or f"no --ues-{name}"
