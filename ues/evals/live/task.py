"""A task for an agent, and the file of tasks that users write."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from ues.documents import Document
from ues.evals.live.checks import Check
from ues.evals.live.grader import Grader, find_command
from ues.evals.live.workspace import Tree
from ues.records import Record, Steps

Text = Annotated[str, Field(min_length=1, pattern=r"\S")]


class TaskEntry(Record):
    id: Text
    prompt: Text
    category: str | None = None
    fixture: Text | None = None
    solution: Text | None = None
    grader: Text | Annotated[list[str], Field(min_length=1)] | None = None
    grader_timeout_seconds: float = Field(default=300, gt=0)
    fail_codes: tuple[Annotated[int, Field(gt=0)], ...] = (1,)
    checks: tuple[Check, ...] = ()
    expectations: tuple[Text, ...] = ()
    skills: tuple[str, ...] | None = None
    must_pass: bool = False

    @model_validator(mode="after")
    def _can_be_graded(self) -> Self:
        if not (self.grader or self.checks or self.expectations):
            raise ValueError("nothing grades this task; give it a grader, checks or expectations")
        return self


class TaskFile(Record):
    version: int = 1
    """The suite's own, as in the original."""
    description: str = ""
    skills: tuple[str, ...] | None = None
    tasks: list[TaskEntry] = Field(min_length=1)


@dataclass(frozen=True, kw_only=True)
class Task:
    id: str
    prompt: str
    document: Document
    steps: Steps
    fixture: Tree
    skills: tuple[str, ...] | None
    """Names of the skills under test; None is the whole catalog."""
    category: str | None = None
    solution: Tree | None = None
    """Laid over the fixture, it passes the grader."""
    grader: Grader | None = None
    checks: tuple[Check, ...] = ()
    expectations: tuple[str, ...] = ()
    """Prose, for a judge model."""
    must_pass: bool = False
    hidden: tuple[Path, ...] = ()
    """What holds the answers, and so must never reach the agent."""
    written_grader: object = None

    def definition(self) -> object:
        grader = self.grader
        return {
            "prompt": self.prompt,
            "fixture": self.fixture.content(),
            "grader": grader and [self.written_grader, grader.files.digests, grader.fail_codes],
            "checks": [check.model_dump(exclude_defaults=True) for check in self.checks],
            "expectations": self.expectations,
        }


def read_tasks(document: Document) -> list[Task]:
    file = document.validate(TaskFile)
    document.require_unique((entry.id for entry in file.tasks), "tasks")
    reader = _Reader(document, file.skills)
    return [reader.task(entry, ("tasks", index)) for index, entry in enumerate(file.tasks)]


class _Reader:
    def __init__(self, document: Document, skills: tuple[str, ...] | None) -> None:
        self._document = document
        self._skills = skills
        self._tree = cache(Tree.of_folder)

    def task(self, entry: TaskEntry, steps: Steps) -> Task:
        source = self._folder(entry.fixture, *steps, "fixture")
        solution = self._folder(entry.solution, *steps, "solution")
        fixture = self._tree(source) if source else Tree()
        grader = self._grader(entry, fixture, steps)
        scripts = grader.files.sources.values() if grader else ()
        hidden = (self._document.file.resolve(), *scripts, *filter(None, [solution]))
        for path in hidden:
            if source and path.is_relative_to(source):
                cause = f"holds {path.name}, which the agent must not see; move it out"
                raise self._document.error(cause, *steps, "fixture")
        return Task(
            id=entry.id,
            prompt=entry.prompt,
            document=self._document,
            steps=steps,
            fixture=fixture,
            skills=self._skills if entry.skills is None else entry.skills,
            category=entry.category,
            solution=self._tree(solution) if solution else None,
            grader=grader,
            checks=entry.checks,
            expectations=entry.expectations,
            must_pass=entry.must_pass,
            hidden=hidden,
            written_grader=entry.grader,
        )

    def _folder(self, name: str | None, *steps: str | int) -> Path | None:
        if name is None:
            return None
        folder = self._document.file.parent / name
        if not os.path.isdir(folder):  # noqa: PTH112 - it never raises, whatever the name
            raise self._document.error(f"there is no folder {name}", *steps)
        return folder.resolve()

    def _grader(self, entry: TaskEntry, fixture: Tree, steps: Steps) -> Grader | None:
        if entry.grader is None:
            return None
        try:
            command, files = find_command(entry.grader, self._document.file.parent, fixture)
        except ValueError as error:
            raise self._document.error(str(error), *steps, "grader") from error
        return Grader(command, files, entry.grader_timeout_seconds, entry.fail_codes)
