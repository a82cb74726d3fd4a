"""`STATE.json` and `EVIDENCE.json`. They are written for readers, and never read back."""

from typing import TYPE_CHECKING

from ues.workflow.state import SCHEMA_VERSION, Json

if TYPE_CHECKING:
    from ues.workflow.item import WorkItem

SOURCE_KEY = "derivedFrom"


def state_view(item: "WorkItem") -> Json:
    state, status = item.state, _status(item)
    return {
        "schemaVersion": SCHEMA_VERSION,
        SOURCE_KEY: item.journal.file.name,
        "slug": item.slug,
        "status": status,
        **state.header,
        "nextAction": _next_action(item, status),
        "tasks": dict(state.tasks),
    }


def evidence_view(item: "WorkItem") -> Json:
    state = item.state
    return {
        "schemaVersion": SCHEMA_VERSION,
        "slug": item.slug,
        "updatedAt": state.header["updatedAt"],
        "entries": state.entries,
        "receipts": state.receipts,
        "gateReceipts": state.gate_receipts,
    }


def ready_tasks(item: "WorkItem") -> list[str]:
    """Those that are not running, and whose dependencies are done."""
    if not item.is_approved:
        return []
    state = item.state
    return [
        task.id
        for task in item.stored.plan.tasks
        if task.id in state.unfinished
        and task.id not in state.running
        and state.unfinished.isdisjoint(task.depends_on)
    ]


def _status(item: "WorkItem") -> str:
    state = item.state
    if not state.header["planHash"]:
        return "planning"
    if not item.is_approved:
        return "awaiting-plan-approval"
    if state.unfinished:
        return "executing" if any(task["attempts"] for task in state.tasks.values()) else "ready"
    if state.header["finalizedAt"]:
        return "completed"
    passed = (state.header["integrationVerification"] or {}).get("verdict") == "PASS"
    return "ready-to-finalize" if passed else "integration-verification"


def _next_action(item: "WorkItem", status: str) -> str:
    slug, state = item.slug, item.state
    if state.header["blockers"]:
        return f"Clear the blockers, then `ues work unblock {slug}`"
    if ready := ready_tasks(item):
        return f"Start the next task: `ues work start {slug} {ready[0]}`"
    is_strict = (state.header["evidencePolicy"] or {}).get("strict")
    word = "--receipt-file FILE" if is_strict else "--evidence TEXT"
    approve = f"ues work approve-plan {slug} {word}"
    verify = f"ues work verify-integration {slug} --verdict PASS|FAIL {word}"
    return {
        "planning": f"Write a plan, then `ues work plan {slug} PLAN.json`",
        "awaiting-plan-approval": f"Check the plan, then `{approve}`",
        "integration-verification": f"Check the whole: `{verify}`",
        "ready-to-finalize": f"Close the item: `ues work finalize {slug} --evidence TEXT`",
        "completed": "Nothing: the work is done",
    }.get(status, f"Verify and complete what is running: {', '.join(sorted(state.running))}")
