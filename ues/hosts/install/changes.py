"""Changes to files: worked out first, then made so that links, modes and owners stay."""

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
from ues.hosts.install.marks import LeaveAlone
from ues.hosts.install.pieces import Piece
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


def change_for(piece: Piece, target: Target) -> Change | None:
    """None if the file is as it should be. Raises `LeaveAlone`."""
    file = piece.file
    if not target.may_touch(file):
        raise LeaveAlone("a link leads it out of the project")
    if os.path.lexists(file) and not file.is_file():
        raise LeaveAlone("it is not a file")
    try:
        before = read(file)
    except InputError as error:
        raise LeaveAlone(f"it {error.cause}") from error
    after, backup = piece.revise(before)
    if after == before:
        return None
    if before is not None and not file.stat().st_mode & stat.S_IWUSR:
        raise LeaveAlone("it is read-only")
    folder = next(each for each in real(file).parents if os.path.lexists(each))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise LeaveAlone(f"{folder} is not a folder that can be written")
    # A link that the user made is not ours to delete, so its file is emptied instead.
    return Change(file, before, "" if after is None and file.is_symlink() else after, backup)


def make(change: Change, backup: Path) -> None:
    """`backup` is where the old file is copied, if the change asks for that."""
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
    """Bytes that are not UTF-8 pass through unchanged."""
    return read_bytes(file).decode(errors="surrogateescape") if os.path.lexists(file) else None


def write(file: Path, text: str) -> None:
    """Atomic. Unlike a plain replacement, it never lays a private file open, even briefly."""
    file, data = real(file), text.encode(errors="surrogateescape")
    old = file.stat() if file.exists() else None
    if old and old.st_nlink > 1:
        file.write_bytes(data)  # A new file would part it from its other names.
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


def sweep_drafts(files: Iterable[Path]) -> None:
    """A process that was killed may have left one."""
    for file in files:
        if os.path.lexists(draft := _draft_of(real(file))):
            draft.unlink()


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _draft_of(file: Path) -> Path:
    return file.with_name(file.name + DRAFT_SUFFIX)
