"""Three-way merges of trees."""

from contextlib import ExitStack
from dataclasses import dataclass

from ues.git import git
from ues.workflow.workspace.snapshots import ANY_EXIT, Entry, Snapshots

_TEXT_MODES = ("100644", "100755")
_MOST_CONFLICTS = 127
"""`git merge-file` exits with the number of conflicts, and above this for an error."""


@dataclass(frozen=True)
class Merge:
    tree: str
    """With markers where text conflicts, and else with the project's side of a conflict."""
    conflicts: dict[str, tuple[Entry, Entry, Entry]]
    """The base, the project's side and the task's side."""


def merge(snapshots: Snapshots, base: str, project: str, task: str) -> Merge:
    """Merge the changes from `base` to `task` into the tree `project`."""
    if project in (base, task):
        return Merge(task, {})
    moved = {change.path: change.new for change in snapshots.changes(base, project)}
    entries, conflicts = {}, {}
    for change in snapshots.changes(base, task):
        path, ours = change.path, moved.get(change.path, change.old)
        if ours in (change.old, change.new):
            entries[path] = change.new
            continue
        entries[path], is_clean = merge_file(snapshots, change.old, ours, change.new)
        if not is_clean:
            conflicts[path] = (change.old, ours, change.new)
    tree = snapshots.with_entries(project, entries)
    # A file on one side may have pushed out a folder of the same name on the other.
    for lost in snapshots.changes(project, tree):
        if lost.path not in entries:
            conflicts[lost.path] = (lost.new, lost.old, lost.new)
    return Merge(tree, conflicts)


def merge_file(snapshots: Snapshots, base: Entry, ours: Entry, theirs: Entry) -> tuple[Entry, bool]:
    """Merge one file. Returns the result, and whether it is free of conflicts."""
    if ours.mode not in _TEXT_MODES or theirs.mode not in _TEXT_MODES:
        return ours, False
    contents = snapshots.read((base, ours, theirs))
    with ExitStack() as stack:
        files = [stack.enter_context(snapshots.scratch_file()) for _ in range(3)]
        for file, entry in zip(files, (ours, base, theirs), strict=True):
            file.write_bytes(contents.get(entry, b""))
        labels = ("-L", "project", "-L", "base", "-L", "task")
        done = git("merge-file", "-p", *labels, *files, cwd=snapshots.scratch, accept=ANY_EXIT)
    if done.returncode > _MOST_CONFLICTS:
        return ours, False
    mode = theirs.mode if ours.mode == base.mode else ours.mode
    return Entry(mode, snapshots.write(done.stdout)), done.returncode == 0
