"""Runs a work item's plan wave by wave, until all of it is verified or nothing more can be."""

import re
import unicodedata
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ues.errors import UesError
from ues.hashing import content_digest
from ues.workflow import foreign_edits, gates, leases
from ues.workflow.checks import first_failure
from ues.workflow.dispatch import Dispatched, Dispatcher, OnProgress, dispatching
from ues.workflow.effort import kind_of, policy_of
from ues.workflow.item import WorkItem, plan_hash
from ues.workflow.landing import project_to_ourselves
from ues.workflow.locks import locked
from ues.workflow.plan import PlanFile, Task
from ues.workflow.planning import import_plan
from ues.workflow.scheduler import Limits, schedule
from ues.workflow.state import Json, RefusedError
from ues.workflow.views import state_view

if TYPE_CHECKING:
    from ues.workflow.crew import Crew

_PATHS_SHOWN = 10
_SLUG_WORDS = 6
_SLUG_CHARS = 60
_VERIFIER = "ues-run"


@dataclass
class RunReport:
    item: WorkItem
    completed: bool = False
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each unfinished task is so; under "" the reason that concerns the whole."""
    foreign_edits: list[str] = field(default_factory=list)
    """Files that were there, and changed while an agent worked whose task does not declare them."""

    @property
    def warnings(self) -> list[str]:
        edits = ", ".join(self.foreign_edits[:_PATHS_SHOWN])
        foreign = f"{edits} changed in the project while an agent worked: was that you?"
        unchecked = [
            f"task {task.id!r} speaks of looks but has no `visual` check, so none was made"
            for task in self.item.stored.plan.tasks
            if kind_of(task) == "vision" and not any("visual" in check for check in task.checks)
        ]
        unread = [warning.cause for warning in self.item.stored.source.unread_keys()]
        return [foreign] * bool(edits) + unchecked + unread

    def to_json(self) -> Json:
        view = state_view(self.item)
        return {
            "schemaVersion": 1,
            "slug": self.item.slug,
            "completed": self.completed,
            "status": view["status"],
            "reason": self.reasons.get(""),
            "synthetic": view["synthetic"],
            "tasks": {
                task_id: {key: record[key] for key in ("status", "attempts")}
                | {"reason": self.reasons.get(task_id)}
                for task_id, record in view["tasks"].items()
            },
            "integrationVerification": view["integrationVerification"],
            "warnings": self.warnings,
        }


def item_for(root: Path, source: PlanFile, slug: str | None = None) -> WorkItem:
    """The item that the plan file lies in, or that was made from it, or else a new one."""
    for fault in source.errors():
        raise fault
    file = source.document.file.resolve()
    if not slug:
        candidates = (WorkItem(root, name) for name in WorkItem.slugs(root))
        made_from_it = (
            each.slug
            for each in candidates
            if file == each.plan_file or (each.exists() and _is_its_source(each, source))
        )
        slug = next(made_from_it, None) or _slug_of(source.plan.goal)
    if WorkItem(root, slug).exists():
        return WorkItem.open(root, slug)
    return WorkItem.create(root, slug, source.plan.goal)


def adopt_plan(item: WorkItem, source: PlanFile, *, approve: bool = False) -> None:
    """To run a plan is to approve it, the first time. Any later change needs `approve`."""
    approved = (item.state.header["planApproval"] or {}).get("planHash")
    has_run = any(record["attempts"] for record in item.state.tasks.values())
    if approved == plan_hash(source.document):
        if item.is_approved:
            return
    elif (approved or has_run) and not approve:
        raise RefusedError(
            f"{source.document.file} is not the plan that was approved for {item.slug!r}: "
            "read it, then run again with --approve"
        )
    evidence = "The user ran it"
    with item.step():
        import_plan(item, source)
        receipt = gates.gate_receipt(
            item, "plan", verdict="PASS", evidence=evidence, verifier=_VERIFIER
        )
        gates.approve_plan(item, evidence, receipt)


def run_plan(
    item: WorkItem,
    crew: "Crew | None",
    *,
    limits: Limits | None = None,
    max_attempts: int | None = None,
    accept_edits: bool = False,
    on_progress: OnProgress | None = None,
) -> RunReport:
    """What is completed is skipped, so the same call resumes after any interruption."""
    plan, report = item.approved().plan, RunReport(item)
    needing = [t.id for t in plan.tasks if t.id in item.state.unfinished and _needs_agent(t)]
    if needing and crew is None:
        raise UesError(f"task {needing[0]!r} needs an agent: name one with --agent")
    waves = [[job.task for job in wave] for wave in schedule(plan, limits).waves]
    with (
        locked(item.folder / ".run-lock", wait=0.1, busy=f"{item.slug!r} is already being run"),
        item.busy(),
        dispatching(item, crew, on_progress=on_progress) as dispatcher,
    ):
        leases.recover(item)
        if accept_edits:
            foreign_edits.accept(item)
        run = _Run(report, dispatcher, max_attempts)
        for may_repair in (crew is not None, False):
            for wave in waves:
                run.wave(wave)
            if item.state.unfinished or not run.close(may_repair=may_repair):
                break
    report.foreign_edits = [edit.path for edit in foreign_edits.standing(item) if edit.old.exists]
    return report


@dataclass(frozen=True)
class _Run:
    report: RunReport
    dispatcher: Dispatcher
    max_attempts: int | None

    def wave(self, wave: list[Task]) -> None:
        unfinished = self.report.item.state.unfinished
        if not (tasks := [task for task in wave if task.id in unfinished]):
            return
        with ThreadPoolExecutor(len(tasks)) as pool:
            try:
                for done in as_completed([pool.submit(self._task, each, wave) for each in tasks]):
                    done.result()
            except BaseException:
                self.dispatcher.stop.set()
                raise

    def close(self, *, may_repair: bool) -> bool:
        """Check everything together. True if tasks were reopened for the merge arbiter."""
        item = self.report.item
        with project_to_ourselves(item):
            if not gates.is_integrated(item):
                self.dispatcher.tell("", "checking all tasks together")
                results = gates.check_everything(item)
                failure = first_failure(results)
                fault = failure or self._failure_without_foreign_edits()
                evidence = fault or "Every check of the plan passed on the final workspace"
                gates.record_integration(item, "FAIL" if fault else "PASS", evidence, results, [])
                if failure:
                    self.report.reasons[""] = f"the tasks do not pass together: {failure}"
                    if may_repair:
                        self._reopen(
                            {r.receipt["check"]: r.failure for r in results if not r.holds}
                        )
                    return may_repair
                if fault:
                    self.report.reasons[""] = fault
                    return False
            if not item.state.header["finalizedAt"]:
                gates.finalize(item, "Integration passed, and nothing has changed since")
        self.report.reasons.clear()
        self.report.completed = True
        return False

    def _failure_without_foreign_edits(self) -> str | None:
        if not (edits := foreign_edits.standing(self.report.item)):
            return None
        self.dispatcher.tell("", "checking them without the edits that no task made")
        with self.dispatcher.worktree() as worktree:
            return foreign_edits.failure_without(self.report.item, worktree, edits)

    def _reopen(self, failures: dict[str | None, str]) -> None:
        """For each failing check one task, as mending it once mends it for all that share it."""
        for task in reversed(self.report.item.stored.plan.tasks):
            if own := [failures.pop(check) for check in task.checks if check in failures]:
                leases.reopen(self.report.item, task.id, f"Later work broke this task: {own[0]}")
                self.dispatcher.tell(task.id, f"conflict: {own[0].splitlines()[0]}")

    def _task(self, task: Task, wave: Sequence[Task]) -> None:
        if self.dispatcher.stop.is_set():
            self.report.reasons[task.id] = "the run was stopped"
            return
        # A command that failed would only fail again.
        attempts = (self.max_attempts or policy_of(task).max_attempts) if _needs_agent(task) else 1
        for _ in range(attempts):
            result = self._attempt(task, [other for other in wave if other is not task])
            cause = f": {result.reason.splitlines()[0]}" if result.reason else ""
            self.dispatcher.tell(task.id, result.status + cause)
            if result.then != "retry":
                break
        if result.reason:
            self.report.reasons[task.id] = result.reason
        if result.then == "stop":
            self.report.reasons.setdefault("", result.reason or "")
            self.dispatcher.stop.set()

    def _attempt(self, task: Task, companions: list[Task]) -> Dispatched:
        try:
            return self.dispatcher.run(task, companions)
        except leases.NotReadyError as error:
            return Dispatched(task.id, "waiting", str(error), "leave")


def _needs_agent(task: Task) -> bool:
    return kind_of(task) != "deterministic"


def _is_its_source(item: WorkItem, source: PlanFile) -> bool:
    """A closed item's file may be used again, for another goal."""
    header = item.state.header if item.journal.length else {}
    if not header.get("planSource") or (
        header["finalizedAt"] and header["goal"] != source.plan.goal
    ):
        return False
    return item.root / (header["planSource"] or "") == source.document.file.resolve()


def _slug_of(goal: str) -> str:
    goal = unicodedata.normalize("NFKD", goal)
    plain = goal.encode("ascii", "ignore").decode().lower()
    words = re.findall(r"[a-z0-9]+", plain)
    slug = "-".join(words[:_SLUG_WORDS])[:_SLUG_CHARS].strip("-")
    is_whole = goal.isascii() and slug == "-".join(words) != ""
    return slug if is_whole else f"{slug}-{content_digest(goal)[:6]}".lstrip("-")
