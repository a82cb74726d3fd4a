"""Where a summary came from: what a gate needs to tell whether two can be compared."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict

from ues.errors import seen_from
from ues.evals.options import RunOptions
from ues.evals.outcome import Source
from ues.evals.results import CaseResult
from ues.git import GitError, git
from ues.hashing import content_digest

# One scripted case makes a whole run synthetic, and one live case makes it live.
_SOURCES: tuple[Source, ...] = ("synthetic", "live", "deterministic")


class Provenance(TypedDict):
    uesVersion: str
    suites: list[str]
    suiteDigest: str
    profile: str
    without: list[str]
    model: str | None
    judges: list[str]
    commit: str | None
    uncommittedChanges: bool | None
    complete: bool
    """Every selected case has an outcome."""
    filtered: bool
    """Some cases of the suites were not selected."""
    updated: bool
    """The run was free to rewrite its own baselines."""
    source: Source
    options: NotRequired[dict[str, list[str]]]
    """Those of `--ues-skills`, `-router`, `-agent` and `-judge` that were given, if any was."""


GitState = tuple[str | None, bool | None]
"""The commit, and whether tracked files differ from it; both None outside a repository."""


def provenance_of(
    results: Sequence[CaseResult],
    options: RunOptions,
    *,
    digests: Mapping[str, str],
    complete: bool,
    filtered: bool,
    at_start: GitState,
) -> Provenance:
    """`digests` has every task of the suites, whether it ran or not."""
    commit, uncommitted = git_state_since(at_start, options.project.root)
    provenance: Provenance = {
        "uesVersion": version("pytest-ues"),
        "suites": sorted({result["suite"] for result in results}),
        "suiteDigest": suite_digest(digests),
        "profile": options.profile,
        "without": sorted(set(options.without)),
        "model": options.model,
        "judges": sorted({result["judge"] for result in results if result["judge"]}),
        "commit": commit,
        "uncommittedChanges": uncommitted,
        "complete": complete,
        "filtered": filtered,
        "updated": options.update,
        "source": overall_source(result["source"] for result in results),
    }
    if given := _given(options):
        provenance["options"] = given
    return provenance


def _given(options: RunOptions) -> dict[str, list[str]]:
    live = options.live
    named = {"router": options.router}
    named |= {"agent": live.agent, "judge": live.judge} if live else {}
    given = {option: [value] for option, value in named.items() if value}
    if options.skills:
        given["skills"] = [folder_name(folder, options.project.root) for folder in options.skills]
    return given


def folder_name(folder: Path, root: Path) -> str:
    """The same however it was spelled: from the root, or in full if it lies outside."""
    return seen_from(root.resolve(), folder.resolve()).as_posix()


def suite_digest(digests: Mapping[str, str]) -> str:
    listing = "\n".join(f"{task} {digest}" for task, digest in sorted(digests.items()))
    return content_digest(listing.encode(errors="backslashreplace"))


def overall_source(sources: Iterable[Source]) -> Source:
    return min(sources, key=_SOURCES.index, default="deterministic")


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
