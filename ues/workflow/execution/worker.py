"""Work on a task in its worktree: an agent's edits, the limits on them, and the plan's checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ues.errors import UesError, first_few
from ues.workflow.execution import foreign_edits
from ues.workflow.execution.attempt import Attempt, AttemptError
from ues.workflow.items.checks import Checker, command_environment, first_failure
from ues.workflow.items.context_pack import REPORT_CHARS, Packer, excerpt
from ues.workflow.items.state import Draft
from ues.workflow.plans.declared_files import unmet_declarations
from ues.workflow.plans.paths import Scope
from ues.workflow.plans.plan import Task
from ues.workflow.workspace.snapshots import Folder
from ues.workflow.workspace.worktree import Worktree

if TYPE_CHECKING:
    from ues.workflow.execution.agent_selection import AgentSelector


def out_of_scope_error(paths: Sequence[str], consequence: str) -> AttemptError:
    return AttemptError(f"it wrote outside its declared files: {first_few(paths)}. {consequence}")


def check(attempt: Attempt, folder: Folder, tree: str, tasks: Sequence[Task]) -> tuple[str, str]:
    """Run the tasks' checks. Returns the tree afterwards, and the first failure, if any."""
    checker = Checker(
        attempt.item, folder, attempt.task.id, attempt.run_id, tree=tree, cancelled=attempt.is_over
    )
    failure = first_failure(checker.run_all(tasks))
    attempt.require_current()
    return checker.tree or tree, failure or ""


def tracked_out_of_scope(attempt: Attempt, scope: Scope, before: str, after: str) -> list[str]:
    """The tracked files that a command changed outside `scope`. Untracked ones are by-products."""
    snapshots = attempt.item.snapshots
    outside = {each.path for each in snapshots.changes(before, after) if each.path not in scope}
    return sorted(outside.intersection(snapshots.tracked())) if outside else []


@dataclass(frozen=True)
class Worker:
    """Edits and checks one attempt's draft in a worktree."""

    attempt: Attempt
    worktree: Worktree
    selector: "AgentSelector | None"
    packer: Packer
    siblings: Sequence[Task]
    """The tasks that may complete while this one runs."""

    def edit(self, draft: Draft, scope: Scope, role: str, addendum: str = "") -> Draft:
        """Let an agent edit the checked-out draft. Its edits are saved even if it fails."""
        from ues.agents.agent import Access
        from ues.workflow.execution.sessions import Sessions

        if self.selector is None:
            raise UesError(f"task {self.attempt.task.id!r} needs an agent: name one with --agent")
        path = self.worktree.path
        env = command_environment(self.attempt.item.root, path)
        access = Access(read=self.worktree.outside_folders, env=env)
        sessions = Sessions(self.attempt, self.selector, self.packer, path, role, addendum, access)
        report, failure = "", None
        try:
            report = excerpt(self.attempt.item.store, sessions.run(), REPORT_CHARS, "report").text
        except AttemptError as error:
            failure = error
        finally:
            if not sessions.was_confined:
                foreign_edits.note(self.attempt.item, draft["base"], scope, self.siblings)
        left = self.worktree.snapshot(self.attempt.task.named_files)
        tree, out_of_scope = self._within(scope, draft["tree"], left)
        draft = Draft(base=draft["base"], tree=tree, verified=False, report=report)
        if failure or out_of_scope:
            self.attempt.save_draft(draft)
            raise failure or out_of_scope_error(out_of_scope, "Those writes were dropped.")
        self.worktree.clear_ignored()
        return draft

    def verify(
        self, draft: Draft, scope: Scope, tasks: Sequence[Task], *, by_command: bool
    ) -> Draft:
        """Run the checks on the checked-out draft, and save it whatever the outcome."""
        after, failure = check(self.attempt, self.worktree.folder, draft["tree"], tasks)
        if failure and self.worktree.add_local_settings():
            after, failure = check(self.attempt, self.worktree.folder, after, tasks)
        if by_command:
            after = self.worktree.snapshot(self.attempt.task.named_files)
            if out_of_scope := tracked_out_of_scope(self.attempt, scope, draft["tree"], after):
                raise out_of_scope_error(out_of_scope, "Nothing of it was kept.")
        failure = failure or self._damage(scope, draft["tree"], after)
        tree, _ = self._within(scope, draft["tree"], after)
        failure = failure or self._unmet(draft["base"], tree, by_command=by_command) or ""
        draft = Draft(base=draft["base"], tree=tree, verified=not failure, report=draft["report"])
        self.attempt.save_draft(draft)
        if failure:
            raise AttemptError(failure)
        return draft

    def _damage(self, scope: Scope, before: str, after: str) -> str:
        """What the checks did to the worktree that they must not go on to do to the project."""
        changes = self.attempt.item.snapshots.changes(before, after)
        deleted = [each.path for each in changes if not each.new.exists and each.path not in scope]
        if paths := sorted({*deleted, *tracked_out_of_scope(self.attempt, scope, before, after)}):
            return (
                f"its checks changed or deleted files that it does not declare: {first_few(paths)}"
                ". They were not run in the project."
            )
        return ""

    def _unmet(self, base: str, tree: str, *, by_command: bool) -> str | None:
        """A formatter may find nothing to change, and a reopened task has made its changes."""
        task, changed = self.attempt.task, None
        if not by_command and self.attempt.record.get("completedWork") != task.work_digest:
            changed = [each.path for each in self.attempt.item.snapshots.changes(base, tree)]
        return unmet_declarations(task, self.worktree.path, changed)

    def _within(self, scope: Scope, before: str, after: str) -> tuple[str, list[str]]:
        """`after` without the changes that lie outside the scope, and their paths."""
        snapshots = self.attempt.item.snapshots
        out_of_scope = {
            c.path: c.old for c in snapshots.changes(before, after) if c.path not in scope
        }
        return snapshots.with_entries(after, out_of_scope), list(out_of_scope)
