"""`STATE.json` and `EVIDENCE.json`. They are written for readers, and never read back."""

from ues.ocskill.work_items import SCHEMA_VERSION, SOURCE_KEY
from ues.workflow.items.journal import JOURNAL_FILE
from ues.workflow.items.state import Json, State
from ues.workflow.plans.plan import Plan


def state_view(slug: str, state: State, approved: Plan | None) -> Json:
    """The content of `STATE.json`. `approved` is the plan, or None until it is approved."""
    status = _status(state, approved)
    return {
        "schemaVersion": SCHEMA_VERSION,
        SOURCE_KEY: JOURNAL_FILE,
        "slug": slug,
        "status": status,
        **state.header,
        "nextAction": _next_action(slug, state, approved, status),
        "tasks": dict(state.tasks),
    }


def evidence_view(slug: str, state: State) -> Json:
    """The content of `EVIDENCE.json`."""
    return {
        "schemaVersion": SCHEMA_VERSION,
        "slug": slug,
        "updatedAt": state.header["updatedAt"],
        "entries": state.entries,
        "receipts": state.receipts,
        "gateReceipts": state.gate_receipts,
    }


def ready_tasks(state: State, approved: Plan | None) -> list[str]:
    """The tasks that can start: unfinished, not running, and with their dependencies done."""
    return [
        task.id
        for task in (approved.tasks if approved else ())
        if task.id in state.unfinished
        and task.id not in state.running
        and state.unfinished.isdisjoint(task.depends_on)
    ]


def _status(state: State, approved: Plan | None) -> str:
    if not state.header["planHash"]:
        return "planning"
    if not approved:
        return "awaiting-plan-approval"
    if state.unfinished:
        return "executing" if any(task["attempts"] for task in state.tasks.values()) else "ready"
    if state.header["finalizedAt"]:
        return "completed"
    passed = (state.header["integrationVerification"] or {}).get("verdict") == "PASS"
    return "ready-to-finalize" if passed else "integration-verification"


def _next_action(slug: str, state: State, approved: Plan | None, status: str) -> str:
    if state.header["blockers"]:
        return f"Clear the blockers, then `ues work unblock {slug}`"
    if ready := ready_tasks(state, approved):
        return f"Start the next task: `ues work start {slug} {ready[0]}`"
    is_strict = (state.header["evidencePolicy"] or {}).get("strict")
    option = "--receipt-file FILE" if is_strict else "--evidence TEXT"
    approve = f"ues work approve-plan {slug} {option}"
    verify = f"ues work verify-integration {slug} --verdict PASS|FAIL {option}"
    return {
        "planning": f"Write a plan, then `ues work plan {slug} PLAN.json`",
        "awaiting-plan-approval": f"Check the plan, then `{approve}`",
        "integration-verification": f"Check the whole: `{verify}`",
        "ready-to-finalize": f"Close the item: `ues work finalize {slug} --evidence TEXT`",
        "completed": "Nothing: the work is done",
    }.get(status, f"Verify and complete what is running: {', '.join(sorted(state.running))}")
