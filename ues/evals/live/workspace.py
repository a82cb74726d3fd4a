"""A trial's own copy of a fixture, and what the agent changed in it."""

import os
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ues.errors import InputError
from ues.files import MEGABYTE, read_bytes
from ues.hashing import hasher

MAX_FILES = 200_000
MAX_BYTES = 2048 * MEGABYTE
MAX_READ_BYTES = 16 * MEGABYTE
_LITTER = {".DS_Store", ".pytest_cache", ".ues-cache", "__pycache__"}
_FOLDER = "folder"
_CHUNK_BYTES = 64 * 1024


@dataclass(frozen=True)
class Tree:
    """Files to lay into a workspace, as they were when the suite was read."""

    sources: Mapping[str, Path] = field(default_factory=dict)
    """By their POSIX path within the workspace, a folder before its content."""
    digests: Mapping[str, str] = field(default_factory=dict)
    """Without a repository's own files, which git rewrites at will."""

    @classmethod
    def of(cls, sources: Mapping[str, Path]) -> "Tree":
        tracked = (name for name in sources if not _is_gits(name))
        try:
            return cls(sources, {name: _fingerprint(sources[name]) for name in tracked})
        except OSError as error:
            raise InputError(Path(error.filename), f"cannot be read: {error.strerror}") from error

    @classmethod
    def of_folder(cls, folder: Path) -> "Tree":
        if not folder.is_dir():
            raise InputError(folder, "is not a folder")
        sources, size, root = {}, 0, folder.resolve()
        for name, entry in _walk(folder):
            path = Path(entry.path)
            if entry.is_symlink():
                if path.readlink().is_absolute() or not path.resolve().is_relative_to(root):
                    raise InputError(path, "is a link that would lead out of the workspace")
            elif not (entry.is_file() or entry.is_dir()):
                raise InputError(path, "is neither a file nor a folder")
            # A worktree's `.git` file points at the user's own repository.
            if entry.name != ".git" or entry.is_dir():
                sources[name] = path
            if (size := size + entry.stat(follow_symlinks=False).st_size) > MAX_BYTES:
                raise InputError(folder, f"is larger than the limit of {MAX_BYTES // MEGABYTE} MB")
        return cls.of(sources)

    def content(self) -> dict[str, str]:
        """Without folders, of which git keeps no empty one."""
        return {name: digest for name, digest in self.digests.items() if digest != _FOLDER}

    def copy_to(self, workspace: Path) -> None:
        for name, source in self.sources.items():
            try:
                copied = _copy(source, f"{workspace}/{name}")
            except OSError as error:
                raise InputError(source, f"cannot be copied: {error.strerror}") from error
            if copied != self.digests.get(name, copied):
                raise InputError(source, "has changed since the run began")

    def changes_in(self, workspace: Path) -> list[str]:
        """Files that were added, edited or removed."""
        unseen, changed = self.content(), []
        for name, entry in _walk(workspace):
            if not (entry.is_dir(follow_symlinks=False) or _is_gits(name)):
                before = unseen.pop(name, None)
                if before is None or not _still_is(entry.path, before):
                    changed.append(name)
        return sorted([*changed, *unseen])


@contextmanager
def fresh_workspace(*trees: Tree, parent: Path | None = None, keep: bool = False) -> Iterator[Path]:
    """Alone in a private folder, so that `..` shows nothing of the suite or of another trial."""
    if parent and not parent.is_dir():
        raise InputError(parent, "is the profile's workspace, and is not a folder")
    with tempfile.TemporaryDirectory(
        prefix="ues-trial-", dir=parent, ignore_cleanup_errors=True
    ) as private:
        workspace = Path(private).resolve() / "workspace"
        workspace.mkdir()
        for tree in trees:
            tree.copy_to(workspace)
        try:
            yield workspace
        finally:
            if keep and workspace.is_dir():
                kept_place(workspace).parent.mkdir(mode=0o700)
                workspace.rename(kept_place(workspace))


def kept_place(workspace: Path) -> Path:
    private = workspace.parent
    return private.with_name(f"{private.name}-kept") / workspace.name


def text_in(workspace: Path, name: str) -> str | None:
    """None unless it is a plain file inside the workspace: an agent can leave a link or a pipe."""
    file = Path(os.path.realpath(workspace / name))
    if not (file.is_relative_to(workspace) and os.path.isfile(file)):  # noqa: PTH113 - any name
        return None
    text = read_bytes(file, limit=MAX_READ_BYTES).decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n")


def is_watched(name: str) -> bool:
    """Whether a change to it would be seen."""
    return not _is_gits(name) and _LITTER.isdisjoint(name.split("/"))


def _walk(root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    pending, count = [("", str(root))], 0
    while pending:
        prefix, folder = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if entry.name not in _LITTER]
        except OSError as error:
            raise InputError(Path(folder), f"cannot be read: {error.strerror}") from error
        if (count := count + len(entries)) > MAX_FILES:
            raise InputError(root, f"has more than the limit of {MAX_FILES:,} files")
        for entry in entries:
            yield prefix + entry.name, entry
            if entry.is_dir(follow_symlinks=False):
                pending.append((f"{prefix}{entry.name}/", entry.path))


def _is_gits(name: str) -> bool:
    return "/.git/" in f"/{name}/"


def _fingerprint(path: Path | str, copy: BinaryIO | None = None) -> str:
    mode = os.lstat(path).st_mode
    if stat.S_ISLNK(mode):
        return f"link to {Path(path).readlink().as_posix()}"
    if not stat.S_ISREG(mode):
        return _FOLDER if stat.S_ISDIR(mode) else "special"
    content = hasher()
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123 - pathlib is most of the cost
        while chunk := stream.read(_CHUNK_BYTES):
            content.update(chunk)
            if copy:
                copy.write(chunk)
    return content.hexdigest()


def _still_is(path: str, fingerprint: str) -> bool:
    try:
        return _fingerprint(path) == fingerprint
    except OSError:
        return False


def _copy(source: Path, target: str) -> str:
    """Gives the fingerprint of what was copied. A copy can be edited even if its source cannot."""
    mode = source.lstat().st_mode
    if stat.S_ISREG(mode):
        permissions = 0o777 if mode & stat.S_IXUSR else 0o666
        with open(target, "wb", opener=partial(os.open, mode=permissions)) as copy:
            return _fingerprint(source, copy)
    if stat.S_ISDIR(mode):
        Path(target).mkdir(exist_ok=True)
    elif stat.S_ISLNK(mode):
        Path(target).unlink(missing_ok=True)
        Path(target).symlink_to(source.readlink())
    return _fingerprint(source)
