"""One attempt at a task, for as long as it holds the lease."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from ues.errors import UesError
from ues.workflow import leases
from ues.workflow.item import WorkItem
from ues.workflow.plan import Task
from ues.workflow.state import Draft, RefusedError, TaskRecord

HEARTBEAT_SECONDS = 30

Then = Literal["retry", "leave", "stop"]
"""After an attempt that did not complete: try again, leave the task for later, or stop all work."""


class AttemptError(Exception):
    """The attempt is over. Only one that may be retried counts against the task."""

    def __init__(self, reason: str, then: Then = "retry") -> None:
        super().__init__(reason)
        self.reason = reason
        self.then: Then = then


@dataclass(frozen=True)
class Attempt:
    item: WorkItem
    task: Task
    run_id: str
    plan_hash: str
    stopped: Callable[[], bool]
    tell: Callable[[str], None]
    """Shows a line of progress."""

    @property
    def record(self) -> TaskRecord:
        return self.item.state.tasks[self.task.id]

    def is_over(self) -> bool:
        """Asked many times a second while an agent or a check runs."""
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

    def keep(self, draft: Draft | None) -> None:
        fields = TaskRecord(draft=draft)
        leases.write_as_owner(self.item, "task.draft-saved", self.task.id, self.run_id, fields)

    def note(self, kind: str, **details: object) -> None:
        leases.write_as_owner(self.item, kind, self.task.id, self.run_id, {}, **details)

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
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
