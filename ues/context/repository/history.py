"""Recent commits: what they said and which files they changed."""

from dataclasses import dataclass
from pathlib import Path

from ues.context.repository.cache import Cache
from ues.git import GitError, git

_COMMITS = 1000
_SWEEPING_COMMIT_FILES = 20
_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Commit:
    subject: bytes
    paths: list[str]


def recent_commits(root: Path, cache: Cache) -> list[Commit]:
    """Newest first. None unless `root` is the top of a git repository that git will read."""
    head = _git(root, "rev-parse", "--verify", "HEAD") if (root / ".git").exists() else b""
    if not head:
        return []
    saved = bytes(cache.load("history") or b"")
    if not saved.startswith(head):
        saved = head + _git(
            root,
            *("log", f"-{_COMMITS}", "--no-merges", "--no-renames", "--no-show-signature"),
            *("--name-only", "--format=%x00%s", "HEAD", "--"),
        )
        cache.save("history", saved)
    commits = []
    for record in saved.split(b"\0")[1:]:
        subject, _, names = record.partition(b"\n")
        paths = names.decode(errors="replace").strip().splitlines()
        if 0 < len(paths) <= _SWEEPING_COMMIT_FILES:
            commits.append(Commit(subject, paths))
    return commits


def _git(root: Path, *arguments: str) -> bytes:
    try:
        return git(
            *("-c", "core.quotePath=false", "-c", "core.fsmonitor=false", *arguments),
            cwd=root,
            timeout=_TIMEOUT_SECONDS,
            GIT_CEILING_DIRECTORIES=root.parent,
            # A partial clone would fetch what it lacks, and a search must stay offline.
            GIT_NO_LAZY_FETCH="1",
            GIT_ALLOW_PROTOCOL="",
        ).stdout
    except GitError:
        return b""
