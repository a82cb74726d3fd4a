"""`PLAN.json`: its shape, and what makes one invalid."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, model_validator

from ues.documents import Document
from ues.errors import InputError, misspells, suggestion
from ues.hashing import content_digest
from ues.records import Record, Steps
from ues.workflow.plans.paths import Scope, leaves_repository, normalised
from ues.workflow.plans.shell_checks import hidden_failure

MAX_TASKS = 20_000
MAX_ID_CHARS = 200
MAX_PATH_CHARS = 1_000
RISKS = ("low", "medium", "high", "critical")
_TASK_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_MEANS_DEPENDENCY = re.compile(r"dep(?:end|s$)|needs$|requires$|after$|blocked", re.IGNORECASE)
_COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_CYCLE_STEPS_SHOWN = 10


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Texts = Annotated[tuple[str, ...], BeforeValidator(_listed, list[str] | str)]
Risk = Annotated[str, BeforeValidator(_lower)]


class TaskFiles(Record):
    create: Texts = ()
    modify: Texts = ()
    test: Texts = ()
    delete: Texts = ()
    read: Texts = ()

    @property
    def written(self) -> tuple[str, ...]:
        return (*self.create, *self.modify, *self.test, *self.delete)


class ListedFiles(TaskFiles):
    """Files given as a plain list, which may be created, modified or deleted."""


def _all_written(value: Any) -> Any:
    return ListedFiles.model_validate({"modify": value}) if isinstance(value, list | str) else value


class VisualCheck(Record):
    """The arguments of `ues visual verify`."""

    spec: str = Field(min_length=1)
    page: str = Field(min_length=1)
    baseline: str | None = None
    reference: str | None = None
    pixels: bool = True

    @property
    def command(self) -> str:
        given = {"baseline": self.baseline, "reference": self.reference}
        flags = [f"--{name}={value}" for name, value in given.items() if value]
        flags += [] if self.pixels else ["--no-pixels"]
        return shlex.join(["ues", "visual", "verify", "--text", *flags, "--", self.spec, self.page])


class _Annotatable(Record):
    """Planners add keys of their own, such as `rollback`, which only cause a warning."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        is_mapping = isinstance(given, dict)
        return {k: v for k, v in given.items() if v is not None} if is_mapping else given

    @model_validator(mode="after")
    def _has_no_misspelt_key(self) -> Self:
        """A misspelt `dependsOn` would let a task start early."""
        known = [field.alias or name for name, field in type(self).model_fields.items()]
        for key in self.model_extra or ():
            if misspells(key, known) or key in known:
                raise ValueError(f"unknown key {key!r}{suggestion(key, known)}")
            if _MEANS_DEPENDENCY.match(key) and "dependsOn" in known:
                raise ValueError(f"unknown key {key!r} (did you mean 'dependsOn'?)")
        return self


class Task(_Annotatable):
    id: str
    """Unique, whatever its letter case. Up to 200 letters and digits, and after the first also `.`,
    `_` and `-`."""
    title: str = ""
    """Must not be empty."""
    summary: str = ""
    """What to do. A task without one gets a warning."""
    files: Annotated[TaskFiles, BeforeValidator(_all_written, TaskFiles | list[str] | str)] = Field(
        default_factory=TaskFiles
    )
    """Lists under `create`, `modify`, `test`, `delete` and `read`, or a plain list of written
    files. Paths stay inside the repository, and have up to 1,000 characters."""
    depends_on: Texts = Field((), validation_alias=AliasChoices("dependsOn", "dependencies"))
    """The ids of the tasks that come first, with no cycle. Also spelt `dependencies`."""
    acceptance: Texts = ()
    """What is true once the task is done. Must not be empty."""
    verification: Texts = ()
    """Shell commands that prove it. Must not be empty."""
    risk: Risk = "medium"
    """A high or critical risk gives a larger context budget and fewer attempts."""
    deterministic: bool | None = None
    """Whether a command alone does the task. By default one that declares writes gets an agent, and
    for any other its wording decides."""
    visual: VisualCheck | None = None
    """A visual check that must pass too: `spec` and `page`, and optionally `baseline`, `reference`
    and `pixels`."""

    @property
    def wording(self) -> str:
        return "\n".join((self.title, self.summary, *self.acceptance))

    @property
    def visual_check(self) -> VisualCheck | None:
        """Without `visual`, a task that reads one spec and writes one page means those two."""
        specs = [path for path in self.files.read if path.endswith("VISUAL_SPEC.json")]
        pages = [path for path in self.files.written if path.endswith(".html") and "*" not in path]
        is_implied = len(specs) == len(pages) == 1 and not self.visual
        if is_implied and not any("visual verify" in line for line in self.verification):
            return VisualCheck(spec=specs[0], page=pages[0])
        return self.visual

    @property
    def work_digest(self) -> str:
        """Identifies what is to be done, whichever checks prove it."""
        return content_digest(self.wording + self.files.model_dump_json())

    @property
    def visual_references(self) -> tuple[str, ...]:
        """The files that the visual check compares the page with."""
        if not (visual := self.visual_check):
            return ()
        return tuple(filter(None, (visual.spec, visual.baseline, visual.reference)))

    @property
    def named_files(self) -> list[str]:
        """Every declared path. These are part of the workspace even if git ignores them."""
        return [normalised(path) for path in (*self.files.written, *self.files.read)]

    @property
    def writable(self) -> tuple[str, ...]:
        """The paths that it may write. A task that declares nothing may write anything."""
        return self.files.written or (() if self.files.read else (".",))

    def scope(self, protected: Iterable[str] = ()) -> Scope:
        """The files that its executor may write, less `protected` and the visual references."""
        return Scope(self.writable, (*protected, *self.visual_references))

    @property
    def checks(self) -> tuple[str, ...]:
        """The shell lines that must all pass. The browser comes last, as it is the slowest."""
        visual = self.visual_check
        lines = (*self.verification, visual.command if visual else "")
        return tuple(dict.fromkeys(filter(None, map(str.strip, lines))))


class Plan(_Annotatable):
    schema_version: Literal[1] = 1
    goal: str = ""
    mode: str | None = None
    long_horizon: bool = False
    tasks: tuple[Task, ...]

    @classmethod
    def load(cls, file: Path) -> "Plan":
        """Read a plan that can be scheduled, though it may lack a goal or acceptance criteria."""
        plan_file = PlanFile.load(file)
        for error in plan_file.structural_errors():
            raise error
        return plan_file.plan

    def sorter(self) -> TopologicalSorter[str]:
        sorter = TopologicalSorter({task.id: task.depends_on for task in self.tasks})
        sorter.prepare()
        return sorter


@dataclass(frozen=True)
class PlanFile:
    """A plan with its source, so that each error can name its line."""

    plan: Plan
    document: Document

    @classmethod
    def load(cls, file: Path) -> "PlanFile":
        document = Document.load(file)
        document.refuse_newer("schemaVersion", 1)
        tasks = document.data.get("tasks") if isinstance(document.data, dict) else None
        if isinstance(tasks, list) and len(tasks) > MAX_TASKS:
            raise InputError(file, f"has more than the limit of {MAX_TASKS:,} tasks")
        try:
            json.dumps(document.data, ensure_ascii=False).encode()
        except (TypeError, ValueError) as error:
            raise InputError(file, f"holds a value that JSON cannot: {error}") from error
        return cls(document.validate(Plan), document)

    def errors(self) -> Iterator[InputError]:
        """Every reason why the plan may not be run."""
        yield from self.structural_errors()
        if not self.plan.goal.strip():
            yield self.document.error("the plan has no goal")
        for index, task in enumerate(self.plan.tasks):
            if task.risk not in RISKS:
                yield self._task_error(
                    index, f"has the risk {task.risk!r:.40}, not {'|'.join(RISKS)}"
                )
            needed = {
                "title": [task.title],
                "acceptance": task.acceptance,
                "verification": [_COMMENT_LINE.sub("", check) for check in task.verification],
            }
            for key, texts in needed.items():
                if not any(text.strip() for text in texts):
                    yield self._task_error(index, f"has no {key}")
            for check in task.verification:
                if how := hidden_failure(check):
                    yield self._task_error(index, f"could pass though {check!r:.80} failed: {how}")

    def warnings(self) -> Iterator[InputError]:
        yield from self.unread_keys()
        for index, task in enumerate(self.plan.tasks):
            if not task.summary.strip():
                yield self._task_error(index, "has no summary")
            if not task.files.written and not task.files.read:
                yield self._task_error(index, "declares no files, so it runs alone")

    def unread_keys(self) -> Iterator[InputError]:
        """A warning for each unknown key, given once however many tasks have it."""
        places: dict[str, Steps] = dict.fromkeys(self.plan.model_extra or (), ())
        for index, task in enumerate(self.plan.tasks):
            for key in task.model_extra or ():
                places.setdefault(key, ("tasks", index))
        for key, steps in places.items():
            yield self.document.error(f"the key {key!r} is not read", *steps, key)

    def structural_errors(self) -> Iterator[InputError]:
        """The errors that prevent scheduling: bad ids, paths and dependencies."""
        if not self.plan.tasks:
            yield self.document.error("the plan has no tasks", "tasks")
        indexes: dict[str, int] = {}
        folded: dict[str, int] = {}
        for index, task in enumerate(self.plan.tasks):
            if not _TASK_ID.fullmatch(task.id):
                yield self._task_error(index, "needs an id of letters and digits, then also . _ -")
            elif len(task.id) > MAX_ID_CHARS:
                yield self._task_error(index, f"has an id of more than {MAX_ID_CHARS} characters")
            indexes.setdefault(task.id, index)
            # An id names files, and macOS and Windows take `a.md` and `A.md` for one.
            if (first := folded.setdefault(task.id.lower(), index)) != index:
                yield self._task_error(index, f"has a duplicate id, first used by entry {first}")
            for path in (*task.files.written, *task.files.read):
                if len(path) > MAX_PATH_CHARS:
                    yield self._task_error(
                        index, f"names a path of over {MAX_PATH_CHARS:,} characters"
                    )
                elif not path.strip() or "\0" in path or leaves_repository(path):
                    yield self._task_error(
                        index, f"names {path!r}, which is not inside the repository"
                    )
        yield from self._dependency_errors(indexes)

    def _dependency_errors(self, indexes: dict[str, int]) -> Iterator[InputError]:
        unknown = [
            (index, needed)
            for index, task in enumerate(self.plan.tasks)
            for needed in task.depends_on
            if needed not in indexes
        ]
        for count, (index, needed) in enumerate(unknown):
            # A suggestion looks at every id, which is too slow for thousands of errors.
            hint = suggestion(needed, indexes) if count < 10 else ""
            yield self._task_error(index, f"depends on the unknown task {needed!r}{hint}")
        try:
            self.plan.sorter()
        except CycleError as error:
            cycle = error.args[1][::-1]
            shown = cycle if len(cycle) <= _CYCLE_STEPS_SHOWN else [*cycle[:5], "...", *cycle[-2:]]
            yield self._task_error(
                indexes[cycle[0]], f"is in a dependency cycle: {' -> '.join(shown)}"
            )

    def _task_error(self, index: int, cause: str) -> InputError:
        return self.document.error(
            f"task {self.plan.tasks[index].id!r:.80} {cause}", "tasks", index
        )
