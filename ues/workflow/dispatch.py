"""Takes one task through one attempt: lease, worktree, executor, checks and integration."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Literal

from ues.errors import UesError
from ues.files import read_text
from ues.settings import Project
from ues.workflow import leases
from ues.workflow.attempt import Attempt, AttemptError, Then
from ues.workflow.bench import Bench
from ues.workflow.context_pack import Packer
from ues.workflow.effort import kind_of
from ues.workflow.integration import arbiter_scope, complete_in_place, integrate
from ues.workflow.item import WorkItem
from ues.workflow.landing import project_to_ourselves
from ues.workflow.merging import merge
from ues.workflow.plan import Task
from ues.workflow.scope import Scope, named_files
from ues.workflow.settings import WorkflowSettings
from ues.workflow.state import Draft, FailureKind, Json
from ues.workflow.supervisor import Supervisor, supervising
from ues.workflow.worktree import Worktree

if TYPE_CHECKING:
    from ues.workflow.crew import Crew

OnProgress = Callable[[str, str], None]
"""Gets a task's id and a line about it."""


@dataclass(frozen=True)
class Dispatched:
    task: str
    status: Literal["completed", "verified", "failed", "retryable", "waiting"]
    """`verified`: it passed in its worktree, and waits to be integrated."""
    reason: str | None = None
    then: Then | None = None
    output: str = ""
    """The executor's last words."""

    def to_json(self) -> Json:
        shown = {"task": self.task, "status": self.status, "reason": self.reason}
        return {"schemaVersion": 1, **shown, "output": self.output}


class Dispatcher:
    """Threads may share one. Get it from `dispatching`."""

    def __init__(
        self,
        item: WorkItem,
        crew: "Crew | None",
        supervisor: Supervisor,
        on_progress: OnProgress | None,
        cancelled: Callable[[], bool] | None,
    ) -> None:
        self.stop = threading.Event()
        self._item = item
        self._crew = crew
        self._supervisor = supervisor
        self._never = list(filter(None, [item.state.header["planSource"]]))
        self._on_progress = on_progress
        self._cancelled = cancelled
        self._plan_hash = item.approved().hash
        self._packer = Packer(item)
        self._idle: SimpleQueue[Worktree] = SimpleQueue()
        self._begun: set[str] = set()

    def run(self, task: Task, companions: Sequence[Task] = (), *, lands: bool = True) -> Dispatched:
        """`companions` may complete meanwhile, and must then still pass with this task."""
        item = self._item
        run_id = leases.start(item, task.id, supervisor=self._supervisor.name)["runId"] or ""
        attempt = Attempt(
            item, task, run_id, self._plan_hash, self._is_stopped, lambda t: self.tell(task.id, t)
        )
        try:
            try:
                with attempt.kept_alive():
                    attempt.require_current()
                    self._attempt(attempt, companions, lands)
            except AttemptError as error:
                return self._ended(attempt, error)
            if task.id not in item.state.unfinished:
                return Dispatched(task.id, "completed")
            self._release(attempt, "it is verified, and waits to be integrated")
            return Dispatched(task.id, "verified")
        except leases.LeaseError:
            return Dispatched(task.id, "retryable", "its lease was taken away", "leave")
        except BaseException as error:
            # If even this fails, as on a full disk, the lease ends with the supervisor.
            with suppress(UesError, OSError):
                self._release(attempt, str(error) or "it was interrupted")
            raise

    def tell(self, task_id: str, text: str) -> None:
        if self._on_progress:
            self._on_progress(task_id, text)

    def _attempt(self, attempt: Attempt, companions: Sequence[Task], lands: bool) -> None:
        task, failure = attempt.task, attempt.record["lastFailure"]
        scope, by_command = Scope.of(task, self._never), kind_of(task) == "deterministic"
        role = "executor"
        if failure and failure["kind"] == "conflict" and self._crew:
            role, by_command = "merge-arbiter", False
            scope = arbiter_scope(self._item.stored.plan.tasks, (), self._never)
        if by_command and not task.files.written:
            complete_in_place(attempt, scope)
            return
        with self.worktree() as worktree:
            bench = Bench(attempt, worktree, self._crew, self._packer, companions)
            draft = self._draft(attempt)
            if not draft["verified"]:
                worktree.open(draft["base"], draft["tree"])
                if not by_command:
                    attempt.keep(draft := bench.edit(draft, scope, role))
                draft = bench.verify(draft, scope, [task], by_command=by_command)
                attempt.tell("verified")
            if lands:
                integrate(bench, draft, self._never)

    def _draft(self, attempt: Attempt) -> Draft:
        """Where the attempt starts: the project, with what earlier attempts left."""
        item, task, saved = self._item, attempt.task, attempt.record["draft"]
        if saved and not item.snapshots.holds(saved["base"], saved["tree"]):
            saved = None
        is_retry = task.id in self._begun
        self._begun.add(task.id)
        # A retry keeps its base, so that an executor gains nothing by writing into the project.
        if saved and (saved["verified"] or is_retry):
            return saved
        with project_to_ourselves(item):
            now = item.snapshots.project.snapshot(named_files(task))
        carried = saved and merge(item.snapshots, saved["base"], now, saved["tree"])
        tree = carried.tree if carried and not carried.conflicts else now
        return Draft(base=now, tree=tree, verified=False, report="")

    def _ended(self, attempt: Attempt, error: AttemptError) -> Dispatched:
        task_id = attempt.task.id
        if error.then != "retry":
            self._release(attempt, error.reason)
            return Dispatched(task_id, "retryable", error.reason, error.then)
        earlier = attempt.record["lastFailure"]
        kind: FailureKind = "conflict" if earlier and earlier["kind"] == "conflict" else "attempt"
        failure = leases.fail(self._item, task_id, attempt.run_id, error.reason, kind)[
            "lastFailure"
        ]
        return Dispatched(task_id, "failed", failure and failure["reason"], "retry")

    def _release(self, attempt: Attempt, reason: str) -> None:
        with self._item.step():
            leases.require_lease(self._item, attempt.task.id, attempt.run_id)
            leases.release(self._item, attempt.task.id, reason)

    def _is_stopped(self) -> bool:
        return self.stop.is_set() or (self._cancelled is not None and self._cancelled())

    @contextmanager
    def worktree(self) -> Iterator[Worktree]:
        """One that is used again needs only the files that differ."""
        try:
            worktree = self._idle.get_nowait()
        except Empty:
            worktree = Worktree(self._item, self._supervisor.folder / os.urandom(3).hex())
        try:
            yield worktree
        finally:
            self._idle.put(worktree)


@contextmanager
def dispatching(
    item: WorkItem,
    crew: "Crew | None",
    *,
    on_progress: OnProgress | None = None,
    cancelled: Callable[[], bool] | None = None,
) -> Iterator[Dispatcher]:
    with supervising(item.snapshots) as supervisor:
        yield Dispatcher(item, crew, supervisor, on_progress, cancelled)


def crew_for(
    project: Project,
    agent: str | None,
    model: str | None = None,
    *,
    timeout_ms: int | None = None,
    stall_ms: int | None = None,
) -> "Crew | None":
    """None if neither the caller nor the settings name an agent."""
    if not (name := agent or project.section("workflow", WorkflowSettings).agent):
        return None
    from ues.workflow.crew import ProfileCrew

    timeout, stall = (ms / 1000 if ms else None for ms in (timeout_ms, stall_ms))
    return ProfileCrew(project, name, model, timeout_seconds=timeout, stall_seconds=stall)


def dispatch_task(
    item: WorkItem,
    task_id: str,
    crew: "Crew | None",
    *,
    lands: bool = True,
    on_progress: OnProgress | None = None,
    cancelled: Callable[[], bool] | None = None,
) -> Dispatched:
    """One attempt in a fresh executor. Calling it again retries, or lands what was verified."""
    task, unfinished = item.task(task_id), set(item.state.unfinished) - {task_id}
    companions = [each for each in item.approved().plan.tasks if each.id in unfinished]
    with dispatching(item, crew, on_progress=on_progress, cancelled=cancelled) as dispatcher:
        result = dispatcher.run(task, companions, lands=lands)
    record = item.state.tasks[task_id]
    if record["status"] == "completed" and record["report"]:
        return replace(result, output=read_text(item.root / record["report"]))
    return replace(result, output=record["draft"]["report"] if record["draft"] else "")
