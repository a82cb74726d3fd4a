"""A trial's own copy of a fixture, and what the agent changed in it."""

import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from difflib import unified_diff as diff_lines
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO

from ues.errors import InputError
from ues.files import MEGABYTE, read_bytes, read_text
from ues.hashing import file_digest, hasher
from ues.paths import resolve_inside
from ues.walking import CACHES, DEPENDENCIES, walk

MAX_BYTES = 2048 * MEGABYTE
MAX_READ_BYTES = 16 * MEGABYTE
_FOLDER = "folder"
_CHUNK_BYTES = 64 * 1024


@dataclass(frozen=True)
class Tree:
    """Files to copy into a workspace, as they were when the suite was read."""

    sources: Mapping[str, Path] = field(default_factory=dict)
    """By their POSIX path within the workspace, a folder before its content."""
    digests: Mapping[str, str] = field(default_factory=dict)
    """Byte for byte, and without a repository's own files, which git rewrites at will."""
    ignored: frozenset[str] = frozenset()
    """Files that are copied, and are no part of a task's digest."""

    @classmethod
    def of(cls, sources: Mapping[str, Path]) -> "Tree":
        tracked = (name for name in sources if not is_git_file(name))
        try:
            return cls(sources, {name: _fingerprint(sources[name]) for name in tracked})
        except OSError as error:
            raise InputError(Path(error.filename), f"cannot be read: {error.strerror}") from error

    @classmethod
    def of_folder(cls, folder: Path) -> "Tree":
        if not folder.is_dir():
            raise InputError(folder, "is not a folder")
        sources, size = {}, 0
        for name, entry in walk(folder, skip=CACHES):
            path = Path(entry.path)
            if entry.is_symlink():
                stays_inside = not path.readlink().is_absolute() and resolve_inside(folder, name)
                if not (stays_inside or _is_interpreter(path)):
                    raise InputError(path, "is a link that would lead out of the workspace")
            elif not (entry.is_file() or entry.is_dir()):
                raise InputError(path, "is neither a file nor a folder")
            # A worktree's `.git` file points at the user's own repository.
            if entry.name != ".git" or entry.is_dir():
                sources[name] = path
            if (size := size + entry.stat(follow_symlinks=False).st_size) > MAX_BYTES:
                raise InputError(folder, f"is larger than the limit of {MAX_BYTES // MEGABYTE} MB")
        return cls.of(sources)

    @classmethod
    def of_workspace(cls, workspace: Path) -> "Tree":
        """Of a folder that a command has worked in. Its links are never followed."""
        entries = walk(workspace, skip=CACHES)
        kept = ((name, e) for name, e in entries if e.is_symlink() or e.is_file() or e.is_dir())
        return cls.of({name: Path(entry.path) for name, entry in kept})

    @classmethod
    def snapshot(cls, workspace: Path, folder: Path) -> "Tree":
        """Copy a workspace as it is now into an empty folder."""
        tree = cls.of_workspace(workspace)
        for name, source in tree.sources.items():
            with suppress(OSError):  # a service may have removed it
                _copy(source, f"{folder}/{name}")
        return cls.of_workspace(folder)

    @cached_property
    def files(self) -> Mapping[str, str]:
        """`digests` without folders, of which git keeps no empty one."""
        return {name: digest for name, digest in self.digests.items() if digest != _FOLDER}

    @cached_property
    def portable_digests(self) -> Mapping[str, str]:
        """Of each file, the same whichever line ends a checkout has."""
        counted = (name for name in self.files if name not in self.ignored)
        return {name: portable_digest(self.sources[name]) for name in counted}

    def text_of(self, name: str) -> str | None:
        """The text of one of the files, or None."""
        source = self.sources.get(name)
        return text_in(source.parent, source.name) if source else None

    def copy_to(self, workspace: Path) -> None:
        for name in self.sources:
            self._copy_one(name, workspace)

    def restore(self, names: Iterable[str], workspace: Path) -> None:
        """Put those of `names` that it has into a workspace, whatever is in their place."""
        for name in filter(self.files.__contains__, names):
            clear_place(workspace, name)
            self._copy_one(name, workspace)

    def changes_in(self, workspace: Path) -> list[str]:
        """Files that were added, edited or removed."""
        unseen, changed = dict(self.files), []
        for name, entry in walk(workspace, skip=CACHES | {".git"}):
            if not entry.is_dir(follow_symlinks=False):
                before = unseen.pop(name, None)
                if before is None or not _still_is(entry.path, before):
                    changed.append(name)
        return sorted([*changed, *unseen])

    def _copy_one(self, name: str, workspace: Path) -> None:
        source = self.sources[name]
        try:
            copied = _copy(source, f"{workspace}/{name}")
        except OSError as error:
            raise InputError(source, f"cannot be copied: {error.strerror}") from error
        if copied != self.digests.get(name, copied):
            raise InputError(source, "has changed since the run began")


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


def copy_work(workspace: Path, target: Path, *, leave_out: Collection[str] = ()) -> None:
    """Copy an agent's work for a grader, who may read what the agent could not.

    Left out are compiled caches, which Python would prefer to the source, pipes, and links that
    lead out of the workspace.
    """
    left_out = set(leave_out)
    for name, entry in walk(workspace, skip=CACHES, keep=lambda name, _: name not in left_out):
        copy = f"{target}/{name}"
        try:
            if entry.is_symlink():
                if destination := link_destination(workspace, name):
                    Path(copy).symlink_to(destination)
            elif entry.is_dir():
                Path(copy).mkdir()
            elif entry.is_file():
                shutil.copy2(entry.path, copy)
        except OSError as error:
            raise InputError(Path(name), f"cannot be copied: {error.strerror}") from error


def link_destination(workspace: Path, name: str) -> str | None:
    """What a link should hold in a copy of the workspace; None if it leads out of it."""
    link = workspace / name
    written = os.readlink(link)  # noqa: PTH115 - a Path would drop `./`
    if real := resolve_inside(workspace, name):
        stays_inside = not os.path.normpath(Path(name).parent / written).startswith(("..", os.sep))
        return written if stays_inside else os.path.relpath(real, link.parent)
    return written if _is_interpreter(link) else None


def _is_interpreter(link: Path) -> bool:
    """A virtual environment links to its Python."""
    is_python = link.resolve().name.startswith("python") and os.access(link, os.X_OK)
    return is_python and (link.parent.parent / "pyvenv.cfg").is_file()


def clear_place(workspace: Path, name: str) -> Path:
    """Make room for a file, without following a link that is on the way to it."""
    place = workspace
    *folders, last = name.split("/")
    for folder in folders:
        place /= folder
        if place.is_symlink() or place.is_file():
            place.unlink()
        place.mkdir(exist_ok=True)
    place /= last
    if place.is_dir() and not place.is_symlink():
        shutil.rmtree(place)
    place.unlink(missing_ok=True)
    return place


def text_in(workspace: Path, name: str) -> str | None:
    """None unless it is a plain file inside the workspace: an agent can leave a link or a pipe."""
    file = resolve_inside(workspace, name)
    if not (file and os.path.isfile(file)):  # noqa: PTH113 - it never raises, whatever the name
        return None
    text = read_bytes(file, limit=MAX_READ_BYTES).decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n")


def is_text(file: Path) -> bool:
    """Only UTF-8 text can show that it lacks some words: in UTF-16 they would never be found."""
    try:
        return "\0" not in read_text(file, limit=MAX_READ_BYTES)
    except InputError:
        return False


def unified_diff(name: str, before: str | None, after: str | None) -> str:
    """None stands for a file that does not exist."""
    old, new = ((text or "").splitlines() for text in (before, after))
    old_name = "/dev/null" if before is None else f"a/{name}"
    new_name = "/dev/null" if after is None else f"b/{name}"
    return "\n".join(diff_lines(old, new, old_name, new_name, lineterm=""))


def portable_digest(path: Path) -> str:
    try:
        return _fingerprint(path) if path.is_symlink() else file_digest(path, line_ends=False)
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error


def installed_folder(name: str) -> str | None:
    """The folder of installed packages that a path lies in, if any."""
    parts = name.split("/")
    depth = next((n for n, part in enumerate(parts[:-1], 1) if part in DEPENDENCIES), 0)
    return "/".join(parts[:depth]) or None


def is_watched(name: str) -> bool:
    """Whether a change to it would be seen."""
    return not is_git_file(name) and CACHES.isdisjoint(name.split("/"))


def is_git_file(name: str) -> bool:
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
