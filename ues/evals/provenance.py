"""Where a summary came from: what a gate needs to tell whether two can be compared."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from pydantic import Field

from ues.errors import seen_from
from ues.evals.options import RunOptions
from ues.evals.outcome import Outcome, Source, overall_source
from ues.git import GitError, git
from ues.hashing import content_digest
from ues.plugins import measuring_plugins
from ues.records import StoredRecord

Design = Literal["fixed", "sequential"]
"""Whether the number of trials was set beforehand, or could depend on their outcomes."""
GitState = tuple[str | None, bool | None]
"""The commit, and whether tracked files differ from it; both None outside a repository."""


def _is_empty(value: object) -> bool:
    return not value


class GivenOptions(StoredRecord):
    """The values of `--ues-router`, `--ues-agent`, `--ues-judge` and `--ues-skills`, if given."""

    router: list[str] = Field(default=[], exclude_if=_is_empty)
    agent: list[str] = Field(default=[], exclude_if=_is_empty)
    judge: list[str] = Field(default=[], exclude_if=_is_empty)
    skills: list[str] = Field(default=[], exclude_if=_is_empty)


class Against(StoredRecord):
    """The conditions of the reference arm, where they can differ from the run's."""

    ref: str
    """As it was given to `--ues-against`."""
    commit: str | None
    """None for a profile."""
    profile: str
    without: list[str]
    skill_digests: dict[str, str]
    agent_digest: str
    tolerance: float = Field(ge=0, le=1)
    """The run's `--ues-tolerance`."""


class Provenance(StoredRecord):
    """The conditions of a run: its suites, options, model and commit."""

    ues_version: str
    suites: list[str]
    suite_digest: str
    profile: str
    without: list[str]
    model: str | None
    judges: list[str]
    commit: str | None
    uncommitted_changes: bool | None
    complete: bool
    """Every selected case has an outcome."""
    filtered: bool
    """Some cases of the suites were not selected."""
    updated: bool
    """The run was free to rewrite its own baselines."""
    source: Source
    skills_digest: str | None = Field(default=None, exclude_if=_is_empty)
    """Of the skills that a live run installed."""
    skill_digests: dict[str, str] = Field(default={}, exclude_if=_is_empty)
    """Of each of them, by name."""
    agent_digest: str | None = Field(default=None, exclude_if=_is_empty)
    """Of the agent's profile, and of the scripts that its command names."""
    client_version: str | None = Field(default=None, exclude_if=_is_empty)
    sandbox: str | None = Field(default=None, exclude_if=_is_empty)
    design: Design | None = Field(default=None, exclude_if=_is_empty)
    """Of its live trials. It decides which bounds a gate uses; None counts as `fixed`."""
    against: Against | None = Field(default=None, exclude_if=_is_empty)
    plugins: dict[str, str] = Field(default={}, exclude_if=_is_empty)
    """The version of each plugin that adds a metric, a grader or a kind of case."""
    regraded: bool = Field(default=False, exclude_if=_is_empty)
    """Its verdicts come from `ues regrade`, and not from the run itself."""
    parts: dict[str, list[str]] = Field(default={}, exclude_if=_is_empty)
    """For each suite that was named only in part, the files or folders of it that ran."""
    untracked: list[str] = Field(default=[], exclude_if=_is_empty)
    """The run's cases, material, skills, settings and imported modules that were not in git."""
    options: GivenOptions = Field(
        default_factory=GivenOptions, exclude_if=lambda given: given == GivenOptions()
    )

    @property
    def profile_label(self) -> str:
        return " without ".join([self.profile, *self.without])


def provenance_of(
    outcomes: Sequence[Outcome],
    options: RunOptions,
    *,
    digests: Mapping[str, str],
    complete: bool,
    filtered: bool,
    at_start: GitState,
    parts: dict[str, list[str]],
    untracked: list[str],
) -> Provenance:
    """`digests` has every task of the suites, whether it ran or not."""
    root, live = options.project.root, options.live
    commit, uncommitted = git_state_since(at_start, root)
    return Provenance(
        ues_version=version("pytest-ues"),
        suites=sorted({outcome.suite for outcome in outcomes}),
        suite_digest=suite_digest(digests),
        profile=options.profile,
        without=sorted(set(options.without)),
        model=options.model,
        judges=sorted({outcome.judge for outcome in outcomes if outcome.judge}),
        commit=commit,
        uncommitted_changes=uncommitted,
        complete=complete,
        filtered=filtered,
        updated=options.update,
        source=overall_source(outcome.source for outcome in outcomes),
        design=("sequential" if live.is_auto else "fixed") if live else None,
        plugins=measuring_plugins(),
        parts=parts,
        untracked=untracked,
        options=GivenOptions(
            router=[options.router] if options.router else [],
            agent=[live.agent] if live else [],
            judge=[live.judge] if live and live.judge else [],
            skills=[folder_name(folder, root) for folder in options.skills],
        ),
    )


def folder_name(folder: Path, root: Path) -> str:
    """The same however it was spelled: from the root, or in full if it lies outside."""
    return seen_from(root.resolve(), folder.resolve()).as_posix()


def suite_digest(digests: Mapping[str, str]) -> str:
    listing = "\n".join(f"{task} {digest}" for task, digest in sorted(digests.items()))
    return content_digest(listing.encode(errors="backslashreplace"))


def git_state_since(at_start: GitState, root: Path) -> GitState:
    """A run during which the tree or the commit changed has checked no commit as it is."""
    return at_start if git_state(root) == at_start else (at_start[0], True)


def git_state(root: Path) -> GitState:
    try:
        status = git("status", "--porcelain=v2", "--branch", "-uno", cwd=root).stdout
    except GitError:
        return None, None
    lines = status.decode(errors="replace").splitlines()
    commit = lines[0].removeprefix("# branch.oid ")
    if commit == "(initial)":
        return None, None
    return commit, any(not line.startswith("#") for line in lines)
