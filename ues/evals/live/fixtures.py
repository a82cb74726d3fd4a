"""Reads a task's fixture: a folder, or a git repository at a commit."""

import os
import re
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from ues.errors import UesError
from ues.evals.live.workspace import Tree, installed_folder
from ues.files import cache_folder
from ues.git import GitError, git, split_paths
from ues.hashing import json_digest
from ues.ignoring import IgnoreRules
from ues.records import Record

_FETCH_SECONDS = 600
_FULL_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_REMOTE = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")
# The user's own settings must not change the files, or run a hook or a filter on them.
_PLAIN = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_FETCHING = {"GIT_ALLOW_PROTOCOL": "file:https:http:ssh:git", "GIT_TERMINAL_PROMPT": "0"}


class GitFixture(Record):
    git: str = Field(pattern=r"^[^\s-]")
    """The path of a repository or a bundle, or a URL."""
    commit: str = Field(pattern=r"^[^\s-]\S*$")
    """A commit, a tag or a branch. With a URL, a full commit id."""

    def local(self, folder: Path) -> Path | None:
        return None if _REMOTE.match(self.git) else (folder / self.git).resolve()

    def checkout(self, folder: Path, project_root: Path) -> Path:
        """A cached clone with the history up to the commit. Later commits may hold the answer."""
        source, commit = self.local(folder), self.commit
        if source and not source.exists():
            raise UesError(f"there is no repository {self.git}")
        if source:
            commit = _commit_in(source, commit)
        elif not _FULL_COMMIT.fullmatch(commit):
            raise UesError(f"with a URL, commit should be a full commit id, not {commit!r}")
        cache = cache_folder(project_root, "fixtures")
        target = cache / json_digest(commit)[:24]
        if not target.exists():
            with tempfile.TemporaryDirectory(dir=cache, ignore_cleanup_errors=True) as scratch:
                (clone := Path(scratch, "clone")).mkdir()
                _fetch(str(source or self.git), commit, clone)
                with suppress(OSError):  # another worker was first
                    clone.rename(target)
        return target

    def require_without(self, answers: tuple[Path, ...], folder: Path, checkout: Path) -> None:
        """The suite may lie in the repository itself, and then in its earlier commits too."""
        source = self.local(folder)
        for path in answers:
            if source and path.is_relative_to(source):
                within = f":(literal){path.relative_to(source).as_posix()}"
                if git("rev-list", "-1", "HEAD", "--", within, cwd=checkout).stdout:
                    raise UesError(f"has {path.name} in its history, which the agent must not see")


def read_fixture(folder: Path) -> Tree:
    """All of the folder. What git ignores differs between machines, and is left out of digests."""
    tree, above = Tree.of_folder(folder), IgnoreRules.above(folder)
    rules = {"": above.reading(folder / ".gitignore")}
    ignored = {name for name in tree.files if installed_folder(name)}
    for name, source in tree.sources.items():
        parent, _, last = name.rpartition("/")
        is_folder = name not in tree.files
        if parent not in rules or rules[parent].hides(f"{last}/" if is_folder else last):
            ignored.add(name)
        elif is_folder:
            rules[name] = rules[parent].inside(last).reading(source / ".gitignore")
    if ignored := ignored & tree.files.keys():
        with suppress(GitError):  # it is in no repository
            ignored -= {*split_paths(git("ls-files", "-z", cwd=folder).stdout)}
    return replace(tree, ignored=frozenset(ignored))


def _commit_in(source: Path, name: str) -> str:
    with tempfile.TemporaryDirectory(prefix="ues-", ignore_cleanup_errors=True) as scratch:
        if source.is_file():
            git("clone", "--quiet", "--bare", "--", source, scratch, cwd=source.parent)
        repository = Path(scratch) if source.is_file() else source
        asked = ("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")
        # A plain folder must not stand for the repository around it.
        found = git(*asked, cwd=repository, accept=range(2), GIT_CEILING_DIRECTORIES=source.parent)
    if not found.stdout:
        raise UesError(f"{source.name} has no commit {name!r}")
    return found.stdout.decode().strip()


def _fetch(source: str, commit: str, clone: Path) -> None:
    if os.path.isfile(source):  # noqa: PTH113 - it may be a URL
        # A bundle is unpacked whole, later commits included.
        bare = clone.with_name("bare")
        git("clone", "--quiet", "--bare", "--", source, bare, cwd=clone)
        source = str(bare)
    plain = {"cwd": clone, **_PLAIN}
    git("init", "--quiet", "--template=", "--initial-branch=main", **plain)  # type: ignore[arg-type]
    fetch = ("fetch", "--quiet", "--no-tags", "--update-shallow", "--", source, commit)
    git(*fetch, cwd=clone, timeout=_FETCH_SECONDS, **_FETCHING)  # type: ignore[arg-type]
    git("reset", "--quiet", "--hard", commit, **plain)  # type: ignore[arg-type]
    (clone / ".git/FETCH_HEAD").unlink()
