"""A git working tree for one executor at a time.

Its repository is its own and has no remote, so no git command in it reaches the user's branches,
stash or configuration. It borrows their objects, and so shows their history.
"""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from ues.files import write_atomically
from ues.git import git, joined_paths
from ues.workflow.workspace.merging import Merge
from ues.workflow.workspace.snapshots import ANY_EXIT, Folder, Snapshots

_SHA1_CHARS = 40


class Worktree:
    def __init__(self, snapshots: Snapshots, home: Path, linked: Iterable[str] = ()) -> None:
        self.path = home / "tree" / (snapshots.root.name or "project")
        self._snapshots = snapshots
        self._links = list(linked)
        self.folder = Folder(snapshots, self.path, home / "index", excluded=self._links)
        self._history = cache(self._user_head)

    def open(self, base: str, tree: str) -> None:
        """Check out `tree`, with `base` as HEAD: `git diff` then shows what the task has done."""
        self._check_out(base)
        repository, users = self.path / ".git", self._snapshots.user_repository
        if repository.is_dir() and not repository.is_symlink():
            shutil.rmtree(repository)
        repository.unlink(missing_ok=True)
        self._snapshots.initialize(repository)
        sources, parent = [self._snapshots.repository], self._history()
        if users and parent:
            sources.append(users)
            with suppress(FileNotFoundError):
                shutil.copyfile(users / "shallow", repository / "shallow")
        alternates = b"".join(os.fsencode(source / "objects") + b"\n" for source in sources)
        write_atomically(repository / "objects" / "info" / "alternates", alternates)
        (repository / "HEAD").write_bytes(f"{self._commit(base, parent)}\n".encode())
        shutil.copy2(self.folder.index, repository / "index")
        if tree != base:
            self._check_out(tree)

    def _check_out(self, tree: str) -> None:
        self._ensure_folder()
        self.folder.git("read-tree", "--reset", "-u", tree)
        self.clear_ignored()

    def clear_ignored(self) -> None:
        """Remove ignored files: they are never applied, so they must not make a check pass."""
        self.folder.git("clean", "-ffdxq")
        for name in self._links:
            source, link = self._snapshots.root / name, self.path / name
            if source.exists() and not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source, target_is_directory=source.is_dir())

    def show_conflicts(self, merged: Merge) -> None:
        """Stage conflicts as `git merge` does: `:1:PATH` is the base, `:2:` and `:3:` the sides."""
        lines = []
        for path, sides in merged.conflicts.items():
            lines.append(f"0 {'0' * _SHA1_CHARS}\t{path}")
            lines += [each.index_line(path, n) for n, each in enumerate(sides, 1) if each.exists]
        index = self.path / ".git" / "index"
        self.folder.git(
            "update-index", "-z", "--index-info", index=index, stdin=joined_paths(lines)
        )

    def snapshot(self, even_if_ignored: Iterable[str]) -> str:
        self._ensure_folder()
        return self.folder.snapshot(even_if_ignored)

    def _ensure_folder(self) -> None:
        """An executor may have removed it, or left a link to what we must not clean."""
        if self.path.is_symlink():
            self.path.unlink()
        self.path.mkdir(parents=True, exist_ok=True)

    def _commit(self, tree: str, parent: str | None) -> str:
        """Written as an object, which needs no git identity."""
        who = f"UES <> {int(time.time())} +0000"
        lines = [f"tree {tree}", *([f"parent {parent}"] if parent else ())]
        lines += [f"author {who}", f"committer {who}", "", "The project before this task", ""]
        return self._snapshots.write("\n".join(lines).encode(), "commit")

    def _user_head(self) -> str | None:
        if not (self._snapshots.user_repository and (self._snapshots.root / ".git").exists()):
            return None
        found = git(
            "rev-parse", "-q", "--verify", "HEAD", cwd=self._snapshots.root, accept=ANY_EXIT
        )
        head = found.stdout.decode().strip()
        return head if len(head) == _SHA1_CHARS else None
