"""The only code that writes a task's files into the user's project.

A file is replaced whole, and only while it still holds the bytes that the merge started from.
What is being landed is noted first, so that whoever comes next can take back what a crash left.
"""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ues.documents import Document
from ues.errors import InputError, UesError
from ues.files import write_atomically
from ues.workflow.items.item import WorkItem
from ues.workflow.locks import locked
from ues.workflow.workspace.snapshots import Change, Entry, Snapshots

_LINK = "120000"
_EXECUTABLE = "100755"


class FileConflictError(UesError):
    """A file of the project is not as the merge saw it."""


@contextmanager
def lock_project(item: WorkItem) -> Iterator[None]:
    """Keep other tasks from writing the project, and undo what an unfinished task wrote."""
    with locked(item.snapshots.folder / "landing.lock", wait=-1, busy=""):
        _roll_back_unfinished(item)
        try:
            yield
        finally:
            _roll_back_unfinished(item)


def land(item: WorkItem, task_id: str, old: str, new: str) -> None:
    """Write a task's changes, within `lock_project`, which undoes them unless it completes."""
    if changes := item.snapshots.changes(old, new):
        note = {"slug": item.slug, "task": task_id, "old": old, "new": new}
        write_atomically(_note(item), json.dumps(note), durable=True)
        _apply(item.snapshots, changes, all_or_nothing=True)
        item.snapshots.project.include(change.path for change in changes)


def _roll_back_unfinished(item: WorkItem) -> None:
    if not (file := _note(item)).exists():
        return
    note = Document.load(file).data
    # What another item left long ago may by now be the user's own, so that stays.
    if note["slug"] == item.slug and note["task"] in item.state.unfinished:
        changes = item.snapshots.changes(note["new"], note["old"])
        _apply(item.snapshots, changes, all_or_nothing=False)
    file.unlink()


def _note(item: WorkItem) -> Path:
    return item.snapshots.folder / "landing.json"


def _apply(snapshots: Snapshots, changes: list[Change], *, all_or_nothing: bool) -> None:
    root = snapshots.root
    contents = snapshots.read(entry for each in changes for entry in (each.old, each.new))

    def is_untouched(change: Change) -> bool:
        return _content(root / change.path) == contents.get(change.old)

    with ExitStack() as stack:
        # Everything is written aside first, so that a full disk leaves the project as it was.
        drafts = {}
        for change in filter(is_untouched, changes):
            if change.new.exists:
                drafts[change] = draft = stack.enter_context(snapshots.scratch_file())
                _write(draft, change.new, contents[change.new], like=root / change.path)
        for change in sorted(changes, key=lambda change: change.new.exists):
            file = root / change.path
            is_ready = change in drafts or not change.new.exists
            if is_ready and is_untouched(change) and _is_free(file):
                _replace(root, file, drafts.get(change))
            elif all_or_nothing:
                raise FileConflictError(f"{change.path} is in the way, and was left as it is")


def _content(file: Path) -> bytes | None:
    if file.is_symlink():
        return os.fsencode(os.readlink(file))  # noqa: PTH115 - a Path would tidy the target
    return file.read_bytes() if file.is_file() else None


def _is_free(file: Path) -> bool:
    """No link or file stands where its folders should, and no full folder where it should."""
    nearest = next(folder for folder in file.parents if os.path.lexists(folder))
    is_full_folder = file.is_dir() and not file.is_symlink() and any(file.iterdir())
    return nearest.is_dir() and nearest.resolve() == nearest and not is_full_folder


def _write(draft: Path, entry: Entry, content: bytes, *, like: Path) -> None:
    if entry.mode == _LINK:
        draft.symlink_to(os.fsdecode(content))
        return
    try:
        with draft.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
    except OSError as error:
        raise InputError(like, f"cannot be written: {error.strerror}") from error
    # git keeps only the executable bit, and a private file must stay private.
    mode = stat.S_IMODE(
        (like if like.is_file() and not like.is_symlink() else draft).stat().st_mode
    )
    if (entry.mode == _EXECUTABLE) != bool(mode & stat.S_IXUSR):
        mode = mode | (mode & 0o444) >> 2 if entry.mode == _EXECUTABLE else mode & ~0o111
    draft.chmod(mode)


def _replace(root: Path, file: Path, draft: Path | None) -> None:
    if draft:
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.is_dir() and not file.is_symlink():
            file.rmdir()
        draft.replace(file)
        return
    file.unlink()
    with suppress(OSError):
        while (file := file.parent) != root:
            file.rmdir()
