"""Files that changed in the project while an agent worked, though no task at work declares them.

Without a sandbox, an executor that writes by absolute path looks just like the user. So such edits
stay, and the plan must pass without them too, until the user accepts them.
"""

import uuid
from collections.abc import Sequence

from ues.errors import first_few
from ues.workflow.items.checks import Checker, first_failure
from ues.workflow.items.gates import INTEGRATION
from ues.workflow.items.item import WorkItem
from ues.workflow.items.state import ForeignEdit, Header
from ues.workflow.plans.paths import Scope
from ues.workflow.plans.plan import Task
from ues.workflow.workspace.snapshots import Change, Entry
from ues.workflow.workspace.worktree import Worktree


def note(item: WorkItem, base: str, scope: Scope, siblings: Sequence[Task]) -> None:
    """Record the project's changes since `base` that no running task declares."""
    landing = Scope(path for task in siblings for path in task.files.written)
    # An ignored file enters the snapshots once a task names it, and then only looks new.
    named = {path for task in siblings for path in task.named_files}
    changes = [
        each
        for each in item.snapshots.changes(base, item.snapshots.project.snapshot())
        if each.path not in scope and each.path not in landing
        if each.old.exists or each.path not in named
    ]
    if not changes:
        return
    with item.step() as state:
        edits = dict(state.header["foreignEdits"])
        for change in changes:
            old, earlier = _text(change.old), edits.get(change.path)
            if earlier and earlier["new"] == old:
                old = earlier["old"]
            edits[change.path] = ForeignEdit(old=old, new=_text(change.new))
        if edits != state.header["foreignEdits"]:
            item.record("work.foreign-edits", {"header": Header(foreignEdits=edits)})


def accept(item: WorkItem) -> None:
    with item.step() as state:
        if edits := state.header["foreignEdits"]:
            item.record("work.edits-accepted", {"header": Header(foreignEdits={})}, files=[*edits])


def outstanding(item: WorkItem) -> list[Change]:
    """The recorded edits that are still in place. A file that changed again is the user's."""
    noted = [
        Change(path, Entry(*edit["old"].split()), Entry(*edit["new"].split()))
        for path, edit in item.state.header["foreignEdits"].items()
    ]
    if not noted:
        return []
    present = item.snapshots.entries(item.snapshots.project.snapshot())
    return [
        each
        for each in noted
        if present.get(each.path) == (each.new if each.new.exists else None)
        and each.old != each.new
    ]


def failure_without(item: WorkItem, worktree: Worktree, edits: Sequence[Change]) -> str | None:
    """Run the plan's checks with the edits undone, and return the failure, if any."""
    snapshots = item.snapshots
    failure: str | None = "the earlier versions were deleted with .ues-cache"
    if snapshots.has_objects(*(each.old.blob for each in edits if each.old.exists)):
        originals = {each.path: each.old for each in edits}
        tree = snapshots.with_entries(snapshots.project.snapshot(), originals)
        worktree.open(tree, tree)
        worktree.add_local_settings()
        checker = Checker(item, worktree.folder, INTEGRATION, str(uuid.uuid4()), tree=tree)
        failure = first_failure(checker.run_all(item.approved().plan.tasks))
    paths = first_few([each.path for each in edits])
    return failure and (
        f"{paths} changed in the project while an agent worked, and the plan does not pass "
        f"without that. Undo it or, if it was you, add --accept-edits to `ues run`.\n{failure}"
    )


def _text(entry: Entry) -> str:
    return f"{entry.mode} {entry.blob}"
