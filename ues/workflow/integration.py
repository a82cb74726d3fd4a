"""Brings a task's verified draft into the project, and completes the task there."""

from collections.abc import Sequence

from ues.context.sections import Section
from ues.context.trust import Untrusted
from ues.workflow.attempt import Attempt, AttemptError
from ues.workflow.bench import Bench, check, strayed, tracked_strays
from ues.workflow.effort import kind_of
from ues.workflow.gates import complete_at
from ues.workflow.landing import InTheWayError, land, project_to_ourselves
from ues.workflow.merging import Merge, merge
from ues.workflow.plan import Task
from ues.workflow.planning import brief, listed
from ues.workflow.scope import Scope, named_files, yardsticks
from ues.workflow.state import Draft

_FAILURE_CHARS = 4_000
_MARKER = b"\n<<<<<<< project"


def integrate(bench: Bench, draft: Draft, never: Sequence[str]) -> None:
    """The companions that are completed by now are checked again, together with the task."""
    attempt = bench.attempt
    item, task = attempt.item, attempt.task
    for has_been_arbitrated in (False, True):
        with project_to_ourselves(item):
            peers = [each for each in bench.companions if each.id not in item.state.unfinished]
            now = item.snapshots.project.snapshot(named_files(task))
            merged = merge(item.snapshots, draft["base"], now, draft["tree"])
            failure = (
                "" if merged.conflicts else _try_in_project(attempt, draft, now, merged, peers)
            )
            if not (merged.conflicts or failure):
                return
        is_conflict = bool(merged.conflicts or peers or now != draft["base"])
        if has_been_arbitrated or not is_conflict or kind_of(task) == "deterministic":
            break
        if bench.crew is None:
            raise AttemptError("it conflicts with the project, and no agent is named", "leave")
        draft = _arbitrate(bench, draft, now, merged, peers, failure, never)
    if merged.conflicts:
        attempt.keep(None)
        paths = ", ".join(merged.conflicts)
        raise AttemptError(f"{paths} changed in the project meanwhile, so the edits were dropped")
    attempt.keep(Draft(base=now, tree=merged.tree, verified=False, report=draft["report"]))
    raise AttemptError(f"it passed in its worktree, but not in the project: {failure}")


def complete_in_place(attempt: Attempt, scope: Scope) -> None:
    """For a task that only runs commands, and declares nothing that they write."""
    item, task = attempt.item, attempt.task
    with project_to_ourselves(item):
        now = item.snapshots.project.snapshot(named_files(task))
        after, failure = check(attempt, item.snapshots.project, now, [task])
        if strays := tracked_strays(attempt, scope, now, after):
            raise strayed(strays, "It ran in the project: if that was you, run it again.")
        if failure:
            raise AttemptError(failure)
        _complete(attempt, after, None)


def arbiter_scope(tasks: Sequence[Task], conflicted: Sequence[str], never: Sequence[str]) -> Scope:
    """All that the tasks write, except their tests, which judge the result."""
    declared = [path for task in tasks for path in Scope.declared_by(task)]
    judges = [path for task in tasks for path in (*task.files.test, *yardsticks(task))]
    return Scope(declared, [*never, *judges], always=conflicted)


def _try_in_project(
    attempt: Attempt, draft: Draft, now: str, merged: Merge, peers: list[Task]
) -> str:
    item, task = attempt.item, attempt.task
    try:
        with item.step():
            attempt.require_current()
            land(item, task.id, now, merged.tree)
    except InTheWayError as error:
        raise AttemptError(str(error), "leave") from error
    # If the project is not `merged.tree` after all, the checks see a change and run again.
    after, failure = check(attempt, item.snapshots.project, merged.tree, [*peers, task])
    if not failure:
        _complete(attempt, after, draft["report"])
    return failure


def _complete(attempt: Attempt, tree: str, report: str | None) -> None:
    evidence = f"Passed in the project: {'; '.join(attempt.task.checks)}"
    complete_at(attempt.item, attempt.task.id, attempt.run_id, tree, evidence, report)


def _arbitrate(
    bench: Bench,
    draft: Draft,
    now: str,
    merged: Merge,
    peers: list[Task],
    failure: str,
    never: Sequence[str],
) -> Draft:
    attempt, snapshots = bench.attempt, bench.attempt.item.snapshots
    attempt.note("task.conflict", files=list(merged.conflicts), peers=[each.id for each in peers])
    attempt.tell(f"conflict: {', '.join(merged.conflicts) or failure.splitlines()[0]}")
    bench.worktree.open(now, merged.tree)
    bench.worktree.show_conflicts(merged)
    together = [*peers, attempt.task]
    scope = arbiter_scope(together, list(merged.conflicts), never)
    start = Draft(base=now, tree=merged.tree, verified=False, report=draft["report"])
    try:
        edited = bench.edit(start, scope, "merge-arbiter", _conflict_text(merged, peers, failure))
        changed = [c for c in snapshots.changes(now, edited["tree"]) if c.path in merged.conflicts]
        contents = snapshots.read(change.new for change in changed)
        if left := [c.path for c in changed if _MARKER in b"\n" + contents.get(c.new, b"")]:
            raise AttemptError(f"the merge arbiter left conflict markers in {', '.join(left)}")
        edited["report"] = f"{draft['report']}\n\n{edited['report']}".strip()
        return bench.verify(edited, scope, together, by_command=False)
    except AttemptError as error:
        if error.then != "retry":
            attempt.keep(draft)
            raise
        # The arbiter's edits may lie outside the task's files, so the next executor gets none.
        attempt.keep(None if merged.conflicts else start)
        cause = f"a conflict was not resolved: {error.reason}"
        raise AttemptError(f"{cause}\nThe conflict: {failure}" if failure else cause) from error


def _conflict_text(merged: Merge, peers: list[Task], failure: str) -> str:
    parts = [
        "The task above passed on its own. The project has moved on, and the two now conflict.",
        listed("Conflicting files, where the side `project` may be the user's", merged.conflicts),
        *(f"Already in the project:\n{brief(peer)}" for peer in peers),
    ]
    text = Section.state("conflict", "\n\n".join(filter(None, parts))).text
    half = _FAILURE_CHARS // 2
    shown = failure if len(failure) <= _FAILURE_CHARS else f"{failure[:half]}\n…\n{failure[-half:]}"
    return f"{text}\n\n{Untrusted(shown, 'failure')}" if failure else text
