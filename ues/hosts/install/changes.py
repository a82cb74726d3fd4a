"""Plans a change to a file, and makes it while keeping links, modes and owners."""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ues.errors import InputError
from ues.files import read_bytes
from ues.hosts.install.managed_parts import ManagedPart
from ues.hosts.install.signatures import SkipFileError
from ues.hosts.install.target import Target

DRAFT_SUFFIX = ".ues-draft"


@dataclass(frozen=True)
class Change:
    file: Path
    before: str | None
    after: str | None
    backup: bool = False

    @property
    def action(self) -> Literal["create", "update", "delete"]:
        return "create" if self.before is None else "delete" if self.after is None else "update"


def change_for(part: ManagedPart, target: Target) -> Change | None:
    """The change that a part needs, or None. Raises `SkipFileError` if it is not safe."""
    file = part.file
    if not target.may_touch(file):
        raise SkipFileError("a link leads it out of the project")
    if os.path.lexists(file) and not file.is_file():
        raise SkipFileError("it is not a file")
    try:
        before = read(file)
    except InputError as error:
        raise SkipFileError(f"it {error.cause}") from error
    after, backup = part.revise(before)
    if after == before:
        return None
    if before is not None and not file.stat().st_mode & stat.S_IWUSR:
        raise SkipFileError("it is read-only")
    folder = next(each for each in real(file).parents if os.path.lexists(each))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise SkipFileError(f"{folder} is not a folder that can be written")
    # A link that the user made is not ours to delete, so its file is emptied instead.
    return Change(file, before, "" if after is None and file.is_symlink() else after, backup)


def make(change: Change, backup: Path) -> None:
    """Make a change, first copying the old file to `backup` if the change asks for that."""
    if read(change.file) not in (change.before, change.after):
        raise InputError(change.file, "was changed by another program meanwhile; try again")
    if change.backup:
        backup.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(change.file, backup)
    if change.after is None:
        change.file.unlink(missing_ok=True)
    else:
        write(change.file, change.after)


def read(file: Path) -> str | None:
    """A file's text, or None if it is missing. Bytes that are not UTF-8 pass through."""
    return read_bytes(file).decode(errors="surrogateescape") if os.path.lexists(file) else None


def write(file: Path, text: str) -> None:
    """Write atomically. Unlike a plain replacement, this never exposes a private file."""
    file, data = real(file), text.encode(errors="surrogateescape")
    old = file.stat() if file.exists() else None
    if old and old.st_nlink > 1:
        file.write_bytes(data)  # A new file would break its hard links.
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    draft, mode = _draft_of(file), 0o600 if old else 0o666
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as stream:
            stream.write(data)
            if old:
                stream.flush()
                os.fsync(stream.fileno())
        if old:
            if hasattr(os, "chown"):
                with suppress(PermissionError):
                    os.chown(draft, old.st_uid, old.st_gid)
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(files: Iterable[Path]) -> None:
    """Remove the temporary files that a killed process may have left."""
    for file in files:
        if os.path.lexists(draft := _draft_of(real(file))):
            draft.unlink()


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _draft_of(file: Path) -> Path:
    return file.with_name(file.name + DRAFT_SUFFIX)
