"""A work item: the folder `.ues-work/<slug>/`, its plan, and the lock around each step."""

import os
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import cast

import orjson

from ues.context.store import EvidenceStore
from ues.documents import Document, compact_json
from ues.errors import InputError, UesError, suggestion
from ues.files import WORK_FOLDER, write_atomically
from ues.hashing import content_digest
from ues.ocskill.work_items import read_work_item
from ues.process import Finished, run_process
from ues.redaction import Redactor
from ues.settings import Project
from ues.workflow.items.journal import EVENT_VERSION, JOURNAL_FILE, Journal, LostEventsError
from ues.workflow.items.state import Changes, Header, Json, State, TaskRecord, timestamp
from ues.workflow.items.views import evidence_view, state_view
from ues.workflow.locks import RefusedError, locked
from ues.workflow.plans.plan import Plan, PlanFile, Task
from ues.workflow.settings import WorkflowSettings
from ues.workflow.workspace.snapshots import Snapshots

LOCK_SECONDS = 30
MAX_SLUG_CHARS = 80
# A check's own line stays exact, since receipts are matched to the plan by it.
_FREE_TEXT = {"args", "command", "error", "evidence", "goal", "reason", "report", "text"}
_SLUG = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_VIEW_SECONDS = 1.0

OpenCheck = AbstractContextManager[tuple[Callable[..., Finished], Mapping[str, str]]]
CheckRunner = Callable[[Path, Path], OpenCheck]
"""Takes a check's folder and its log file. Gives a `run_process` for it, and its variables."""


def plan_hash(document: Document) -> str:
    return content_digest(compact_json(document.data))


def blank_spec(slug: str, goal: str) -> str:
    return f"# {slug}\n\n## Goal\n\n{goal}\n"


class StoredPlan:
    """The item's `PLAN.json` as it is now, approved or not."""

    def __init__(self, file: Path) -> None:
        self.source = PlanFile.load(file)
        self.plan: Plan = self.source.plan
        self.hash = plan_hash(self.source.document)
        self.tasks = {task.id: task for task in self.plan.tasks}


class WorkItem:
    """A plan and its durable state. Any number of threads and processes may use one at once."""

    def __init__(self, root: Path | str, slug: str) -> None:
        """Use `open` or `create`."""
        if not _SLUG.fullmatch(slug) or len(slug) > MAX_SLUG_CHARS:
            raise UesError(
                f"{slug!r:.100} is not a slug: join lower-case words and digits with dashes, "
                f"up to {MAX_SLUG_CHARS} characters"
            )
        self.root = Path(root).resolve()
        self.slug = slug
        self.folder = self.root / WORK_FOLDER / slug
        self.plan_file = self.folder / "PLAN.json"
        self.journal = Journal(self.folder / JOURNAL_FILE)
        self.check_runner: CheckRunner = self._default_check_runner
        self._threads = threading.RLock()
        self._in_step = False
        self._plan: tuple[object, StoredPlan] | None = None
        self._views_due: float | None = None

    @classmethod
    def open(cls, root: Path | str, slug: str) -> "WorkItem":
        item = cls(root, slug)
        if not item.exists():
            hint = (
                suggestion(slug, set(cls.slugs(item.root)) - {slug})
                or f": run `ues work init {slug}`"
            )
            raise UesError(f"there is no work item {slug!r} in {item.root}{hint}")
        item.journal.require_complete()
        if not item.journal.length:
            with item._locked():
                if not item.journal.length:
                    changes = cast(Changes, read_work_item(item.folder, timestamp()))
                    item.record("work.adopted", changes)
        return item

    @classmethod
    def create(cls, root: Path | str, slug: str, goal: str = "") -> "WorkItem":
        item = cls(root, slug)
        if not cls.slugs(item.root):
            write_atomically(item.folder.parent / ".gitignore", "*\n")
        for name in ("tasks", "reports"):
            (item.folder / name).mkdir(parents=True, exist_ok=True)
        with item._locked():
            if item.exists():
                raise RefusedError(f"the work item {slug!r} exists: `ues work resume {slug}`")
            if not (spec := item.folder / "SPEC.md").exists():
                write_atomically(spec, blank_spec(slug, goal).encode(errors="replace"))
            header = Header(goal=goal, createdAt=timestamp())
            item.record("work.init", {"header": header}, goal=goal)
        return item

    def _default_check_runner(self, folder: Path, log: Path) -> OpenCheck:
        """What an agent wrote in a sandbox is also checked in one, in this and every later run."""
        if not self.state.header["sandboxed"]:
            return nullcontext((run_process, os.environ))
        from ues.workflow.items.check_sandbox import sandboxed_check

        log.touch()
        return sandboxed_check(self.settings, self.root, folder, (log, self.store.folder))

    def accept_lost_events(self) -> None:
        """Go on after lost lines, without the approval, leases and verdict they could revoke."""
        with self._locked(accept_lost_events=True):
            header = Header(planApproval=None, integrationVerification=None, finalizedAt=None)
            freed = TaskRecord(status="retryable", runId=None, owner=None, leaseExpiresAt=None)
            changes = Changes(header=header, tasks=dict.fromkeys(self.state.running, freed))
            self.record("work.lost-events-accepted", changes)

    @staticmethod
    def slugs(root: Path) -> list[str]:
        folders = (root / WORK_FOLDER).glob("*/")
        return sorted(folder.name for folder in folders if _SLUG.fullmatch(folder.name))

    def exists(self) -> bool:
        with self._threads:
            self.journal.catch_up()
        return self.journal.length > 0 or (self.folder / "STATE.json").exists()

    @property
    def state(self) -> State:
        """The current state. To act on it, read it within a `step`."""
        with self._threads:
            self.journal.catch_up()
            if not self.journal.length:
                raise InputError(self.journal.file, "was emptied or removed while it was in use")
            return self.journal.state

    @contextmanager
    def step(self) -> Iterator[State]:
        """Lock the item, so that no one else changes it meanwhile. Steps may be nested."""
        with self._locked():
            yield self.state

    def record(self, kind: str, changes: Changes, **details: object) -> None:
        """Append one event to the journal, with the secrets in its free text masked."""
        event = {"schemaVersion": EVENT_VERSION, "id": str(uuid.uuid4()), "type": kind}
        with self._locked():
            event |= {"at": timestamp(), "slug": self.slug, **details, "changes": changes}
            self.journal.append(Redactor().fields(event, _FREE_TEXT))
            if self._views_due is None or time.monotonic() >= self._views_due:
                self.write_views()

    def state_view(self) -> Json:
        """The content of `STATE.json`, as it would be written now."""
        return state_view(self.slug, self.state, self.stored.plan if self.is_approved else None)

    def write_views(self) -> None:
        """Write `STATE.json` and `EVIDENCE.json`. A failure is ignored: the journal is intact."""
        with self._locked(), suppress(InputError):
            views = {"EVIDENCE": evidence_view(self.slug, self.state), "STATE": self.state_view()}
            for name, view in views.items():
                text = orjson.dumps(view, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
                write_atomically(self.folder / f"{name}.json", text)
        if self._views_due is not None:
            self._views_due = time.monotonic() + _VIEW_SECONDS

    @contextmanager
    def throttled_views(self) -> Iterator[None]:
        """Write the views at most once a second, since they grow with the plan."""
        self._views_due = 0
        try:
            yield
        finally:
            self._views_due = None
            with suppress(UesError, OSError):
                self.write_views()

    @property
    def stored(self) -> StoredPlan:
        if not self.state.header["planHash"]:
            raise RefusedError(f"there is no plan yet: `ues work plan {self.slug} PLAN.json`")
        try:
            info = self.plan_file.stat()
        except OSError as error:
            raise InputError(self.plan_file, f"cannot be read: {error.strerror}") from error
        stamp = (info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
        if self._plan is None or self._plan[0] != stamp:
            self._plan = stamp, StoredPlan(self.plan_file)
        return self._plan[1]

    @property
    def is_approved(self) -> bool:
        approval: Json = self.state.header["planApproval"] or {}
        try:
            return bool(approval) and approval["planHash"] == self.stored.hash
        except InputError:
            return False

    def approved(self) -> StoredPlan:
        stored = self.stored
        if not self.is_approved:
            edited = self.state.header["planApproval"]
            cause = "was edited after its approval" if edited else "is not approved"
            raise RefusedError(f"the plan {cause}: `ues work approve-plan {self.slug}`")
        return stored

    def task(self, task_id: str) -> Task:
        tasks = self.stored.tasks
        if task_id not in tasks or task_id not in self.state.tasks:
            hint = suggestion(task_id, tasks.keys() - {task_id})
            raise UesError(f"the plan of {self.slug!r} has no task {task_id!r}{hint}")
        return tasks[task_id]

    @cached_property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.root)

    @cached_property
    def store(self) -> EvidenceStore:
        return EvidenceStore(self.root)

    @cached_property
    def settings(self) -> WorkflowSettings:
        return Project(self.root).section("workflow", WorkflowSettings)

    @contextmanager
    def _locked(self, *, accept_lost_events: bool = False) -> Iterator[None]:
        with self._threads:
            if self._in_step:
                yield
                return
            busy = f"another process has held {self.slug!r} for {LOCK_SECONDS} s"
            with locked(self.folder / ".lock", wait=LOCK_SECONDS, busy=busy):
                self._in_step = True
                try:
                    with suppress(LostEventsError) if accept_lost_events else nullcontext():
                        self.journal.require_complete()
                    yield
                finally:
                    self._in_step = False
