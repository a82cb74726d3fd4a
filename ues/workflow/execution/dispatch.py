"""Takes one task through one attempt: lease, worktree, executor, checks and integration."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from ues.errors import UesError
from ues.files import read_text
from ues.records import Record
from ues.settings import Project
from ues.workflow.execution.attempt import Attempt, AttemptError, NextStep
from ues.workflow.execution.integration import arbiter_scope, complete_in_place, integrate
from ues.workflow.execution.landing import lock_project, rollback_warning
from ues.workflow.execution.worker import Worker
from ues.workflow.items import leases
from ues.workflow.items.context_pack import Packer
from ues.workflow.items.item import WorkItem
from ues.workflow.items.state import Draft, FailureKind
from ues.workflow.plans.effort import kind_of
from ues.workflow.plans.plan import Task
from ues.workflow.settings import WorkflowSettings
from ues.workflow.workspace.merging import merge
from ues.workflow.workspace.supervisor import Supervisor, supervising
from ues.workflow.workspace.worktree import Worktree

if TYPE_CHECKING:
    from ues.workflow.execution.agent_selection import AgentSelector

OnProgress = Callable[[str, str], None]
"""Gets a task's id and a line about it."""


class AttemptResult(Record):
    """How one attempt at a task ended."""

    schema_version: Literal[1] = 1
    task: str
    status: Literal["completed", "verified", "failed", "retryable", "waiting"]
    """`verified`: it passed in its worktree, and waits to be integrated."""
    reason: str | None = None
    output: str = ""
    """The executor's final message."""
    next_step: NextStep | None = Field(default=None, exclude=True)


class Dispatcher:
    """Runs attempts at a work item's tasks. Thread-safe. Get one from `dispatching`."""

    def __init__(
        self,
        item: WorkItem,
        selector: "AgentSelector | None",
        supervisor: Supervisor,
        on_progress: OnProgress | None,
        cancelled: Callable[[], bool] | None,
    ) -> None:
        self.stop = threading.Event()
        self._item = item
        self._selector = selector
        self._supervisor = supervisor
        self._protected = list(filter(None, [item.state.header["planSource"]]))
        self._on_progress = on_progress
        self._cancelled = cancelled
        self._plan_hash = item.approved().hash
        self._packer = Packer(item)
        self._idle: SimpleQueue[Worktree] = SimpleQueue()
        self._begun: set[str] = set()

    def run(
        self, task: Task, siblings: Sequence[Task] = (), *, lands: bool = True
    ) -> AttemptResult:
        """Make one attempt. `siblings` that complete meanwhile must still pass with this task."""
        item = self._item
        run_id = leases.start(item, task.id, supervisor=self._supervisor.name)["runId"] or ""
        attempt = Attempt(
            item,
            task,
            run_id,
            self._plan_hash,
            self._is_stopped,
            lambda t: self.show_progress(task.id, t),
        )
        try:
            try:
                with attempt.heartbeats():
                    attempt.require_current()
                    self._attempt(attempt, siblings, lands)
            except AttemptError as error:
                return self._ended(attempt, error)
            if task.id not in item.state.unfinished:
                return AttemptResult(task=task.id, status="completed")
            self._release(attempt, "it is verified, and waits to be integrated")
            return AttemptResult(task=task.id, status="verified")
        except leases.LeaseError:
            reason = "its lease was revoked"
            return AttemptResult(task=task.id, status="retryable", reason=reason, next_step="leave")
        except BaseException as error:
            # If even this fails, as on a full disk, the lease ends with the supervisor.
            with suppress(UesError, OSError):
                self._release(attempt, str(error) or "it was interrupted")
            raise

    def show_progress(self, task_id: str, text: str) -> None:
        if self._on_progress:
            self._on_progress(task_id, text)

    def _attempt(self, attempt: Attempt, siblings: Sequence[Task], lands: bool) -> None:
        task, failure = attempt.task, attempt.record["lastFailure"]
        scope, by_command = task.scope(self._protected), kind_of(task) == "deterministic"
        role = "executor"
        if failure and failure["kind"] == "conflict" and self._selector:
            role, by_command = "merge-arbiter", False
            scope = arbiter_scope(self._item.stored.plan.tasks, (), self._protected)
        if by_command and not task.files.written:
            complete_in_place(attempt, scope)
            return
        with self.worktree() as worktree:
            worker = Worker(attempt, worktree, self._selector, self._packer, siblings)
            draft = self._draft(attempt)
            if not draft["verified"]:
                worktree.open(draft["base"], draft["tree"])
                if not by_command:
                    attempt.save_draft(draft := worker.edit(draft, scope, role))
                draft = worker.verify(draft, scope, [task], by_command=by_command)
                attempt.show_progress("verified")
            if lands:
                integrate(worker, draft, self._protected)

    def _draft(self, attempt: Attempt) -> Draft:
        """Where the attempt starts: the project, with what earlier attempts left."""
        item, task, saved = self._item, attempt.task, attempt.record["draft"]
        if saved and not item.snapshots.has_objects(saved["base"], saved["tree"]):
            saved = None
        is_retry = task.id in self._begun
        self._begun.add(task.id)
        # A retry keeps its base, so that an executor gains nothing by writing into the project.
        if saved and (saved["verified"] or is_retry):
            return saved
        with lock_project(item):
            now = item.snapshots.project.snapshot(task.named_files)
        carried = saved and merge(item.snapshots, saved["base"], now, saved["tree"])
        tree = carried.tree if carried and not carried.conflicts else now
        return Draft(base=now, tree=tree, verified=False, report="")

    def _ended(self, attempt: Attempt, error: AttemptError) -> AttemptResult:
        task_id = attempt.task.id
        if warning := rollback_warning(attempt.record):
            error = AttemptError(f"{error.reason}\n{warning}", error.next_step)
        if error.next_step != "retry":
            self._release(attempt, error.reason)
            return AttemptResult(
                task=task_id, status="retryable", reason=error.reason, next_step=error.next_step
            )
        earlier = attempt.record["lastFailure"]
        kind: FailureKind = "conflict" if earlier and earlier["kind"] == "conflict" else "attempt"
        record = leases.fail(self._item, task_id, attempt.run_id, error.reason, kind)
        reason = record["lastFailure"]["reason"] if record["lastFailure"] else None
        return AttemptResult(task=task_id, status="failed", reason=reason, next_step="retry")

    def _release(self, attempt: Attempt, reason: str) -> None:
        with self._item.step():
            leases.require_lease(self._item, attempt.task.id, attempt.run_id)
            leases.release(self._item, attempt.task.id, reason)

    def _is_stopped(self) -> bool:
        return self.stop.is_set() or (self._cancelled is not None and self._cancelled())

    @contextmanager
    def worktree(self) -> Iterator[Worktree]:
        """Borrow a worktree. A reused one needs only the files that differ checked out."""
        try:
            worktree = self._idle.get_nowait()
        except Empty:
            item = self._item
            home = self._supervisor.folder / os.urandom(3).hex()
            worktree = Worktree(item.snapshots, home, item.settings.linked, item.store.folder)
        try:
            yield worktree
        finally:
            self._idle.put(worktree)


@contextmanager
def dispatching(
    item: WorkItem,
    selector: "AgentSelector | None",
    *,
    on_progress: OnProgress | None = None,
    cancelled: Callable[[], bool] | None = None,
) -> Iterator[Dispatcher]:
    with supervising(item.snapshots) as supervisor:
        yield Dispatcher(item, selector, supervisor, on_progress, cancelled)


def agent_selector(
    project: Project,
    agent: str | None,
    model: str | None = None,
    *,
    timeout_ms: int | None = None,
    stall_ms: int | None = None,
) -> "AgentSelector | None":
    """The selector for the agent that the caller or the settings name; None if there is none."""
    if not (name := agent or project.section("workflow", WorkflowSettings).agent):
        return None
    from ues.workflow.execution.agent_selection import ProfileSelector

    timeout, stall = (ms / 1000 if ms else None for ms in (timeout_ms, stall_ms))
    return ProfileSelector(project, name, model, timeout_seconds=timeout, stall_seconds=stall)


def dispatch_task(
    item: WorkItem,
    task_id: str,
    selector: "AgentSelector | None",
    *,
    lands: bool = True,
    on_progress: OnProgress | None = None,
    cancelled: Callable[[], bool] | None = None,
) -> AttemptResult:
    """Make one attempt at a task. Calling it again retries, or applies what was verified."""
    task, unfinished = item.task(task_id), set(item.state.unfinished) - {task_id}
    siblings = [each for each in item.approved().plan.tasks if each.id in unfinished]
    with dispatching(item, selector, on_progress=on_progress, cancelled=cancelled) as dispatcher:
        result = dispatcher.run(task, siblings, lands=lands)
    record = item.state.tasks[task_id]
    if record["status"] == "completed" and record["report"]:
        output = read_text(item.root / record["report"])
    else:
        output = record["draft"]["report"] if record["draft"] else ""
    return result.model_copy(update={"output": output})
