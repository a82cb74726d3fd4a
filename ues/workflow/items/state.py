"""The state of a work item, in the shapes of `STATE.json` and `EVIDENCE.json`."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NotRequired, TypedDict, cast

from ues.json_data import json_time

TaskStatus = Literal["pending", "running", "completed", "failed", "retryable"]
ReviewVerdict = Literal["PASS", "FAIL", "PARTIAL"]
FailureKind = Literal["attempt", "conflict", "interrupted", "cancelled"]
Json = dict[str, Any]


def timestamp(later_ms: float = 0) -> str:
    return json_time(datetime.now(UTC) + timedelta(milliseconds=later_ms))


class Failure(TypedDict):
    at: str
    kind: FailureKind
    reason: str
    evidenceRef: str | None


class Draft(TypedDict):
    """What an attempt left: two trees in the private repository."""

    base: str
    tree: str
    verified: bool
    report: str


class Owner(TypedDict):
    pid: int
    sessionID: str | None
    supervisor: NotRequired[str]
    """Set when the lease is to end with the process that holds it."""
    executionDir: NotRequired[str | None]
    sandboxDir: NotRequired[str | None]


class TaskRecord(TypedDict, total=False):
    status: TaskStatus
    attempts: int
    startedAt: str | None
    completedAt: str | None
    lastFailure: Failure | None
    report: str | None
    runId: str | None
    owner: Owner | None
    heartbeatAt: str | None
    leaseExpiresAt: str | None
    evidenceStrength: str | None
    failures: int
    """Those that were observed. A crash is an attempt, but no reason to escalate."""
    definition: str
    """The hash of the task as it was planned."""
    draft: Draft | None
    completedWork: str | None
    """The `work_digest` with which it was once completed, so that its changes are already made."""
    notRolledBack: list[str]
    """Files that still hold a failed attempt's edits, because someone else edited them too."""


def pending_record() -> TaskRecord:
    return TaskRecord(
        status="pending",
        attempts=0,
        startedAt=None,
        completedAt=None,
        lastFailure=None,
        report=None,
        runId=None,
        owner=None,
        heartbeatAt=None,
        leaseExpiresAt=None,
        evidenceStrength=None,
        failures=0,
        definition="",
        draft=None,
    )


class CommandReceipt(TypedDict):
    schemaVersion: int
    id: str
    task: str
    runId: str
    command: str
    args: list[str]
    cwd: str
    exitCode: int | None
    passed: bool
    startedAt: str
    finishedAt: str
    durationMs: int
    stdoutSha256: str
    stderrSha256: str
    workspaceBefore: str
    workspaceAfter: str
    recordedAt: str
    check: str | None
    """The plan's own line that was run; None for any other command."""
    ending: str
    disturbed: list[str]
    """Source files that changed while it ran, so that it says nothing of them as they are now."""
    evidenceRef: str | None


class ForeignEdit(TypedDict):
    """A file's mode and blob in the private repository, before and after."""

    old: str
    new: str


class Header(TypedDict, total=False):
    """All of `STATE.json` but its tasks, and what follows from the rest."""

    goal: str
    createdAt: str
    updatedAt: str
    planImportedAt: str | None
    planHash: str | None
    planSource: str | None
    """The file that the plan came from. No task may write it."""
    planApproval: Json | None
    evidencePolicy: Json | None
    integrationVerification: Json | None
    checkpoint: Json | None
    decisions: list[Json]
    blockers: list[Json]
    foreignEdits: dict[str, ForeignEdit]
    finalizedAt: str | None
    sandboxed: bool
    """Whether an agent has worked on it in a sandbox."""
    synthetic: bool
    """Whether a scripted model or a stand-in did any of the work."""


class Changes(TypedDict, total=False):
    """What one event does to the state."""

    header: Header
    tasks: dict[str, TaskRecord | None]
    """The fields that change; None drops the task."""
    entries: list[Json]
    receipts: list[CommandReceipt]
    gateReceipts: list[Json]


class State:
    """The sum of an item's events, with the indexes that keep each step's cost flat."""

    def __init__(self) -> None:
        self.header = Header(
            goal="",
            createdAt="",
            updatedAt="",
            planImportedAt=None,
            planHash=None,
            planSource=None,
            planApproval=None,
            evidencePolicy=None,
            integrationVerification=None,
            checkpoint=None,
            decisions=[],
            blockers=[],
            foreignEdits={},
            finalizedAt=None,
            sandboxed=False,
            synthetic=False,
        )
        self.tasks: dict[str, TaskRecord] = {}
        self.entries: list[Json] = []
        self.receipts: list[CommandReceipt] = []
        self.gate_receipts: list[Json] = []
        self.running: set[str] = set()
        self.unfinished: set[str] = set()
        self.receipts_of_run: dict[str, list[CommandReceipt]] = defaultdict(list)

    def apply(self, changes: Changes, at: str) -> None:
        self.header.update(changes.get("header", {}))
        self.header["updatedAt"] = at
        for task_id, fields in changes.get("tasks", {}).items():
            self._change_task(task_id, fields)
        self.entries += changes.get("entries", ())
        self.gate_receipts += changes.get("gateReceipts", ())
        for receipt in changes.get("receipts", ()):
            self.receipts.append(receipt)
            # One that ocskill wrote was never compared with the plan.
            if receipt.get("check"):
                self.receipts_of_run[receipt["runId"]].append(receipt)

    def _change_task(self, task_id: str, fields: TaskRecord | None) -> None:
        self.running.discard(task_id)
        self.unfinished.discard(task_id)
        if fields is None:
            self.tasks.pop(task_id, None)
            return
        # A new record each time, so that one which was handed out does not change.
        record = cast(TaskRecord, {**(self.tasks.get(task_id) or pending_record()), **fields})
        self.tasks[task_id] = record
        if record["status"] == "running":
            self.running.add(task_id)
        if record["status"] != "completed":
            self.unfinished.add(task_id)
