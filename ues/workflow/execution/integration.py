"""Brings a task's verified draft into the project, and completes the task there."""

from collections.abc import Sequence

from ues.context.sections import Section
from ues.context.trust import Untrusted
from ues.text import cut_middle
from ues.workflow.execution.attempt import Attempt, AttemptError
from ues.workflow.execution.landing import FileConflictError, land, lock_project
from ues.workflow.execution.worker import Worker, check, out_of_scope_error, tracked_out_of_scope
from ues.workflow.items.gates import complete_at
from ues.workflow.items.planning import brief, listed
from ues.workflow.items.state import Draft
from ues.workflow.plans.declared_files import unmet_declarations
from ues.workflow.plans.effort import kind_of
from ues.workflow.plans.paths import Scope
from ues.workflow.plans.plan import Task
from ues.workflow.workspace.merging import Merge, merge

_FAILURE_CHARS = 4_000
_MARKER = b"\n<<<<<<< project"


def integrate(worker: Worker, draft: Draft, protected: Sequence[str]) -> None:
    """Merge the draft into the project, and check it there with the siblings completed so far."""
    attempt = worker.attempt
    item, task = attempt.item, attempt.task
    for has_been_arbitrated in (False, True):
        with lock_project(item):
            peers = [each for each in worker.siblings if each.id not in item.state.unfinished]
            now = item.snapshots.project.snapshot(task.named_files)
            merged = merge(item.snapshots, draft["base"], now, draft["tree"])
            failure = (
                "" if merged.conflicts else _try_in_project(attempt, draft, now, merged, peers)
            )
            if not (merged.conflicts or failure):
                return
        is_conflict = bool(merged.conflicts or peers or now != draft["base"])
        if has_been_arbitrated or not is_conflict or kind_of(task) == "deterministic":
            break
        if worker.selector is None:
            raise AttemptError("it conflicts with the project, and no agent is named", "leave")
        draft = _arbitrate(worker, draft, now, merged, peers, failure, protected)
    if merged.conflicts:
        attempt.save_draft(None)
        paths = ", ".join(merged.conflicts)
        raise AttemptError(f"{paths} changed in the project meanwhile, so the edits were dropped")
    attempt.save_draft(Draft(base=now, tree=merged.tree, verified=False, report=draft["report"]))
    raise AttemptError(f"it passed in its worktree, but not in the project: {failure}")


def complete_in_place(attempt: Attempt, scope: Scope) -> None:
    """Complete a task that only runs commands and declares no writes, in the project itself."""
    item, task = attempt.item, attempt.task
    with lock_project(item):
        now = item.snapshots.project.snapshot(task.named_files)
        after, failure = check(attempt, item.snapshots.project, now, [task])
        if out_of_scope := tracked_out_of_scope(attempt, scope, now, after):
            raise out_of_scope_error(
                out_of_scope, "It ran in the project: if that was you, run it again."
            )
        if failure:
            raise AttemptError(failure)
        _complete(attempt, after, None)


def arbiter_scope(
    tasks: Sequence[Task], conflicted: Sequence[str], protected: Sequence[str]
) -> Scope:
    """The files that the merge arbiter may write: those of the tasks, except their tests."""
    declared = [path for task in tasks for path in task.writable]
    tests = [path for task in tasks for path in (*task.files.test, *task.visual_references)]
    return Scope(declared, [*protected, *tests], always=conflicted)


def _try_in_project(
    attempt: Attempt, draft: Draft, now: str, merged: Merge, peers: list[Task]
) -> str:
    item, task = attempt.item, attempt.task
    try:
        with item.step():
            attempt.require_current()
            land(item, task.id, now, merged.tree)
    except FileConflictError as error:
        raise AttemptError(str(error), "leave") from error
    # If the project is not `merged.tree` after all, the checks see a change and run again.
    after, failure = check(attempt, item.snapshots.project, merged.tree, [*peers, task])
    failure = failure or unmet_declarations(task, item.root) or ""
    if not failure:
        _complete(attempt, after, draft["report"])
    return failure


def _complete(attempt: Attempt, tree: str, report: str | None) -> None:
    evidence = f"Passed in the project: {'; '.join(attempt.task.checks)}"
    complete_at(attempt.item, attempt.task.id, attempt.run_id, tree, evidence, report)


def _arbitrate(
    worker: Worker,
    draft: Draft,
    now: str,
    merged: Merge,
    peers: list[Task],
    failure: str,
    protected: Sequence[str],
) -> Draft:
    attempt, snapshots = worker.attempt, worker.attempt.item.snapshots
    attempt.record_event(
        "task.conflict", files=list(merged.conflicts), peers=[each.id for each in peers]
    )
    attempt.show_progress(f"conflict: {', '.join(merged.conflicts) or failure.splitlines()[0]}")
    worker.worktree.open(now, merged.tree)
    worker.worktree.show_conflicts(merged)
    together = [*peers, attempt.task]
    scope = arbiter_scope(together, list(merged.conflicts), protected)
    start = Draft(base=now, tree=merged.tree, verified=False, report=draft["report"])
    try:
        edited = worker.edit(start, scope, "merge-arbiter", _conflict_text(merged, peers, failure))
        changed = [c for c in snapshots.changes(now, edited["tree"]) if c.path in merged.conflicts]
        contents = snapshots.read(change.new for change in changed)
        if left := [c.path for c in changed if _MARKER in b"\n" + contents.get(c.new, b"")]:
            raise AttemptError(f"the merge arbiter left conflict markers in {', '.join(left)}")
        edited["report"] = f"{draft['report']}\n\n{edited['report']}".strip()
        return worker.verify(edited, scope, together, by_command=False)
    except AttemptError as error:
        if error.next_step != "retry":
            attempt.save_draft(draft)
            raise
        # The arbiter's edits may lie outside the task's files, so the next executor gets none.
        attempt.save_draft(None if merged.conflicts else start)
        cause = f"a conflict was not resolved: {error.reason}"
        raise AttemptError(f"{cause}\nThe conflict: {failure}" if failure else cause) from error


def _conflict_text(merged: Merge, peers: list[Task], failure: str) -> str:
    parts = [
        "The task above passed on its own. The project has moved on, and the two now conflict.",
        listed("Conflicting files, where the side `project` may be the user's", merged.conflicts),
        *(f"Already in the project:\n{brief(peer)}" for peer in peers),
    ]
    text = Section.state("conflict", "\n\n".join(filter(None, parts))).text
    shown = cut_middle(failure, _FAILURE_CHARS)
    return f"{text}\n\n{Untrusted(shown, 'failure')}" if failure else text
