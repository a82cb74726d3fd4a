"""Whether a summary was made as its declared command makes it. Anyone can write to its path."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from ues.agents.profile import load_profile
from ues.errors import UesError, first_few
from ues.evals.options import RunOptions
from ues.evals.provenance import Provenance, folder_name
from ues.evals.suites import Selection, find_suite
from ues.evals.summary import Summary
from ues.settings import Project

_REPEATABLE = ("suite", "skills", "without")
_MAY_BE_PLACEHOLDERS = ("model", "agent", "judge")


def departures(
    command: str, summary: Summary, origin: Provenance, project: Project
) -> Iterator[str]:
    """Each completes the sentence "the summary ..."."""
    named = _options(command)
    if named["agent"] and not named["model"]:
        named["model"] = _models_set_for(_used(origin)["agent"], project)
    for option, used in _used(origin).items():
        wanted = named[option] if option in _REPEATABLE else named[option][-1:]
        # A script that names the suite itself may name any other option too.
        if (wanted or named["suite"]) and not any(_is_open(option, value) for value in wanted):
            wanted = [_as_recorded(option, value, project) for value in wanted]
            wanted = wanted or ["v11"] * (option == "profile")
            if set(used) != set(wanted):
                made, declared = _spelled(option, used), _spelled(option, wanted)
                yield f"was made with {made}, and its command has {declared}"
    for runs in filter(str.isdecimal, named["runs"][-1:]):
        live = {t: rows for t, rows in summary.tasks.items() if rows[0].source == "live"}
        if short := [task for task, rows in live.items() if len(rows) < int(runs)]:
            yield f"has fewer than the {runs} runs of its command for {first_few(short)}"
    if not named["agent"]:
        ran = {task.partition("::")[0] for task in summary.tasks}
        if absent := sorted(_case_files(named["suite"], project) - ran):
            yield f"is of a part of its suite: it lacks {first_few(absent)}"


def _options(command: str) -> defaultdict[str, list[str]]:
    """The values of each `--ues-` option, those inside `sh -c '...'` too."""
    words = []
    for word in shlex.split(command):
        words += [w.strip("'\"") for w in word.split()] if " --ues-" in word else [word]
    named = defaultdict(list)
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word.startswith("--ues-"):
            option, joined, value = word.removeprefix("--ues-").partition("=")
            named[option].append(value if joined else following)
    return named


def _used(origin: Provenance) -> dict[str, list[str]]:
    chosen = origin.options.model_dump()
    return {
        "suite": origin.suites,
        "profile": [origin.profile],
        "without": origin.without,
        "model": [origin.model] if origin.model else [],
        **{option: chosen.get(option, []) for option in ("skills", "router", "agent", "judge")},
    }


def _models_set_for(agents: list[str], project: Project) -> list[str]:
    """A summary names the agent's model even if the settings chose it."""
    with suppress(UesError):
        return [model for agent in agents if (model := load_profile(project, agent, None).model)]
    return []


def _is_open(option: str, value: str) -> bool:
    """A placeholder such as MODEL, or a variable that a shell fills in."""
    is_placeholder = value.replace("_", "").isalpha() and value.isupper()
    return "$" in value or (option in _MAY_BE_PLACEHOLDERS and is_placeholder)


def _as_recorded(option: str, value: str, project: Project) -> str:
    if option == "suite":
        with suppress(UesError):
            return find_suite(value, project.root, project.root).name
    return folder_name(project.root / value, project.root) if option == "skills" else value


def _spelled(option: str, values: list[str]) -> str:
    return " ".join(f"--ues-{option} {value}" for value in values) or f"no --ues-{option}"


def _case_files(suites: list[str], project: Project) -> set[str]:
    """One file of a suite runs under the suite's name, and unfiltered."""
    files = set()
    for name in suites:
        with suppress(UesError):  # such as a suite that loads only with the command's catalog
            if find_suite(name, project.root, project.root).path:
                selection = Selection.load([name], RunOptions(project=project), project.root)
                files |= {planned.file_id for planned in selection.cases.values()}
    return files
