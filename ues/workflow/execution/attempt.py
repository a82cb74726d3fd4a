"""One attempt at a task, for as long as it holds the lease."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from ues.errors import UesError
from ues.redaction import redact
from ues.workflow.items import leases
from ues.workflow.items.item import WorkItem
from ues.workflow.items.state import Draft, TaskRecord
from ues.workflow.locks import RefusedError
from ues.workflow.plans.plan import Task

HEARTBEAT_SECONDS = 30

NextStep = Literal["retry", "leave", "stop"]
"""After an attempt that did not complete: try again, leave the task for later, or stop all work."""


class AttemptError(Exception):
    """The attempt is over. Only one that may be retried counts against the task."""

    def __init__(self, reason: str, next_step: NextStep = "retry") -> None:
        self.reason = redact(reason)
        super().__init__(self.reason)
        self.next_step: NextStep = next_step


@dataclass(frozen=True)
class Attempt:
    item: WorkItem
    task: Task
    run_id: str
    plan_hash: str
    stopped: Callable[[], bool]
    show_progress: Callable[[str], None]
    """Shows a line of progress."""

    @property
    def record(self) -> TaskRecord:
        return self.item.state.tasks[self.task.id]

    def is_over(self) -> bool:
        """Whether the attempt must stop. Polled often while an agent or a check runs."""
        try:
            self.require_current()
        except (AttemptError, UesError):
            return True
        return False

    def require_current(self) -> None:
        if self.stopped():
            raise AttemptError("the run was stopped", "leave")
        leases.require_lease(self.item, self.task.id, self.run_id)
        if self.item.approved().hash != self.plan_hash:
            raise RefusedError("the plan was replaced while it ran")

    def save_draft(self, draft: Draft | None) -> None:
        fields = TaskRecord(draft=draft)
        leases.write_as_owner(self.item, "task.draft-saved", self.task.id, self.run_id, fields)

    def record_event(self, kind: str, **details: object) -> None:
        leases.write_as_owner(self.item, kind, self.task.id, self.run_id, {}, **details)

    @contextmanager
    def heartbeats(self) -> Iterator[None]:
        done = threading.Event()

        def beat() -> None:
            while not done.wait(HEARTBEAT_SECONDS):
                with suppress(UesError):
                    leases.heartbeat(self.item, self.task.id, self.run_id)

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()
