"""Task leases. Every write by an attempt carries its run id, and is refused if that is stale."""

import os
import uuid

from ues.errors import UesError
from ues.redaction import redact
from ues.text import cut_middle
from ues.workflow.items.item import WorkItem
from ues.workflow.items.state import Failure, FailureKind, Header, Owner, TaskRecord, timestamp
from ues.workflow.locks import RefusedError
from ues.workflow.plans.conflicts import Conflicts
from ues.workflow.workspace.supervisor import is_alive

LEASE_MS = 600_000
MIN_LEASE_MS = 30_000
MAX_LEASE_MS = 7 * 86_400_000
_REASON_CHARS = 4_000

RELEASED = TaskRecord(runId=None, owner=None, leaseExpiresAt=None)
UNVERIFIED = Header(integrationVerification=None, finalizedAt=None)


class LeaseError(RefusedError):
    """The caller does not own the task."""


class NotReadyError(RefusedError):
    """The task cannot be started now."""


def start(
    item: WorkItem, task_id: str, *, lease_ms: int = LEASE_MS, supervisor: str | None = None
) -> TaskRecord:
    """Take the task. With `supervisor`, the lease also ends as soon as that process does."""
    with item.step() as state:
        item.approved()
        task = item.task(task_id)
        recover(item)
        record = state.tasks[task_id]
        if record["status"] in ("running", "completed"):
            raise NotReadyError(f"task {task_id!r} is already {record['status']}")
        if blockers := state.header["blockers"]:
            raise NotReadyError(f"the work is blocked: {blockers[0]['text']}")
        if waiting := state.unfinished.intersection(task.depends_on):
            raise NotReadyError(f"task {task_id!r} waits for {', '.join(sorted(waiting))}")
        for other in sorted(state.running):
            if Conflicts([task, item.task(other)]).of(0):
                raise NotReadyError(f"task {task_id!r} shares files with the running {other!r}")
        owner, run_id = Owner(pid=os.getpid(), sessionID=None), str(uuid.uuid4())
        if supervisor:
            owner["supervisor"] = supervisor
        taken = _renewed(lease_ms) | TaskRecord(
            status="running",
            attempts=record["attempts"] + 1,
            startedAt=timestamp(),
            runId=run_id,
            owner=owner,
        )
        item.record("task.started", {"tasks": {task_id: taken}}, task=task_id, runId=run_id)
        return state.tasks[task_id]


def require_lease(item: WorkItem, task_id: str, run_id: str) -> TaskRecord:
    """Raise `LeaseError` unless the run `run_id` owns the task."""
    record = _record(item, task_id)
    if record["status"] != "running":
        raise LeaseError(f"task {task_id!r} is {record['status']}, so no one holds its lease")
    if record["runId"] != run_id:
        raise LeaseError(f"the lease of task {task_id!r} is held by another run than {run_id!r}")
    return record


def write_as_owner(
    item: WorkItem, kind: str, task_id: str, run_id: str, fields: TaskRecord, **details: object
) -> TaskRecord:
    with item.step() as state:
        require_lease(item, task_id, run_id)
        item.record(kind, {"tasks": {task_id: fields}}, task=task_id, runId=run_id, **details)
        return state.tasks[task_id]


def heartbeat(item: WorkItem, task_id: str, run_id: str, lease_ms: int = LEASE_MS) -> TaskRecord:
    return write_as_owner(item, "task.heartbeat", task_id, run_id, _renewed(lease_ms))


def attach_session(
    item: WorkItem,
    task_id: str,
    run_id: str,
    session_id: str,
    *,
    execution_dir: str | None = None,
    sandbox_dir: str | None = None,
) -> TaskRecord:
    with item.step():
        held = require_lease(item, task_id, run_id)["owner"] or Owner(pid=0, sessionID=None)
        owner: Owner = {
            **held,
            "sessionID": session_id,
            "executionDir": execution_dir,
            "sandboxDir": sandbox_dir,
        }
        fields = TaskRecord(owner=owner)
        return write_as_owner(
            item, "task.session-attached", task_id, run_id, fields, sessionID=session_id
        )


def fail(
    item: WorkItem, task_id: str, run_id: str, reason: str, kind: FailureKind = "attempt"
) -> TaskRecord:
    if not reason.strip():
        raise UesError("a failure needs its reason, since the next attempt starts from it")
    with item.step():
        record = require_lease(item, task_id, run_id)
        failure = _failure(item, kind, reason)
        fields = RELEASED | TaskRecord(
            status="failed", lastFailure=failure, failures=record["failures"] + 1
        )
        return write_as_owner(
            item, "task.failed", task_id, run_id, fields, reason=failure["reason"]
        )


def reopen(item: WorkItem, task_id: str, reason: str, kind: FailureKind) -> None:
    """Reopen a completed task whose checks or declarations no longer hold."""
    failure = _failure(item, kind, reason)
    with item.step() as state:
        fields = TaskRecord(
            status="retryable",
            completedAt=None,
            evidenceStrength=None,
            completedWork=item.task(task_id).work_digest,
            lastFailure=failure,
            failures=state.tasks[task_id]["failures"] + 1,
        )
        item.record(
            "task.reopened", {"header": UNVERIFIED, "tasks": {task_id: fields}}, task=task_id
        )


def recover(item: WorkItem, *, force: bool = False) -> list[str]:
    """Free the tasks whose owners are gone; with `force`, all that are running."""
    with item.step() as state:
        reasons = {task_id: _expiry_reason(item, state.tasks[task_id]) for task_id in state.running}
        freed = sorted(task_id for task_id, reason in reasons.items() if reason or force)
        for task_id in freed:
            release(item, task_id, reasons[task_id] or "its lease was revoked")
        return freed


def recover_task(
    item: WorkItem, task_id: str, *, force: bool = False, reason: str | None = None
) -> TaskRecord:
    with item.step():
        record = _running(item, task_id)
        if not (over := _expiry_reason(item, record)) and not force:
            until = record["leaseExpiresAt"]
            raise RefusedError(f"task {task_id!r} is leased until {until}: wait, or force it")
        return release(item, task_id, reason or over or "its lease was revoked")


def cancel_task(item: WorkItem, task_id: str, reason: str | None = None) -> TaskRecord:
    """Revoke a task's lease. If UES runs its executor, that is stopped at once."""
    with item.step():
        _running(item, task_id)
        return release(item, task_id, reason or "it was cancelled", "cancelled")


def release(
    item: WorkItem, task_id: str, reason: str, kind: FailureKind = "interrupted"
) -> TaskRecord:
    with item.step() as state:
        record = state.tasks[task_id]
        fields = RELEASED | TaskRecord(status="retryable")
        # A failure that was observed tells the next attempt more than an interruption does.
        if not record["failures"]:
            fields["lastFailure"] = _failure(item, kind, reason)
        details = {"task": task_id, "runId": record["runId"], "reason": reason}
        item.record("task.recovered", {"tasks": {task_id: fields}}, **details)
        return state.tasks[task_id]


def _record(item: WorkItem, task_id: str) -> TaskRecord:
    """The plan is read only for an id that has no record, to say what is wrong with it."""
    return item.state.tasks.get(task_id) or item.state.tasks[item.task(task_id).id]


def _running(item: WorkItem, task_id: str) -> TaskRecord:
    record = _record(item, task_id)
    if record["status"] != "running":
        raise RefusedError(f"task {task_id!r} is {record['status']}, not running")
    return record


def _expiry_reason(item: WorkItem, record: TaskRecord) -> str | None:
    supervisor = record["owner"] and record["owner"].get("supervisor")
    if supervisor and not is_alive(item.root, supervisor):
        return "the process that ran it is gone"
    return "its lease expired" if (record["leaseExpiresAt"] or "") <= timestamp() else None


def _renewed(lease_ms: int) -> TaskRecord:
    lease_ms = min(max(lease_ms, MIN_LEASE_MS), MAX_LEASE_MS)
    return TaskRecord(heartbeatAt=timestamp(), leaseExpiresAt=timestamp(lease_ms))


def _failure(item: WorkItem, kind: FailureKind, reason: str) -> Failure:
    ref, reason = None, redact(reason)
    if len(reason) > _REASON_CHARS:
        ref = item.store.put(reason).ref
        reason = cut_middle(reason, _REASON_CHARS, f"\n[full text: {ref}]\n")
    return Failure(at=timestamp(), kind=kind, reason=reason, evidenceRef=ref)
