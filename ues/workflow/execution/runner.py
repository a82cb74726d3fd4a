"""Runs a work item's plan wave by wave, until all of it is verified or nothing more can be."""

import re
import unicodedata
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ues.errors import UesError, first_few
from ues.hashing import content_digest
from ues.records import Record
from ues.workflow.execution import foreign_edits
from ues.workflow.execution.dispatch import AttemptResult, Dispatcher, OnProgress, dispatching
from ues.workflow.execution.landing import lock_project, rollback_warning
from ues.workflow.items import gates, leases
from ues.workflow.items.checks import first_failure
from ues.workflow.items.item import WorkItem, plan_hash
from ues.workflow.items.planning import import_plan
from ues.workflow.items.state import Json, TaskStatus
from ues.workflow.locks import RefusedError, locked
from ues.workflow.plans.effort import kind_of, policy_of
from ues.workflow.plans.plan import PlanFile, Task
from ues.workflow.plans.scheduler import WaveLimits, schedule

if TYPE_CHECKING:
    from ues.workflow.execution.agent_selection import AgentSelector

_SLUG_WORDS = 6
_SLUG_CHARS = 60
_VERIFIER = "ues-run"


class TaskReport(Record):
    status: TaskStatus
    attempts: int
    reason: str | None
    """Why the task is unfinished."""


class RunReport(Record):
    """The result of `ues run`."""

    schema_version: Literal[1] = 1
    slug: str
    completed: bool
    status: str
    reason: str | None
    """Why the plan is not completed, if the cause is not a single task."""
    synthetic: bool
    tasks: dict[str, TaskReport]
    integration_verification: Json | None
    warnings: list[str]
    foreign_edits: list[str]
    """Existing files that changed while an agent worked, though no running task declares them."""


def item_for(root: Path, source: PlanFile, slug: str | None = None) -> WorkItem:
    """Find the work item of a plan file, or create one."""
    for error in source.errors():
        raise error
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
    """Import and approve a plan for its first run. Any later change needs `approve`."""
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
    selector: "AgentSelector | None",
    *,
    limits: WaveLimits | None = None,
    max_attempts: int | None = None,
    accept_edits: bool = False,
    on_progress: OnProgress | None = None,
) -> RunReport:
    """Run the approved plan. Completed tasks are skipped, so the same call also resumes."""
    plan = item.approved().plan
    needing = [t.id for t in plan.tasks if t.id in item.state.unfinished and _needs_agent(t)]
    if needing and selector is None:
        raise UesError(f"task {needing[0]!r} needs an agent: name one with --agent")
    waves = [[job.task for job in wave.jobs] for wave in schedule(plan, limits).waves]
    with (
        locked(item.folder / ".run-lock", wait=0.1, busy=f"{item.slug!r} is already being run"),
        item.throttled_views(),
        dispatching(item, selector, on_progress=on_progress) as dispatcher,
    ):
        leases.recover(item)
        if accept_edits:
            foreign_edits.accept(item)
        run = _Run(item, dispatcher, max_attempts)
        for may_repair in (selector is not None, False):
            for wave in waves:
                run.wave(wave)
            if item.state.unfinished or not run.close(may_repair=may_repair):
                break
    return run.report()


@dataclass
class _Run:
    item: WorkItem
    dispatcher: Dispatcher
    max_attempts: int | None
    completed: bool = False
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each unfinished task is so; under "" the reason that concerns the whole plan."""

    def report(self) -> RunReport:
        item, view = self.item, self.item.state_view()
        edited = [edit.path for edit in foreign_edits.outstanding(item) if edit.old.exists]
        warnings = [
            f"task {task.id!r} mentions visuals but has no `visual` check, so none was made"
            for task in item.stored.plan.tasks
            if kind_of(task) == "vision" and not any("visual" in check for check in task.checks)
        ]
        warnings += filter(None, map(rollback_warning, view["tasks"].values()))
        if edited:
            changed = f"{first_few(edited)} changed in the project while an agent worked"
            warnings.insert(0, f"{changed}: was that you?")
        return RunReport(
            slug=item.slug,
            completed=self.completed,
            status=view["status"],
            reason=self.reasons.get(""),
            synthetic=view["synthetic"],
            tasks={
                task_id: TaskReport(
                    status=record["status"],
                    attempts=record["attempts"],
                    reason=self.reasons.get(task_id),
                )
                for task_id, record in view["tasks"].items()
            },
            integration_verification=view["integrationVerification"],
            warnings=[*warnings, *(each.cause for each in item.stored.source.unread_keys())],
            foreign_edits=edited,
        )

    def wave(self, wave: list[Task]) -> None:
        unfinished = self.item.state.unfinished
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
        """Check everything together. Returns whether tasks were reopened to be repaired.

        An earlier pass is never reused: the checks may depend on files that no snapshot holds.
        """
        item = self.item
        with lock_project(item):
            self.dispatcher.show_progress("", "checking all tasks together")
            results = gates.check_everything(item)
            failure, undone = first_failure(results), gates.undone_tasks(item)
            problem = failure or next(iter(undone.values()), None)
            problem = problem or self._failure_without_foreign_edits()
            evidence = problem or "Every check of the plan passed on the final workspace"
            gates.record_integration(item, "FAIL" if problem else "PASS", evidence, results, [])
            if problem:
                together = f"the tasks do not pass together: {failure}"
                self.reasons[""] = together if failure else problem
                if may_repair:
                    failures = {r.receipt["check"]: r.failure for r in results if not r.is_valid}
                    self._reopen(failures, undone)
                return bool(item.state.unfinished)
            gates.finalize(item, "Integration passed", just_checked=True)
        self.reasons.clear()
        self.completed = True
        return False

    def _failure_without_foreign_edits(self) -> str | None:
        if not (edits := foreign_edits.outstanding(self.item)):
            return None
        self.dispatcher.show_progress("", "checking them without the edits that no task made")
        with self.dispatcher.worktree() as worktree:
            return foreign_edits.failure_without(self.item, worktree, edits)

    def _reopen(self, failures: dict[str | None, str], undone: dict[str, str]) -> None:
        """Reopen one task for each failing check: one fix serves all tasks that share it."""
        for task in reversed(self.item.stored.plan.tasks):
            own = [failures.pop(check) for check in task.checks if check in failures]
            if task.id in undone:
                leases.reopen(self.item, task.id, undone[task.id], "attempt")
                self.dispatcher.show_progress(task.id, undone[task.id])
            elif own:
                leases.reopen(
                    self.item, task.id, f"Later work broke this task: {own[0]}", "conflict"
                )
                self.dispatcher.show_progress(task.id, f"conflict: {own[0].splitlines()[0]}")

    def _task(self, task: Task, wave: Sequence[Task]) -> None:
        if self.dispatcher.stop.is_set():
            self.reasons[task.id] = "the run was stopped"
            return
        # A command that failed would only fail again.
        attempts = (self.max_attempts or policy_of(task).max_attempts) if _needs_agent(task) else 1
        for _ in range(attempts):
            result = self._attempt(task, [other for other in wave if other is not task])
            cause = f": {result.reason.splitlines()[0]}" if result.reason else ""
            self.dispatcher.show_progress(task.id, result.status + cause)
            if result.next_step != "retry":
                break
        if result.reason:
            self.reasons[task.id] = result.reason
        if result.next_step == "stop":
            self.reasons.setdefault("", result.reason or "")
            self.dispatcher.stop.set()

    def _attempt(self, task: Task, siblings: list[Task]) -> AttemptResult:
        try:
            return self.dispatcher.run(task, siblings)
        except leases.NotReadyError as error:
            return AttemptResult(
                task=task.id, status="waiting", reason=str(error), next_step="leave"
            )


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
