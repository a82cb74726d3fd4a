"""A task for an agent, and the file of tasks that users write."""

import inspect
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import ConfigDict, Field, SkipValidation, model_validator

from ues.documents import Document
from ues.errors import UesError, suggestion
from ues.evals.live.graders.base import Grader, TaskContext
from ues.evals.live.graders.checks import (
    CHECKS,
    ChangedCheck,
    Check,
    FileCheck,
    OutputCheck,
    SkillCheck,
    ToolCheck,
)
from ues.evals.live.graders.command import Command, CommandGrader, FailCodes
from ues.evals.live.graders.judge import JudgeGrader
from ues.evals.live.suite_files import SuiteFiles, scripts_and_helpers
from ues.evals.live.workspace import Tree, portable_digest
from ues.plugins import registered
from ues.records import Record, Steps

DIGEST_VERSION = 2

Text = Annotated[str, Field(min_length=1, pattern=r"\S")]


class NamedGrader(Record):
    """Any registered grader. The other keys are its settings."""

    model_config = ConfigDict(extra="allow")

    type: Text


# Describes the file to editors. Which grader validates an entry is known only with the plugins.
_CheckEntry = SkipValidation[
    FileCheck | ChangedCheck | OutputCheck | ToolCheck | SkillCheck | NamedGrader
]


class TaskEntry(Record):
    id: Text
    prompt: Text
    category: str | None = None
    fixture: Text | None = None
    solution: Text | None = None
    grader: Command | None = None
    grader_timeout_seconds: float = Field(default=300, gt=0)
    fail_codes: FailCodes = (1,)
    scored: bool = False
    """Whether `grader` prints a line such as `score: 0.5`."""
    threshold: float | None = Field(default=None, gt=0, le=1)
    """The score at which a trial passes. Without it, every grader must pass."""
    editable: tuple[Text, ...] = ()
    """Globs of the tests and test settings that the task asks the agent to change."""
    checks: tuple[_CheckEntry, ...] = ()
    expectations: tuple[Text, ...] = ()
    skills: tuple[str, ...] | None = None
    must_pass: bool = False

    @model_validator(mode="after")
    def _can_be_graded(self) -> Self:
        if not (self.grader or self.checks or self.expectations):
            raise ValueError("nothing grades this task; give it a grader, checks or expectations")
        if self.scored and not self.grader:
            raise ValueError("scored describes the task's grader, and it has none")
        return self


class TaskFile(Record):
    version: int = 1
    """The suite's own version number. UES does not read it."""
    description: str = ""
    skills: tuple[str, ...] | None = None
    tasks: list[TaskEntry] = Field(min_length=1)


@dataclass(frozen=True, kw_only=True)
class Task(TaskContext):
    document: Document
    steps: Steps
    graders: tuple[Grader, ...]
    suite_files: SuiteFiles
    skills: tuple[str, ...] | None
    """Names of the skills under test; None is the whole catalog."""
    category: str | None = None
    solution: Tree | None = None
    """Copied over the fixture, it passes the task's commands."""
    editable: tuple[str, ...] = ()
    must_pass: bool = False
    threshold: float | None = None
    answers: tuple[Path, ...] = ()
    """The task file, the graders' scripts and the solution, which must never reach the agent."""

    @cached_property
    def definition(self) -> object:
        """What the task's digest covers."""
        return {
            "digestVersion": DIGEST_VERSION,
            "prompt": self.prompt,
            "fixture": self.fixture.portable_digests,
            "graders": [_grader_definition(grader) for grader in self.graders],
            "editable": self.editable,
            "suite": self.suite_files.digest,
            **self._later_parts,
        }

    @property
    def _later_parts(self) -> dict[str, object]:
        """Those of the keys that 0.1.0 did not have which the task uses."""
        parts = {"threshold": self.threshold}
        return {key: value for key, value in parts.items() if value}

    @cached_property
    def first_version_definition(self) -> object:
        """What the digest covered in version 1, so that the summaries of 0.1.0 can be compared.

        None for a task that uses what 0.1.0 did not have.
        """
        checks = [grader for grader in self.graders if isinstance(grader, Check)]
        commands = [grader for grader in self.graders if isinstance(grader, CommandGrader)]
        judges = [grader for grader in self.graders if isinstance(grader, JudgeGrader)]
        if self._later_parts or self.is_scored:
            return None
        if len(checks) + len(commands[:1]) + len(judges[:1]) < len(self.graders):
            return None
        command = None
        for grader in commands:
            files = scripts_and_helpers(filter(Path.is_file, grader.suite_paths(self)))
            tree = Tree.of({f"{index} {file.name}": file for index, file in enumerate(files)})
            command = [grader.command, tree.digests, grader.fail_codes]
        return {
            "prompt": self.prompt,
            "fixture": self.fixture.files,
            "grader": command,
            "checks": [
                c.model_dump(exclude_defaults=True, exclude={"type", "new"}) for c in checks
            ],
            "expectations": judges[0].expectations if judges else (),
        }


def read_tasks(document: Document) -> list[Task]:
    file = document.validate(TaskFile)
    document.require_unique((entry.id for entry in file.tasks), "tasks")
    reader = _Reader(document, file)
    return [reader.task(entry, ("tasks", index)) for index, entry in enumerate(file.tasks)]


def _gives_partial_credit(grader: Grader) -> bool:
    return grader.weight is not None or (isinstance(grader, CommandGrader) and grader.scored)


def _grader_definition(grader: Grader) -> object:
    settings = grader.model_dump(mode="json", exclude_defaults=True, exclude={"type", "new"})
    kind = type(grader)
    if kind.__module__.startswith("ues."):
        # A time limit is no part of what a task asks.
        return {key: value for key, value in settings.items() if key != "timeoutSeconds"}
    # A plugin's grader can be weakened like any script.
    return [grader.type, settings, portable_digest(Path(inspect.getfile(kind)).resolve())]


class _Reader:
    def __init__(self, document: Document, file: TaskFile) -> None:
        self._document = document
        self._file = document.file.resolve()
        self._skills = file.skills
        self._tree = cache(Tree.of_folder)
        self._shared: dict[SuiteFiles, SuiteFiles] = {}
        self._kinds: dict[str, type[Grader]] = registered("ues_graders")
        self._not_for_graders = {self._file} | {
            folder
            for index, entry in enumerate(file.tasks)
            for key in ("fixture", "solution")
            if (folder := self._folder(getattr(entry, key), "tasks", index, key))
        }

    def task(self, entry: TaskEntry, steps: Steps) -> Task:
        source = self._folder(entry.fixture, *steps, "fixture")
        solution = self._folder(entry.solution, *steps, "solution")
        context = TaskContext(
            id=entry.id,
            prompt=entry.prompt,
            folder=self._document.file.parent.resolve(),
            fixture=self._tree(source) if source else Tree(),
            fixture_folder=source,
            has_solution=solution is not None,
        )
        graders = []
        for grader, place in self._graders(entry, steps):
            try:
                grader.check_task(context)
            except UesError as error:
                raise self._document.error(str(error), *place) from error
            graders.append(grader)
        if entry.threshold and not any(grader.share for grader in graders):
            raise self._document.error("no grader has a weight above 0", *steps, "threshold")
        if entry.threshold or any(map(_gives_partial_credit, graders)):
            context = replace(context, is_scored=True)
        named = {path.resolve() for grader in graders for path in grader.suite_paths(context)}
        scripts = scripts_and_helpers(filter(Path.is_file, named))
        answers = (self._file, *scripts, *filter(None, [solution]))
        for path in answers:
            if source and path.is_relative_to(source):
                cause = f"holds {path.name}, which the agent must not see; move it out"
                raise self._document.error(cause, *steps, "fixture")
        suite_files = SuiteFiles.of(context.folder, named, self._not_for_graders)
        return Task(
            **vars(context),
            document=self._document,
            steps=steps,
            graders=tuple(graders),
            # Tasks that read the same files list and hash them once.
            suite_files=self._shared.setdefault(suite_files, suite_files),
            skills=self._skills if entry.skills is None else entry.skills,
            category=entry.category,
            solution=self._tree(solution) if solution else None,
            editable=entry.editable,
            must_pass=entry.must_pass,
            threshold=entry.threshold,
            answers=answers,
        )

    def _graders(self, entry: TaskEntry, steps: Steps) -> Iterator[tuple[Grader, Steps]]:
        """Each with its place in the file. `grader` and `expectations` are short forms."""
        for index in range(len(entry.checks)):
            place = (*steps, "checks", index)
            name = self._kind_of(entry.checks[index], place)
            grader = self._document.validate(self._kinds[name], *place)
            yield grader.model_copy(update={"type": name}), place
        if entry.grader:
            limits = {"timeoutSeconds": entry.grader_timeout_seconds, "failCodes": entry.fail_codes}
            settings = {"type": "command", "command": entry.grader, "scored": entry.scored} | limits
            yield self._kinds["command"].model_validate(settings), (*steps, "grader")
        if entry.expectations:
            settings = {"type": "judge", "expectations": entry.expectations}
            yield self._kinds["judge"].model_validate(settings), (*steps, "expectations")

    def _kind_of(self, check: object, place: Steps) -> str:
        if not isinstance(check, dict):
            raise self._document.error(f"should be an object with keys, not {check!r:.60}", *place)
        if "type" in check:
            if (name := str(check["type"])) in self._kinds:
                return name
            hint = suggestion(name, self._kinds) or f" (there are: {', '.join(self._kinds)})"
            cause = f"no installed plugin has the grader {name!r}{hint}"
            raise self._document.error(cause, *place, "type")
        names = [name for name in CHECKS if name in check]
        if len(names) == 1:
            return names[0]
        hint = "" if names else next(filter(None, (suggestion(str(k), CHECKS) for k in check)), "")
        cause = f"a check needs a type, or exactly one of {', '.join(CHECKS)}{hint}"
        raise self._document.error(cause, *place)

    def _folder(self, name: str | None, *steps: str | int) -> Path | None:
        if name is None:
            return None
        folder = self._document.file.parent / name
        if not os.path.isdir(folder):  # noqa: PTH112 - it never raises, whatever the name
            raise self._document.error(f"there is no folder {name}", *steps)
        return folder.resolve()
