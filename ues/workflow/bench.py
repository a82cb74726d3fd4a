"""Work on a task in its worktree: an agent's edits, the limits on them, and the plan's checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ues.errors import UesError
from ues.workflow import foreign_edits
from ues.workflow.attempt import Attempt, AttemptError
from ues.workflow.checks import Checker, first_failure
from ues.workflow.context_pack import REPORT_CHARS, Bounded, Packer
from ues.workflow.plan import Task
from ues.workflow.scope import Scope, named_files
from ues.workflow.snapshots import Folder
from ues.workflow.state import Draft
from ues.workflow.worktree import Worktree

if TYPE_CHECKING:
    from ues.workflow.crew import Crew

_PATHS_SHOWN = 10


def strayed(paths: Sequence[str], fate: str) -> AttemptError:
    more = f" and {len(paths) - _PATHS_SHOWN} more" if len(paths) > _PATHS_SHOWN else ""
    shown = ", ".join(paths[:_PATHS_SHOWN]) + more
    return AttemptError(f"it wrote outside its declared files: {shown}. {fate}")


def check(attempt: Attempt, folder: Folder, tree: str, tasks: Sequence[Task]) -> tuple[str, str]:
    """The folder's tree after the checks, and the first failure or else nothing."""
    checker = Checker(
        attempt.item, folder, attempt.task.id, attempt.run_id, tree=tree, cancelled=attempt.is_over
    )
    failure = first_failure(checker.run_all(tasks))
    attempt.require_current()
    return checker.tree or tree, failure or ""


def tracked_strays(attempt: Attempt, scope: Scope, before: str, after: str) -> list[str]:
    """For a task that a command does. Its other files are taken for by-products."""
    snapshots = attempt.item.snapshots
    outside = {each.path for each in snapshots.changes(before, after) if each.path not in scope}
    return sorted(outside.intersection(snapshots.tracked())) if outside else []


@dataclass(frozen=True)
class Bench:
    attempt: Attempt
    worktree: Worktree
    crew: "Crew | None"
    packer: Packer
    companions: Sequence[Task]
    """Those that may complete meanwhile."""

    def edit(self, draft: Draft, scope: Scope, role: str, addendum: str = "") -> Draft:
        """Let an agent work on the draft, which the worktree holds. Its edits outlive a failure."""
        from ues.workflow.sessions import Sessions

        if self.crew is None:
            raise UesError(f"task {self.attempt.task.id!r} needs an agent: name one with --agent")
        sessions = Sessions(
            self.attempt, self.crew, self.packer, self.worktree.path, role, addendum
        )
        report, failure = "", None
        try:
            report = Bounded.of(
                self.attempt.item.store, sessions.run(), REPORT_CHARS, "report"
            ).text
        except AttemptError as error:
            failure = error
        finally:
            foreign_edits.note(self.attempt.item, draft["base"], scope, self.companions)
        left = self.worktree.snapshot(named_files(self.attempt.task))
        tree, strays = self._within(scope, draft["tree"], left)
        draft = Draft(base=draft["base"], tree=tree, verified=False, report=report)
        if failure or strays:
            self.attempt.keep(draft)
            raise failure or strayed(strays, "Those writes were dropped.")
        self.worktree.clear_ignored()
        return draft

    def verify(
        self, draft: Draft, scope: Scope, tasks: Sequence[Task], *, by_command: bool
    ) -> Draft:
        """Check the draft, which the worktree holds, and keep it whatever the outcome."""
        after, failure = check(self.attempt, self.worktree.folder, draft["tree"], tasks)
        if by_command:
            after = self.worktree.snapshot(named_files(self.attempt.task))
            if strays := tracked_strays(self.attempt, scope, draft["tree"], after):
                raise strayed(strays, "Nothing of it was kept.")
        tree, _ = self._within(scope, draft["tree"], after)
        draft = Draft(base=draft["base"], tree=tree, verified=not failure, report=draft["report"])
        self.attempt.keep(draft)
        if failure:
            raise AttemptError(failure)
        return draft

    def _within(self, scope: Scope, before: str, after: str) -> tuple[str, list[str]]:
        """`after` without the changes that lie outside the scope, and their paths."""
        snapshots = self.attempt.item.snapshots
        strays = {c.path: c.old for c in snapshots.changes(before, after) if c.path not in scope}
        return snapshots.with_entries(after, strays), list(strays)
