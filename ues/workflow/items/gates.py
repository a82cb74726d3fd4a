"""The gates of a work item: plan approval, task completion, integration and closing."""

import uuid
from pathlib import Path
from typing import Literal

from pydantic import Field

from ues.documents import Document
from ues.errors import UesError
from ues.files import write_atomically
from ues.hashing import content_digest
from ues.outputs import json_kind, write_output
from ues.records import Record
from ues.redaction import redact
from ues.workflow.items.checks import Checker, CheckResult, first_failure, proof
from ues.workflow.items.item import WorkItem
from ues.workflow.items.leases import RELEASED, UNVERIFIED, require_lease
from ues.workflow.items.planning import import_plan, is_strict
from ues.workflow.items.state import (
    Changes,
    CommandReceipt,
    Header,
    Json,
    ReviewVerdict,
    TaskRecord,
    timestamp,
)
from ues.workflow.locks import RefusedError
from ues.workflow.plans.conflicts import Conflicts
from ues.workflow.plans.declared_files import unmet_declarations
from ues.workflow.workspace.snapshots import ABSENT, Entry, fingerprint

Gate = Literal["plan", "integration"]

INTEGRATION = "__integration_verification__"
_VERIFIERS = {"plan": "ues-plan-checker", "integration": "ues-integration-verifier"}
_GATE_RECEIPT = json_kind(
    "gate receipt",
    lambda data: data.get("kind") in ("plan-verification", "integration-verification"),
    version=("schemaVersion", 1),
)


class GateReceipt(Record):
    schema_version: Literal[1] = 1
    id: str
    kind: Literal["plan-verification", "integration-verification"]
    slug: str
    verdict: ReviewVerdict
    verifier: str = Field(min_length=1)
    session_id: str | None = Field(None, alias="sessionID")
    run_id: str | None = None
    plan_hash: str | None = None
    workspace_fingerprint: str | None = None
    evidence: str = Field(min_length=1)
    report_hash: str | None = None
    created_at: str

    @classmethod
    def load(cls, file: Path) -> "GateReceipt":
        document = Document.load(file)
        document.refuse_newer("schemaVersion", 1)
        return document.validate(cls)


def gate_receipt(
    item: WorkItem,
    gate: Gate,
    *,
    verdict: ReviewVerdict,
    evidence: str,
    verifier: str | None = None,
    session_id: str | None = None,
    run_id: str | None = None,
    report: str | None = None,
    out: Path | None = None,
) -> GateReceipt:
    """Issue a verifier's verdict, bound to the plan or the workspace that it reviewed."""
    is_plan = gate == "plan"
    receipt = GateReceipt(
        id=str(uuid.uuid4()),
        kind="plan-verification" if is_plan else "integration-verification",
        slug=item.slug,
        verdict=verdict,
        verifier=verifier or _VERIFIERS[gate],
        sessionID=session_id,
        run_id=run_id,
        plan_hash=item.stored.hash if is_plan else None,
        workspace_fingerprint=None if is_plan else present_fingerprint(item, without=out),
        evidence=_required(evidence),
        report_hash=None if report is None else content_digest(report),
        created_at=timestamp(),
    )
    if out:
        write_output(out, receipt.model_dump_json(indent=2) + "\n", _GATE_RECEIPT)
    return receipt


def approve_plan(item: WorkItem, evidence: str = "", receipt: GateReceipt | None = None) -> None:
    """Approve the plan as it is now. A strict plan needs a receipt."""
    with item.step() as state:
        stored = item.stored
        receipts = _accepted(item, "plan", receipt, [stored.hash])
        approval = {
            "status": "passed",
            "at": timestamp(),
            "planHash": stored.hash,
            "evidence": _required(evidence or (receipt.evidence if receipt else "")),
            "receiptID": receipt and receipt.id,
        }
        if stored.hash != state.header["planHash"]:
            import_plan(item, stored.source)
        changes = Changes(header=Header(planApproval=approval), gateReceipts=receipts)
        item.record("plan.approved", changes, planHash=stored.hash)


def complete(
    item: WorkItem, task_id: str, run_id: str, evidence: str, report: str | None = None
) -> TaskRecord:
    """Complete a task, if each of its checks passed in this run on the project as it is now."""
    evidence = _required(evidence)
    tree = item.snapshots.project.snapshot(item.task(task_id).named_files)
    return complete_at(item, task_id, run_id, tree, evidence, report)


def complete_at(
    item: WorkItem, task_id: str, run_id: str, tree: str, evidence: str, report: str | None
) -> TaskRecord:
    """Like `complete`, for a caller that has just taken the project's snapshot `tree`."""
    with item.step() as state:
        task = item.approved().tasks[task_id]
        require_lease(item, task_id, run_id)
        receipts = proof(item, task, run_id, tree)
        if unproven := [f"`{check}`" for check, receipt in receipts.items() if not receipt]:
            raise RefusedError(
                f"{', '.join(unproven)} has not passed on the workspace as it is now: "
                f"`ues work verify-command {item.slug} {task_id} --run-id {run_id}`"
            )
        if unmet := unmet_declarations(task, item.root):
            raise RefusedError(f"task {task_id!r} is not done: {unmet}")
        fields = RELEASED | TaskRecord(
            completedWork=task.work_digest,
            notRolledBack=[],
            status="completed",
            completedAt=timestamp(),
            evidenceStrength="receipt-backed",
            report=_write_report(item, task_id, report or evidence),
            draft=None,
        )
        ids = [receipt["id"] for receipt in receipts.values() if receipt]
        entry = _entry(task_id, evidence, list(task.checks), ids)
        changes = Changes(header=UNVERIFIED, tasks={task_id: fields}, entries=[entry])
        item.record("task.completed", changes, task=task_id, runId=run_id)
        return state.tasks[task_id]


def verify_integration(
    item: WorkItem,
    verdict: ReviewVerdict,
    evidence: str,
    *,
    report: str | None = None,
    receipt_file: Path | None = None,
) -> Json:
    """Record a verifier's verdict on the whole plan. A PASS needs every check to pass now."""
    receipt = GateReceipt.load(receipt_file) if receipt_file else None
    evidence = _required(evidence or (receipt.evidence if receipt else ""))
    _require_all_done(item)
    receipts, results = [], []
    if verdict == "PASS":
        # A receipt that is saved in the project cannot have seen itself, or saw an empty file.
        ways = (False, True) if receipt else ()
        seen = [present_fingerprint(item, receipt_file, emptied=each) for each in ways]
        receipts = _accepted(item, "integration", receipt, seen)
        if receipt:
            _require_current(item, receipt, report)
        results = check_everything(item)
        if failure := first_failure(results) or next(iter(undone_tasks(item).values()), None):
            verdict, evidence = "FAIL", failure
    if report is not None:
        _write_report(item, INTEGRATION, report)
    return record_integration(item, verdict, evidence, results, receipts)


def check_everything(item: WorkItem) -> list[CheckResult]:
    checker = Checker(item, item.snapshots.project, INTEGRATION, str(uuid.uuid4()))
    return checker.run_all(item.approved().plan.tasks, is_final=True)


def undone_tasks(item: WorkItem) -> dict[str, str]:
    """The tasks whose files are no longer as they declare, though no other task writes them."""
    tasks = item.approved().plan.tasks
    conflicts, undone = Conflicts(tasks), {}
    for index, task in enumerate(tasks):
        shared = [path for path in task.files.written if conflicts.other_writers(index, path)]
        if unmet := unmet_declarations(task, item.root, ignore=shared):
            undone[task.id] = f"task {task.id!r} was undone: {unmet}"
    return undone


def record_integration(
    item: WorkItem,
    verdict: ReviewVerdict,
    evidence: str,
    results: list[CheckResult],
    gates: list[Json],
) -> Json:
    receipts = [result.receipt for result in results]
    ids = [receipt["id"] for receipt in receipts]
    verification = {
        "verdict": verdict,
        "at": timestamp(),
        "evidence": evidence,
        "workspaceFingerprint": receipts[-1]["workspaceAfter"] if receipts else None,
    }
    entry = _entry(INTEGRATION, evidence, [receipt["check"] or "" for receipt in receipts], ids)
    header = UNVERIFIED | Header(integrationVerification=verification)
    with item.step():
        _require_all_done(item)
        checked = {receipt["check"] for receipt in receipts}
        tasks = item.stored.plan.tasks
        if verdict == "PASS" and not all(checked.issuperset(task.checks) for task in tasks):
            raise RefusedError("the plan changed while it was being checked")
        changes = Changes(header=header, entries=[entry], gateReceipts=gates)
        item.record("integration.verified", changes, verdict=verdict)
    return verification


def finalize(item: WorkItem, evidence: str, *, just_checked: bool = False) -> None:
    """Close the item, if integration passed, nothing has changed since, and it still passes.

    The checks run once more, since they may depend on ignored files, which no snapshot holds.
    """
    entry = _entry("__integration__", _required(evidence), [], [])
    _require_closable(item)
    results = [] if just_checked else check_everything(item)
    if failure := first_failure(results):
        record_integration(item, "FAIL", failure, results, [])
        raise RefusedError(f"integration no longer passes: {failure}")
    with item.step():
        _require_closable(item, results[-1].receipt if results else None)
        changes = Changes(header=Header(finalizedAt=timestamp(), checkpoint=None), entries=[entry])
        item.record("work.finalized", changes)


def _require_closable(item: WorkItem, checked: CommandReceipt | None = None) -> None:
    """`checked` is the last receipt of a later run, which may have left new by-products."""
    _require_all_done(item)
    if blockers := item.state.header["blockers"]:
        raise RefusedError(f"the work is blocked: {blockers[0]['text']}")
    last = item.state.header["integrationVerification"] or {}
    passed_on = checked["workspaceAfter"] if checked else last.get("workspaceFingerprint")
    if last.get("verdict") != "PASS" or passed_on != present_fingerprint(item):
        raise RefusedError(
            "integration has not passed on the workspace as it is now: "
            f"`ues work verify-integration {item.slug}`"
        )


def present_fingerprint(
    item: WorkItem, without: Path | None = None, *, emptied: bool = False
) -> str:
    snapshots, tree = item.snapshots, item.snapshots.project.snapshot()
    if without and without.resolve().is_relative_to(item.root):
        entry = Entry("100644" if emptied else ABSENT, snapshots.write(b""))
        path = without.resolve().relative_to(item.root).as_posix()
        tree = snapshots.with_entries(tree, {path: entry})
    return fingerprint(tree)


def _require_all_done(item: WorkItem) -> None:
    item.approved()
    if unfinished := sorted(item.state.unfinished):
        raise RefusedError(f"not every task is completed: {', '.join(unfinished[:10])}")


def _accepted(
    item: WorkItem, gate: Gate, receipt: GateReceipt | None, subjects: list[str]
) -> list[Json]:
    if receipt is None:
        if is_strict(item.stored.plan):
            raise RefusedError(
                f"this plan is strict, so it needs --receipt-file: `ues work gate-receipt "
                f"{item.slug} {gate} --verdict PASS --evidence TEXT --out FILE`"
            )
        return []
    if (receipt.kind, receipt.slug) != (f"{gate}-verification", item.slug):
        raise RefusedError(f"the receipt is for the {receipt.kind} of {receipt.slug!r}")
    if receipt.verdict != "PASS":
        raise RefusedError(f"the receipt's verdict is {receipt.verdict}")
    if (receipt.plan_hash if gate == "plan" else receipt.workspace_fingerprint) not in subjects:
        what = "plan" if gate == "plan" else "workspace"
        raise RefusedError(f"the {what} has changed since the receipt was issued")
    return [receipt.model_dump()]


def _require_current(item: WorkItem, receipt: GateReceipt, report: str | None) -> None:
    """Refuse a receipt that is older than the plan or a failing verdict, or has another report."""
    header = item.state.header
    last = header["integrationVerification"]
    if receipt.created_at <= (header["planImportedAt"] or ""):
        raise RefusedError("the plan has changed since the receipt was issued")
    if last and last["verdict"] != "PASS" and receipt.created_at <= last["at"]:
        raise RefusedError(f"the receipt is older than the last verdict, {last['verdict']}")
    if receipt.report_hash and report is not None and receipt.report_hash != content_digest(report):
        raise RefusedError("the report is not the one that the receipt was issued with")


def _entry(task_id: str, evidence: str, checks: list[str], receipt_ids: list[str]) -> Json:
    return {
        "task": task_id,
        "at": timestamp(),
        "evidence": evidence,
        "verification": checks,
        "evidenceStrength": "receipt-backed" if receipt_ids else "narrative",
        "receiptIDs": receipt_ids,
    }


def _write_report(item: WorkItem, name: str, text: str) -> str:
    file = item.folder / "reports" / f"{name}.md"
    write_atomically(file, redact(text))
    return file.relative_to(item.root).as_posix()


def _required(evidence: str) -> str:
    if not evidence.strip():
        raise UesError("--evidence is needed: say what was checked, and what it showed")
    return redact(evidence)
