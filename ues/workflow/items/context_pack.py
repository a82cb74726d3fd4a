"""What a fresh executor is told about one task: as JSON for hosts, and as a prompt."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ues.context.pack_report import report_of
from ues.context.sections import Section, joined
from ues.context.store import EvidenceStore
from ues.context.trust import Priority, Untrusted
from ues.errors import InputError, UesError
from ues.files import read_text
from ues.json_data import json_data
from ues.redaction import Redactor
from ues.text import cut_end
from ues.workflow.items import leases, progress
from ues.workflow.items.item import WorkItem, blank_spec
from ues.workflow.items.planning import brief, listed
from ues.workflow.items.state import Json
from ues.workflow.plans.plan import Task

if TYPE_CHECKING:
    from ues.context.engine import ContextEngine
    from ues.context.pack import Pack
    from ues.skills.skill import Skill

REPORT_CHARS = 6_000
_PROMPT_REPORT_CHARS = 1_500
_PROMPT_REPORTS = 8
_PROMPT_DECISIONS = 20
_ESSENTIAL = ("task", "state", "failure")


@dataclass(frozen=True)
class Briefing:
    text: str
    skills: tuple["Skill", ...]


class Excerpt(NamedTuple):
    text: str
    ref: str | None
    """Where the whole text is stored, if `text` is only a part of it."""


def excerpt(store: EvidenceStore, text: str, limit: int, kind: str) -> Excerpt:
    """Redact a text and cut it to `limit` characters, which end in a pointer to the whole."""
    text = Redactor().mask_likely(text)
    if len(text) <= limit:
        return Excerpt(text, None)
    ref = store.put(text, kind=kind).ref
    marker = f"\n[full text: {ref}]"
    return Excerpt(cut_end(text, limit - len(marker), marker), ref)


class Packer:
    """Packs the context of tasks, and keeps the index in memory between them. Thread-safe."""

    def __init__(self, item: WorkItem) -> None:
        self._item = item
        self._engines: dict[str | None, ContextEngine] = {}
        self._lock = threading.Lock()

    def pack(self, task: Task, model: str | None = None) -> "Pack":
        from ues.context.engine import ContextEngine
        from ues.context.pack import Retry

        item = self._item
        record = item.state.tasks[task.id]
        failure = record["lastFailure"] if record["failures"] else None
        retry = Retry(record["failures"] + 1, failure["reason"]) if failure else None
        with self._lock:
            if model not in self._engines:
                # The plan matches each task's words best of all files, and is no evidence.
                hidden = list(filter(None, [item.state.header["planSource"]]))
                self._engines[model] = ContextEngine(
                    item.root, model=model, store=item.store, exclude=hidden
                )
            pack = self._engines[model].pack(
                task.wording, declared=task.named_files, risk=task.risk, retry=retry
            )
        # Routed by the task's own words: the brief's headings would call for a planning skill.
        return replace(pack, task=brief(task))

    def briefing(
        self,
        task: Task,
        model: str | None = None,
        *,
        compact: bool = False,
        workspace: Path | None = None,
    ) -> Briefing:
        """Write the executor's prompt. `compact` leaves out what it can look up by itself."""
        item, pack = self._item, self.pack(task, model)
        if workspace:
            pack = _without_changed_files(workspace, pack)
        header = item.state.header
        decisions = [note["text"] for note in header["decisions"][-_PROMPT_DECISIONS:]]
        room = pack.budget.buckets["task"]
        spec = excerpt(item.store, _text_of(item.folder / "SPEC.md"), room, "work-spec").text
        goal = item.stored.plan.goal
        is_written = spec != blank_spec(item.slug, header["goal"])
        about = (f"Goal: {goal}", spec if is_written else "", listed("Decisions", decisions))
        sections = [Section.state("work", "\n\n".join(filter(None, about)))]
        for needed in () if compact else task.depends_on[-_PROMPT_REPORTS:]:
            if report := _report(item, needed, _PROMPT_REPORT_CHARS).text:
                said = Untrusted(report, f"report of {needed}", Priority.KNOWLEDGE)
                sections.append(Section.fenced("report", said))
        sections += [each for each in pack.dynamic if not compact or each.name in _ESSENTIAL]
        return Briefing(joined(sections), (*pack.skills, *pack.late_skills))


def context_pack(item: WorkItem, task_id: str) -> Json:
    """The context of one task, as `ues context-pack` prints it."""
    task = item.task(task_id)
    pack, state = Packer(item).pack(task), item.state
    record, shown = state.tasks[task_id], json_data(report_of(pack))
    spec = excerpt(item.store, _text_of(item.folder / "SPEC.md"), REPORT_CHARS, "work-spec")
    reports = {needed: _report(item, needed, REPORT_CHARS) for needed in task.depends_on}
    return {
        "schemaVersion": 1,
        "contextSchemaVersion": 6,
        "slug": item.slug,
        "task": task.model_dump(by_alias=True, exclude_none=True),
        "attempt": record["attempts"] + (record["status"] not in ("running", "completed")),
        "taskBrief": pack.task,
        "spec": spec.text,
        **{key: shown[key] for key in ("contextPolicy", "capabilities", "evidenceBudget")},
        "promptCache": shown["promptCache"],
        "evidencePointers": {
            "spec": spec.ref,
            "dependencyReports": {name: each.ref for name, each in reports.items() if each.ref},
            "context": list(pack.refs.values()),
        },
        "evidenceStore": {"root": str(item.store.folder), "refs": len(pack.refs)},
        "dependencyReports": {name: each.text for name, each in reports.items()},
        "decisions": state.header["decisions"],
        "blockers": state.header["blockers"],
        "planApproval": state.header["planApproval"] if item.is_approved else None,
        "contextManifest": {k: shown[k] for k in ("excerpts", "pointers", "withheld", "skills")},
        "acceptedLearnings": [],
        "workingState": {
            "status": record["status"],
            "lastFailure": record["lastFailure"],
            "checkpoint": state.header["checkpoint"],
        },
    }


def start_with_pack(item: WorkItem, task_id: str, lease_ms: int = leases.LEASE_MS) -> Json:
    """Start a task, and return its record with its context pack."""
    record = leases.start(item, task_id, lease_ms=lease_ms)
    try:
        pack = context_pack(item, task_id)
        progress.cite(item, task_id, record["runId"] or "", str(pack["evidencePointers"]))
    except UesError as error:
        # The caller never learns the run id, so it could not give the lease back.
        leases.release(item, task_id, str(error))
        raise
    return {"task": pack["task"], "record": record, "contextPack": pack}


def _without_changed_files(workspace: Path, pack: "Pack") -> "Pack":
    """Drop excerpts of files that differ in the worktree, as they may on a retry."""
    same = set()
    for path in {each.path for each in (*pack.excerpts, *pack.pointers)}:
        with suppress(InputError):
            if _text_of(workspace / path) == pack.evidence.texts[path]:
                same.add(path)
    excerpts = tuple(each for each in pack.excerpts if each.path in same)
    pointers = tuple(each for each in pack.pointers if each.path in same)
    return replace(pack, evidence=replace(pack.evidence, excerpts=excerpts, pointers=pointers))


def _report(item: WorkItem, task_id: str, room: int) -> Excerpt:
    text = _text_of(item.folder / "reports" / f"{task_id}.md")
    return excerpt(item.store, text, room, "dependency-report")


def _text_of(file: Path) -> str:
    return read_text(file) if file.is_file() else ""
