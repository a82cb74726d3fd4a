"""The only code that writes a task's files into the user's project.

A file is replaced whole, and only while it still holds the bytes that the merge started from.
What is being landed is noted first, so that whoever comes next can take back what a crash left.
"""

import json
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ues.documents import Document
from ues.errors import InputError, UesError
from ues.files import write_atomically
from ues.workflow.items.item import WorkItem
from ues.workflow.items.state import TaskRecord
from ues.workflow.locks import locked
from ues.workflow.workspace.merging import merge_file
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
        paths = {
            each for change in changes for each in (Path(change.path), *Path(change.path).parents)
        }
        modes = {
            path.as_posix(): (item.root / path).lstat().st_mode
            for path in paths
            if os.path.lexists(item.root / path)
        }
        note = {"slug": item.slug, "task": task_id, "old": old, "new": new, "modes": modes}
        write_atomically(_note(item), json.dumps(note), durable=True)
        if refused := _apply(item.snapshots, changes, {}, stop_at_conflict=True):
            raise FileConflictError(f"{refused[0].path} is in the way, and was left as it is")
        item.snapshots.project.include(change.path for change in changes)


def rollback_warning(record: TaskRecord) -> str | None:
    """Name the files from which a task's failed edits could not be removed, if there are any."""
    if not (paths := record.get("notRolledBack")):
        return None
    return f"{', '.join(paths)} changed while being checked, and may still hold edits that failed"


def _roll_back_unfinished(item: WorkItem) -> None:
    if not (file := _note(item)).exists():
        return
    note, snapshots = Document.load(file).data, item.snapshots
    # What another item left long ago may by now be the user's own, so that stays.
    if note["slug"] == item.slug and note["task"] in item.state.unfinished:
        modes = {item.root / path: mode for path, mode in note.get("modes", {}).items()}
        touched = _apply(snapshots, snapshots.changes(note["new"], note["old"]), modes)
        merged = {change.path: _around_later_edits(snapshots, change) for change in touched}
        refused = _apply(snapshots, list(filter(None, merged.values())), modes)
        left = [path for path, change in merged.items() if not change or change in refused]
        for path, mode in modes.items():
            if stat.S_ISDIR(mode) and not os.path.lexists(path) and _is_free(path):
                _make_folder(path, modes)
        if left:
            fields = TaskRecord(notRolledBack=left)
            item.record("task.rollback-incomplete", {"tasks": {note["task"]: fields}}, files=left)
    file.unlink()


def _around_later_edits(snapshots: Snapshots, undo: Change) -> Change | None:
    """The change that undoes ours and keeps someone else's; None if the two overlap."""
    content = _content(snapshots.root / undo.path)
    if content == snapshots.read([undo.new]).get(undo.new):
        return Change(undo.path, undo.new, undo.new)
    if content is None or not undo.old.exists or (snapshots.root / undo.path).is_symlink():
        return None
    present = Entry(undo.old.mode, snapshots.write(content))
    merged, is_clean = merge_file(snapshots, undo.old, present, undo.new)
    return Change(undo.path, present, merged) if is_clean else None


def _note(item: WorkItem) -> Path:
    return item.snapshots.folder / "landing.json"


def _apply(
    snapshots: Snapshots,
    changes: list[Change],
    modes: Mapping[Path, int],
    *,
    stop_at_conflict: bool = False,
) -> list[Change]:
    """Make the changes, and return those whose files are not as they expect.

    For a rollback, `modes` has the files and folders that were there before.
    """
    root, changes = snapshots.root, [each for each in changes if each.old != each.new]
    if not changes:
        return []
    contents = snapshots.read(entry for each in changes for entry in (each.old, each.new))

    def is_untouched(change: Change) -> bool:
        return _content(root / change.path) == contents.get(change.old)

    refused = []
    with ExitStack() as stack:
        # Everything is written aside first, so that a full disk leaves the project as it was.
        drafts = {}
        for change in filter(is_untouched, changes):
            if change.new.exists:
                drafts[change] = draft = stack.enter_context(snapshots.scratch_file())
                _write(draft, change.new, contents[change.new], like=root / change.path)
                if stat.S_ISREG(mode := modes.get(root / change.path, 0)):
                    draft.chmod(stat.S_IMODE(mode))
        for change in sorted(changes, key=lambda change: change.new.exists):
            file = root / change.path
            is_ready = change in drafts or not change.new.exists
            if is_ready and is_untouched(change) and _is_free(file):
                _replace(root, file, drafts.get(change), modes)
            else:
                refused.append(change)
                if stop_at_conflict:
                    break
    return refused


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


def _replace(root: Path, file: Path, draft: Path | None, modes: Mapping[Path, int]) -> None:
    if draft:
        _make_folder(file.parent, modes)
        if file.is_dir() and not file.is_symlink():
            file.rmdir()
        draft.replace(file)
        return
    file.unlink()
    with suppress(OSError):
        while (file := file.parent) != root and not stat.S_ISDIR(modes.get(file, 0)):
            file.rmdir()


def _make_folder(folder: Path, modes: Mapping[Path, int]) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, modes)
        folder.mkdir()
        if stat.S_ISDIR(mode := modes.get(folder, 0)):
            folder.chmod(stat.S_IMODE(mode))
