"""Reads a work item that ocskill wrote, which has a state file but no journal of ours."""

from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from ues.documents import Document
from ues.records import Record

SCHEMA_VERSION = 4
SOURCE_KEY = "derivedFrom"
"""Marks a `STATE.json` that UES derived from its journal, and that is therefore not ocskill's."""

Json = dict[str, Any]


class _Lenient(Record):
    model_config = ConfigDict(extra="ignore")


class _Task(_Lenient):
    status: Literal["pending", "running", "completed", "failed", "retryable"]
    attempts: int = 0
    started_at: str | None = None
    completed_at: str | None = None
    last_failure: Json | str | None = None
    report: str | None = None
    run_id: str | None = None
    heartbeat_at: str | None = None
    lease_expires_at: str | None = None
    evidence_strength: str | None = None


class _State(_Lenient):
    schema_version: int
    goal: str = ""
    status: str
    created_at: str = ""
    plan_imported_at: str | None = None
    plan_hash: str | None = None
    plan_approval: Json | None = None
    evidence_policy: Json | None = None
    checkpoint: Json | None = None
    decisions: tuple[Json | str, ...] = ()
    blockers: tuple[Json | str, ...] = ()
    tasks: dict[str, _Task] = Field(default_factory=dict)


class _Evidence(_Lenient):
    entries: list[Json] = Field(default_factory=list)
    receipts: list[Json] = Field(default_factory=list)
    gate_receipts: list[Json] = Field(default_factory=list)


def read_work_item(folder: Path, now: str) -> Json:
    """Convert the item in `folder` to the changes of one journal event, dated `now`.

    Its integration verdict is dropped, so every check runs before the item can be closed.
    """
    document = Document.load(folder / "STATE.json")
    document.refuse_newer("schemaVersion", SCHEMA_VERSION)
    state = document.validate(_State)
    if SOURCE_KEY in document.data:
        raise document.error(f"is only a view of {document.data[SOURCE_KEY]}, which is lost")
    file = folder / "EVIDENCE.json"
    evidence = Document.load(file).validate(_Evidence) if file.exists() else _Evidence()
    header = state.model_dump(exclude={"schema_version", "status", "tasks"})
    header |= {name: [_note(note) for note in header[name]] for name in ("decisions", "blockers")}
    approved = state.plan_approval and state.status not in ("planning", "awaiting-plan-approval")
    approval = {"planHash": state.plan_hash, **(state.plan_approval or {})}
    return {
        "header": header | {"planApproval": approval if approved else None},
        "tasks": {task_id: _record(task, now) for task_id, task in state.tasks.items()},
        "entries": evidence.entries,
        "receipts": [each | {"check": None} for each in evidence.receipts],
        "gateReceipts": evidence.gate_receipts,
    }


def _note(note: Any) -> Json:
    return {"at": None, "text": ""} | (note if isinstance(note, dict) else {"text": note})


def _record(task: _Task, now: str) -> Json:
    record = task.model_dump()
    if failure := task.last_failure:
        reason = str(failure.get("reason", failure) if isinstance(failure, dict) else failure)
        record["lastFailure"] = {
            "at": now,
            "kind": "attempt",
            "reason": reason,
            "evidenceRef": None,
        }
        record["failures"] = max(task.attempts, 1)
    return record
