"""Brings a plan into a work item."""

import json
from collections.abc import Iterable

from ues.errors import seen_from
from ues.files import write_atomically
from ues.hashing import content_digest
from ues.workflow.items.item import WorkItem, plan_hash
from ues.workflow.items.leases import UNVERIFIED, recover
from ues.workflow.items.state import Changes, Header, TaskRecord, pending_record, timestamp
from ues.workflow.locks import RefusedError
from ues.workflow.plans.plan import Plan, PlanFile, Task


def import_plan(item: WorkItem, source: PlanFile) -> None:
    """Import a plan, which then needs approval. An unchanged task keeps its record."""
    for error in source.errors():
        raise error
    plan, new_hash = source.plan, plan_hash(source.document)
    with item.step() as state:
        recover(item)
        if state.running:
            running = ", ".join(sorted(state.running))
            raise RefusedError(f"the plan cannot change while tasks are running: {running}")
        same_plan = new_hash == state.header["planHash"]
        tasks: dict[str, TaskRecord | None] = dict.fromkeys(
            state.tasks.keys() - {task.id for task in plan.tasks}
        )
        for task in plan.tasks:
            definition = content_digest(task.model_dump_json(exclude_defaults=True))
            known = state.tasks.get(task.id)
            if not (known and (same_plan or known["definition"] == definition)):
                tasks[task.id] = (pending_record() if known else TaskRecord()) | TaskRecord(
                    definition=definition
                )
                write_atomically(item.folder / "tasks" / f"{task.id}.md", brief(task).encode())
        text = json.dumps(source.document.data, indent=2, ensure_ascii=False) + "\n"
        write_atomically(item.plan_file, text.encode(errors="replace"), durable=True)
        strict = is_strict(plan)
        header = UNVERIFIED | Header(
            goal=state.header["goal"] or plan.goal,
            planImportedAt=timestamp(),
            planHash=new_hash,
            planSource=_origin(item, source),
            planApproval=None,
            evidencePolicy={
                "strict": strict,
                "receiptRequired": True,
                "gateReceiptsRequired": strict,
            },
        )
        item.record("plan.imported", Changes(header=header, tasks=tasks), planHash=new_hash)


def _origin(item: WorkItem, source: PlanFile) -> str | None:
    file = source.document.file.resolve()
    if file == item.plan_file:
        return item.state.header["planSource"]
    return seen_from(item.root, file).as_posix()


def is_strict(plan: Plan) -> bool:
    risky = any(task.risk in ("high", "critical") for task in plan.tasks)
    return len(plan.tasks) > 1 or risky or plan.long_horizon or plan.mode == "long-horizon"


def brief(task: Task) -> str:
    """The task, as `tasks/<id>.md` and its executor's prompt give it."""
    files = task.files.model_dump()
    sections = {
        "Files": [f"{use}: {path}" for use, paths in files.items() for path in paths],
        "Acceptance": task.acceptance,
        "Verification": [f"`{check}`" for check in task.checks],
    }
    parts = [f"Task {task.id}: {task.title}", task.summary]
    parts += [listed(name, lines) for name, lines in sections.items()]
    return "\n\n".join(filter(None, parts)) + "\n"


def listed(heading: str, lines: Iterable[str]) -> str:
    """A heading with a list under it, or nothing if there are no lines."""
    rows = [f"- {line}" for line in lines]
    return "\n".join([f"{heading}:", *rows]) if rows else ""
