"""A git working tree for one executor at a time.

Its repository is its own and has no remote, so no git command in it reaches the user's branches,
stash or configuration. It borrows their objects, and so shows their history.
"""

import os
import re
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from ues.files import write_atomically
from ues.git import git, joined_paths, split_paths
from ues.workflow.workspace.dependencies import DependencyCopy
from ues.workflow.workspace.merging import Merge
from ues.workflow.workspace.snapshots import ANY_EXIT, Folder, Snapshots

_SHA1_CHARS = 40
_GLOB_CHARACTER = re.compile(r"[\\*?\[ ]")
_LOCAL_SETTINGS = re.compile(
    r"(?:^|/)(?:\.env[^/]*|\.\w+rc|[^/]*[._-]local(?:\.\w+)?|local[._-][^/]+)$"
    r"|\.(?:env|json|ya?ml|toml|ini|cfg|conf|properties|pem|key|crt)$"
)


def _exact_pattern(path: str) -> str:
    return "/" + _GLOB_CHARACTER.sub(r"\\\g<0>", path)


class Worktree:
    def __init__(
        self,
        snapshots: Snapshots,
        home: Path,
        copied: Iterable[str] = (),
        store: Path | None = None,
    ) -> None:
        """It gets copies of the dependency folders and of `copied`, and a link to `store`."""
        self.path = home / "tree" / (snapshots.root.name or "project")
        self.folder = Folder(snapshots, self.path, home / "index")
        self._snapshots = snapshots
        self._copied = set(copied)
        self._store = store
        self._dependencies: dict[str, DependencyCopy] = {}
        self._history = cache(self._user_head)

    def open(self, base: str, tree: str) -> None:
        """Check out `tree`, with `base` as HEAD: `git diff` then shows what the task has done."""
        self._find_dependencies()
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
        self.clear_ignored()

    def _check_out(self, tree: str) -> None:
        self._ensure_folder()
        self.folder.git("read-tree", "--reset", "-u", tree)

    def _find_dependencies(self) -> None:
        root = self._snapshots.root
        paths = {Path(path) for path in self._snapshots.project.dependency_folders() | self._copied}
        outermost = sorted(path.as_posix() for path in paths if paths.isdisjoint(path.parents))
        self._dependencies = {
            path: self._dependencies.get(path) or DependencyCopy(root, self.path, path)
            for path in outermost
        }
        self.folder.excluded = list(map(_exact_pattern, outermost))

    def add_local_settings(self) -> bool:
        """Copy the project's ignored settings, such as `.env`, for the checks to use.

        The next `open` removes them, so no executor sees them. Returns whether there were any.
        Build output is never copied, since a check must not pass on the project's old code.
        """
        root, ignored = self._snapshots.root, self._snapshots.project.ignored_paths()
        paths = [
            path
            for path in ignored
            if _LOCAL_SETTINGS.search(path) and not os.path.lexists(self.path / path)
        ]
        for path in paths:
            DependencyCopy(root, self.path, path).refresh(())
        self.folder.excluded += map(_exact_pattern, paths)
        return bool(paths)

    def clear_ignored(self) -> None:
        """Undo writes to ignored files. They are never applied, so they must not pass a check."""
        self.folder.git("clean", "-ffdxq", *(f"--exclude={each}" for each in self.folder.excluded))
        if self._dependencies:
            listing = ("--literal-pathspecs", "ls-files", "-z", "--", *self._dependencies)
            folders = (self.folder, self._snapshots.project)
            versioned = {path for each in folders for path in split_paths(each.git(*listing))}
            for dependency in self._dependencies.values():
                dependency.refresh(versioned)
        if self._store:
            self._store.mkdir(parents=True, exist_ok=True)
            link = self.path / self._store.relative_to(self._snapshots.root)
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(self._store, target_is_directory=True)

    @property
    def outside_folders(self) -> tuple[Path, ...]:
        """The folders outside it that git, `ues store get` and linked packages must read."""
        repositories = filter(None, (self._snapshots.repository, self._snapshots.user_repository))
        linked = {path for each in self._dependencies.values() for path in each.outside_targets}
        objects = [repository.resolve() / "objects" for repository in repositories]
        # A clone made with --shared or --reference borrows objects in turn.
        with suppress(FileNotFoundError):
            lines = (objects[-1] / "info" / "alternates").read_bytes().splitlines()
            objects += [objects[-1] / os.fsdecode(line) for line in lines if line]
        return (*objects, *filter(None, [self._store]), *sorted(linked))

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
