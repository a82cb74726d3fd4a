"""Where a work item stands, and the notes and checkpoints that outlive a conversation."""

from collections import Counter
from typing import Literal, get_args

from ues.context.references import references_in
from ues.errors import UesError
from ues.redaction import redact
from ues.workflow.items.gates import present_fingerprint
from ues.workflow.items.item import WorkItem
from ues.workflow.items.leases import recover, require_lease, write_as_owner
from ues.workflow.items.state import Header, Json, TaskStatus, timestamp
from ues.workflow.items.views import ready_tasks
from ues.workflow.locks import RefusedError

MAX_POINTERS = 24


def status(item: WorkItem) -> Json:
    """`STATE.json` as it would be written now, with counts. It changes nothing."""
    view = item.state_view()
    counts = Counter(record["status"] for record in view["tasks"].values())
    return view | {
        "counts": {name: counts[name] for name in get_args(TaskStatus)},
        "ready": ready_tasks(item.state, item.stored.plan if item.is_approved else None),
        "running": sorted(item.state.running),
    }


def resume(item: WorkItem) -> Json:
    recovered = recover(item)
    item.write_views()
    return status(item) | {"recovered": recovered}


def add_note(item: WorkItem, kind: Literal["decisions", "blockers"], text: str) -> None:
    if not text.strip():
        raise UesError("--text is empty")
    with item.step() as state:
        header = Header()
        header[kind] = [*state.header[kind], {"at": timestamp(), "text": text}]
        event = "work.decision" if kind == "decisions" else "work.blocked"
        item.record(event, {"header": header}, text=text)


def unblock(item: WorkItem, text: str | None = None) -> None:
    """Remove the blocker with this text; with none, every blocker."""
    with item.step() as state:
        blockers, text = state.header["blockers"], text and redact(text)  # as it was recorded
        left = [blocker for blocker in blockers if text and blocker["text"] != text]
        if text and left == blockers:
            known = "; ".join(blocker["text"] for blocker in blockers) or "none"
            raise UesError(f"no blocker reads {text!r} (there are: {known})")
        item.record("work.unblocked", {"header": Header(blockers=left)}, text=text)


def cite(item: WorkItem, task_id: str, run_id: str, text: str) -> None:
    """Note the evidence that an executor is pointed at, so that `ues store gc` spares it."""
    if refs := _pointers_in(text):
        write_as_owner(item, "task.briefed", task_id, run_id, {}, evidencePointers=refs)


def checkpoint(item: WorkItem, task_id: str, run_id: str, reason: str = "pre-compaction") -> Json:
    """Save what a context that is about to be compacted needs in order to go on."""
    workspace = present_fingerprint(item)
    with item.step() as state:
        record = require_lease(item, task_id, run_id)
        refs = [receipt["evidenceRef"] for receipt in state.receipts_of_run.get(run_id, [])]
        failure = record["lastFailure"]
        earlier = _pointers_in(failure["reason"]) if failure else []
        saved = {
            "schemaVersion": 1,
            "reason": reason,
            "createdAt": timestamp(),
            "currentTaskId": task_id,
            "runId": run_id,
            "planHash": state.header["planHash"],
            "workspaceFingerprint": workspace,
            "nextAction": {
                "type": "continue-task",
                "taskId": task_id,
                "runId": run_id,
                "instruction": f"Go on with task {task_id}. Your edits so far are in place: "
                "read their diff, finish the work, and run the task's verification.",
            },
            "evidencePointers": list(dict.fromkeys(filter(None, earlier + refs)))[-MAX_POINTERS:],
            "resumedAt": None,
        }
        item.record("work.checkpoint", {"header": Header(checkpoint=saved)}, task=task_id)
    return saved


def checkpoint_resumed(item: WorkItem, task_id: str, run_id: str, reason: str = "") -> Json:
    with item.step() as state:
        require_lease(item, task_id, run_id)
        if not (saved := state.header["checkpoint"]):
            raise RefusedError("there is no checkpoint to resume")
        # The item shows only its latest checkpoint, which may by now be another task's.
        if saved["runId"] == run_id:
            saved = saved | {"resumedAt": timestamp()}
        header = Header(checkpoint=saved)
        item.record("work.checkpoint-resumed", {"header": header}, task=task_id, reason=reason)
    return saved


def _pointers_in(text: str) -> list[str]:
    return [ref for ref in references_in(text) if ref in text]
