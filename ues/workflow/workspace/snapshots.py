"""Folders as git trees, byte for byte and untracked files included.

The trees live in a private repository under `.ues-cache/`. The user's own repository, if there is
one, is only ever asked what it tracks: its index, refs and objects stay as they are.
"""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ues.errors import InputError
from ues.files import CACHE_FOLDER, WORK_FOLDER, cache_folder, write_atomically
from ues.git import git, joined_paths, split_paths
from ues.hashing import content_digest, file_digest
from ues.walking import CACHES
from ues.workflow.workspace.dependencies import DEPENDENCY_NAMES, is_virtual_environment

ABSENT = "000000"
ANY_EXIT = range(256)

_UES_FOLDERS = (CACHE_FOLDER, WORK_FOLDER, ".ues-memory")
# Left out even in a project that has no .gitignore.
_GENERATED = (*sorted(CACHES), "*.pyc", ".hypothesis", ".coverage", ".tox", ".venv", "node_modules")
_FULL_MODES = str(sys.platform != "win32").lower()
_CONFIG = f"""[core]
repositoryformatversion = 0
bare = false
filemode = {_FULL_MODES}
symlinks = {_FULL_MODES}
autocrlf = false
compression = 1
fsmonitor = false
trustctime = true
checkStat = default
ignoreStat = false
sparseCheckout = false
splitIndex = false
untrackedCache = false
[gc]
auto = 0
"""
_NO_CONVERSION = "* -text -filter -ident -working-tree-encoding\n"
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


@dataclass(frozen=True)
class Entry:
    mode: str
    blob: str

    @property
    def exists(self) -> bool:
        return self.mode != ABSENT

    def index_line(self, path: str, stage: int = 0) -> str:
        return f"{self.mode} {self.blob} {stage}\t{path}"


@dataclass(frozen=True)
class Change:
    path: str
    old: Entry
    new: Entry


def fingerprint(tree: str) -> str:
    return content_digest(tree)


class Snapshots:
    """The private repository of a project."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = cache_folder(root, "workspace-v1")
        self.repository = self.folder / "repository"
        self.scratch = self.folder / "scratch"
        if not self.scratch.exists():
            # It will hold copies of files that may be private.
            self.folder.chmod(0o700)
            self.scratch.mkdir(exist_ok=True)
        self.initialize(self.repository)
        self.project = Folder(self, root, self.scratch / "index", self._tracked_yet_ignored())

    def initialize(self, repository: Path) -> None:
        """Make a repository that converts nothing, and ignores what the user's does."""
        for name in ("objects", "refs"):
            (repository / name).mkdir(parents=True, exist_ok=True)
        files = {
            "HEAD": b"ref: refs/heads/none\n",
            "config": _CONFIG.encode(),
            "info/attributes": _NO_CONVERSION.encode(),
            "info/exclude": self._exclusions,
        }
        for name, content in files.items():
            if not (file := repository / name).exists() or file.read_bytes() != content:
                write_atomically(file, content)

    def git(self, *arguments: str, stdin: bytes = b"", **variables: Path) -> bytes:
        cwd = variables.get("GIT_WORK_TREE", self.scratch)
        place = {"GIT_DIR": self.repository, **variables}
        return git(*arguments, cwd=cwd, stdin=stdin, accept=range(1), timeout=None, **place).stdout

    def has_objects(self, *trees: str) -> bool:
        """Whether the objects exist. They are gone once the cache has been deleted."""
        answer = self.git("cat-file", "--batch-check", stdin="\n".join(trees).encode())
        return b"missing" not in answer

    def changes(self, old: str, new: str) -> list[Change]:
        if old == new:
            return []
        fields = split_paths(self.git("diff-tree", "-r", "-z", "--no-renames", old, new))
        found = []
        for description, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = description[1:].split()
            found.append(Change(path, Entry(old_mode, old_blob), Entry(new_mode, new_blob)))
        return found

    def entries(self, tree: str) -> dict[str, Entry]:
        return {change.path: change.new for change in self.changes(_EMPTY_TREE, tree)}

    def with_entries(self, tree: str, entries: dict[str, Entry]) -> str:
        if not entries:
            return tree
        lines = joined_paths([entry.index_line(path) for path, entry in entries.items()])
        with self.scratch_file() as index:
            self.git("read-tree", tree, GIT_INDEX_FILE=index)
            self.git("update-index", "-z", "--index-info", stdin=lines, GIT_INDEX_FILE=index)
            return self.git("write-tree", GIT_INDEX_FILE=index).decode().strip()

    def read(self, entries: Iterable[Entry]) -> dict[Entry, bytes]:
        wanted = [entry for entry in dict.fromkeys(entries) if entry.exists]
        names = "".join(f"{entry.blob}\n" for entry in wanted).encode()
        output, position, contents = self.git("cat-file", "--batch", stdin=names), 0, {}
        for entry in wanted:
            start = output.index(b"\n", position) + 1
            end = start + int(output[position:start].split()[2])
            contents[entry], position = output[start:end], end + 1
        return contents

    def write(self, content: bytes, kind: str = "blob") -> str:
        return self.git("hash-object", "-w", "-t", kind, "--stdin", stdin=content).decode().strip()

    def tracked(self, *options: str) -> list[str]:
        """The files that the user's repository tracks; none if there is no repository."""
        if not self.user_repository:
            return []
        return split_paths(git("ls-files", "-z", "-c", *options, cwd=self.root).stdout)

    @cached_property
    def user_repository(self) -> Path | None:
        if not any((folder / ".git").exists() for folder in (self.root, *self.root.parents)):
            return None
        found = git("rev-parse", "--git-common-dir", cwd=self.root, accept=ANY_EXIT)
        return None if found.returncode else self.root / os.fsdecode(found.stdout.rstrip(b"\n"))

    @contextmanager
    def scratch_file(self, folder: Path | None = None) -> Iterator[Path]:
        file = (folder or self.scratch) / os.urandom(8).hex()
        try:
            yield file
        finally:
            file.unlink(missing_ok=True)

    @cached_property
    def _exclusions(self) -> bytes:
        lines = [pattern.encode() for pattern in _GENERATED]
        if self.user_repository:
            folder, is_top = self.root, (self.root / ".git").exists()
            files = [self.user_repository / "info" / "exclude"]
            while not (folder / ".git").exists():
                folder = folder.parent
                files.insert(1, folder / ".gitignore")
            for file in filter(Path.is_file, files):
                # A pattern with a slash in it is tied to its own folder, which is not ours.
                rules = file.read_bytes().splitlines()
                lines += [rule for rule in rules if is_top or b"/" not in rule.rstrip(b"/")]
        return b"\n".join([*lines, *(name.encode() for name in _UES_FOLDERS), b""])

    def _tracked_yet_ignored(self) -> list[str]:
        rules = f"--exclude-from={self.repository / 'info' / 'exclude'}"
        return self.tracked("--ignored", "--exclude-standard", rules)


class Folder:
    """The project or a worktree. `index` caches file times, so that few files are read."""

    def __init__(
        self,
        snapshots: Snapshots,
        path: Path,
        index: Path,
        even_if_ignored: Iterable[str] = (),
    ) -> None:
        self.snapshots = snapshots
        self.path = path
        self.index = index
        self._wanted = set(even_if_ignored)
        self.excluded: list[str] = []
        """Patterns to leave out, besides those that git ignores."""
        self._known: tuple[bytes, str] | None = None

    def include(self, paths: Iterable[str]) -> None:
        """Include the paths from the next snapshot on, even if git ignores them."""
        self._wanted.update(paths)

    def snapshot(self, even_if_ignored: Iterable[str] = ()) -> str:
        """The tree of the folder as it is now. Any number of processes may ask at once."""
        wanted = set(self._wanted)
        forced = [path for path in {*wanted, *even_if_ignored} if self._can_hold(path)]
        with self.snapshots.scratch_file(self.index.parent) as index:
            # Copied with its time, from which git knows which entries are too recent to trust.
            with suppress(FileNotFoundError), self.index.open("rb") as source:
                with index.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
                info = os.fstat(source.fileno())
                os.utime(index, ns=(info.st_atime_ns, info.st_mtime_ns))
            if stale := self._stale(index, forced):
                update = ("update-index", "-z", "--add", "--remove", "--replace", "--stdin")
                self.git(*update, index=index, stdin=joined_paths(stale))
            known = self._known
            if not (known and index.exists() and known[0] == _digest(index)):
                tree = self.git("write-tree", index=index).decode().strip()
                known = self._known = _digest(index), tree
                index.replace(self.index)
        self._wanted -= wanted
        return known[1]

    def ignored_paths(self) -> list[str]:
        """The ignored files, and the folders that are ignored whole, which end in a slash."""
        options = ("-z", "--others", "--exclude-standard", "--ignored", "--directory")
        return split_paths(self.git("ls-files", *options))

    def dependency_folders(self) -> set[str]:
        """The installed packages and environments that the last snapshot left out, at any depth."""
        others = ("ls-files", "-z", "--others", "--exclude-standard")
        ignored = set(map(Path, self.ignored_paths()))
        # In a folder that is partly tracked, such as `.yarn`, git lists the ignored parts.
        found = {path for path in ignored if not set(DEPENDENCY_NAMES).isdisjoint(path.parts)}
        untracked = {Path(path).parent for path in split_paths(self.git(*others))}
        folders = {each for path in ignored | untracked for each in (path, *path.parents[:-1])}
        found |= {
            each for each in folders if each.parts and is_virtual_environment(self.path / each)
        }
        return {path.as_posix() for path in found}

    def git(self, *arguments: str, index: Path | None = None, stdin: bytes = b"") -> bytes:
        place = {"GIT_WORK_TREE": self.path, "GIT_INDEX_FILE": index or self.index}
        return self.snapshots.git(*arguments, stdin=stdin, **place)

    def _stale(self, index: Path, forced: list[str]) -> list[str]:
        """The paths whose entries may be out of date."""
        entered: set[str] = set()
        while True:
            options = ("-z", "--others", "--modified", "--exclude-standard")
            excluded = (f"--exclude={pattern}" for pattern in self.excluded)
            listing = self.git("ls-files", *options, *excluded, index=index)
            paths = self._without_environments(list(dict.fromkeys(split_paths(listing))))
            if not (nested := [path for path in paths if path.endswith("/")]):
                break
            if stuck := entered.intersection(nested):
                raise InputError(self.path / min(stuck), "cannot be read by git; ignore it")
            entered.update(nested)
            # git stops at another repository, such as a submodule, unless it has an entry in it.
            seeds = [Entry("100644", _EMPTY_BLOB).index_line(f"{path}.ues-seed") for path in nested]
            self.git("update-index", "-z", "--index-info", index=index, stdin=joined_paths(seeds))
        if gone := [path for path in paths if not self._is_file(path)]:
            remove = ("update-index", "-z", "--force-remove", "--stdin")
            self.git(*remove, index=index, stdin=joined_paths(gone))
        return sorted({*paths, *forced} - set(gone))

    def _without_environments(self, paths: list[str]) -> list[str]:
        """A virtual environment is not the project's content, even if nothing ignores it."""
        folders = [
            path.removesuffix("pyvenv.cfg") for path in paths if path.endswith("/pyvenv.cfg")
        ]
        found = tuple(each for each in folders if is_virtual_environment(self.path / each))
        return [path for path in paths if not path.startswith(found)]

    def _can_hold(self, path: str) -> bool:
        return {".git", *_UES_FOLDERS}.isdisjoint(path.split("/")) and self._is_file(path)

    def _is_file(self, path: str) -> bool:
        file = self.path / path
        return (file.is_symlink() or file.is_file()) and file.parent.resolve() == file.parent


def _digest(file: Path) -> bytes:
    return bytes.fromhex(file_digest(file))
