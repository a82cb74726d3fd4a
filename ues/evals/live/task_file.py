"""The file of tasks that users write."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, ConfigDict, Field, SkipValidation, model_validator

from ues.agents.mcp_servers import McpServer, ServerName
from ues.documents import Document
from ues.errors import UesError, counted, suggestion
from ues.evals.live.environment import (
    Answers,
    Environment,
    SetUp,
    Variables,
    files_of,
    servers_in_fixture,
)
from ues.evals.live.fixtures import GitFixture, read_fixture
from ues.evals.live.graders.base import Grader, TaskContext
from ues.evals.live.graders.checks import (
    CHECKS,
    NOT_NULL,
    ChangedCheck,
    FileCheck,
    OutputCheck,
    SkillCheck,
    ToolCheck,
)
from ues.evals.live.graders.command import Command, CommandGrader, FailCodes
from ues.evals.live.graders.plan_tests import PlanTests
from ues.evals.live.suite_files import SuiteFiles, mentioned, scripts_and_helpers
from ues.evals.live.task import Task, Text
from ues.evals.live.workspace import Tree
from ues.plugins import registered
from ues.records import Record, Steps
from ues.sandbox.containers.image import Image
from ues.settings import Project
from ues.workflow.plans.effort import kind_of
from ues.workflow.plans.plan import PlanFile

MAX_TURNS = 50


class NamedGrader(Record):
    """Any registered grader. The other keys are its settings."""

    model_config = ConfigDict(extra="allow")

    type: Text


# Describes the file to editors. Which grader validates an entry is known only with the plugins.
_CheckEntry = SkipValidation[
    FileCheck | ChangedCheck | OutputCheck | ToolCheck | SkillCheck | NamedGrader
]


class Turn(Record):
    """A later message of the user, with the checks that follow the agent's reply to it."""

    prompt: Text
    checks: tuple[_CheckEntry, ...] = ()


def _as_turn(entry: object) -> object:
    return {"prompt": entry} if isinstance(entry, str) else entry


def _as_fixture(entry: object) -> object:
    """Validated apart, so that a mistake in one form is not reported as a misfit of the other."""
    return GitFixture.model_validate(entry) if isinstance(entry, dict) else entry


class TaskEntry(Record):
    id: Text
    prompt: Text | None = None
    turns: tuple[
        Annotated[Turn, BeforeValidator(_as_turn, json_schema_input_type=Turn | Text)], ...
    ] = Field(default=(), max_length=MAX_TURNS - 1)
    plan: Text | None = None
    """A plan file of the suite. The trial runs it as `ues run` does."""
    category: str | None = None
    fixture: Annotated[Text | GitFixture | None, BeforeValidator(_as_fixture)] = None
    image: Text | None = None
    """A container image: its name, or the path to a Dockerfile or to its folder."""
    setup: Command | None = None
    """Run in the workspace before the agent. What it leaves running lasts for the trial."""
    setup_timeout_seconds: float = Field(default=600, gt=0)
    env: Variables = Field(default_factory=dict)
    timeout_seconds: float | None = Field(default=None, gt=0)
    """For the agent, over all turns. The profile's limit holds if it is shorter."""
    mcp_servers: dict[ServerName, McpServer] | None = None
    """By default those of the fixture's `.mcp.json`."""
    solution: Text | None = None
    grader: Annotated[Command | None, NOT_NULL] = None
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
        if not (self.prompt or self.plan):
            raise ValueError("the key 'prompt' is missing")
        if self.plan and (self.prompt or self.turns):
            raise ValueError("a plan holds the prompts, so the task takes no prompt and no turns")
        if self.plan and self.image:
            raise ValueError("a plan cannot run in a task's image")
        is_checked = self.checks or any(turn.checks for turn in self.turns)
        if not (self.grader or is_checked or self.expectations or self.plan):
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


def read_tasks(document: Document, project: Project | None = None) -> list[Task]:
    """`project` keeps the clones of git fixtures; by default it is the current one."""
    file = document.validate(TaskFile)
    document.require_unique((entry.id for entry in file.tasks), "tasks")
    reader = _Reader(document, file, project)
    return [reader.task(entry, ("tasks", index)) for index, entry in enumerate(file.tasks)]


def _gives_partial_credit(grader: Grader) -> bool:
    return grader.weight is not None or (isinstance(grader, CommandGrader) and grader.scored)


def _require_turn(grader: Grader, task: TaskContext) -> None:
    turns = len(task.later_prompts) + 1
    if grader.turn and (turns == 1 or grader.turn > turns):
        raise UesError(f"turn is {grader.turn}, and the task has {counted(turns, 'turn')}")


class _Reader:
    def __init__(self, document: Document, file: TaskFile, project: Project | None) -> None:
        self._project = project
        self._document = document
        self._file = document.file.resolve()
        self._skills = file.skills
        self._tree = cache(read_fixture)
        self._images = cache(Image.named)
        self._shared: dict[SuiteFiles, SuiteFiles] = {}
        self._kinds: dict[str, type[Grader]] = registered("ues_graders")
        solutions = filter(None, (entry.solution for entry in file.tasks))
        self._solutions = {Path(os.path.realpath(self._file.parent / name)) for name in solutions}
        self._not_for_graders = {self._file} | {
            folder
            for index, entry in enumerate(file.tasks)
            for key in ("fixture", "solution")
            if (folder := self._folder(getattr(entry, key), "tasks", index, key))
        }

    def task(self, entry: TaskEntry, steps: Steps) -> Task:
        source = self._folder(entry.fixture, *steps, "fixture")
        if isinstance(entry.fixture, GitFixture):
            with self._blaming(*steps, "fixture"):
                root = (self._project or Project.find()).root
                source = entry.fixture.checkout(self._file.parent, root)
        plan = self._plan(entry.plan, steps) if entry.plan else None
        solution = self._folder(entry.solution, *steps, "solution")
        context = TaskContext(
            id=entry.id,
            prompt=plan.plan.goal if plan else entry.prompt or "",
            later_prompts=tuple(turn.prompt for turn in entry.turns),
            folder=self._document.file.parent.resolve(),
            fixture=self._tree(source) if source else Tree(),
            fixture_folder=source,
            has_set_up=entry.setup is not None,
            has_solution=solution is not None,
        )
        graders = []
        for grader, place in self._graders(entry, steps):
            with self._blaming(*place):
                _require_turn(grader, context)
                grader.check_task(context)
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
        if source and isinstance(entry.fixture, GitFixture):
            with self._blaming(*steps, "fixture"):
                entry.fixture.require_without(answers, self._file.parent, source)
        suite_files = SuiteFiles.of(context.folder, named, self._not_for_graders)
        environment = self._environment(entry, context, named)
        if entry.image:
            with self._blaming(*steps, "image"):
                environment = replace(environment, image=self._image(entry.image, answers))
        if plan and (
            tests := PlanTests.of(plan.plan, context.fixture, entry.grader_timeout_seconds)
        ):
            graders.append(tests)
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
            environment=environment,
            plan=plan,
            answers=answers,
        )

    def _environment(
        self, entry: TaskEntry, task: TaskContext, graded_by: set[Path]
    ) -> Environment:
        servers = servers_in_fixture(task) if entry.mcp_servers is None else entry.mcp_servers
        set_up, answers = None, Answers({self._file, *graded_by, *self._solutions})
        if entry.setup or servers:
            names = " ".join(os.path.relpath(path, task.folder) for path in graded_by)
            answers = answers._replace(doubtful=mentioned(names, task.folder, ()).roots)
        if entry.setup:
            set_up = SetUp.of(entry.setup, task, answers, entry.setup_timeout_seconds)
        return Environment(
            env=entry.env,
            set_up=set_up,
            servers=servers,
            server_files=files_of(servers, task, answers),
            timeout_seconds=entry.timeout_seconds,
        )

    def _image(self, text: str, answers: Iterable[Path]) -> Image:
        image = self._images(text, self._file.parent)
        for path in answers if isinstance(image.source, Path) else ():
            if path.is_relative_to(Path(image.source).parent):
                cause = "which the agent must not see; give the Dockerfile a folder of its own"
                raise UesError(f"the image's folder holds {path.name}, {cause}")
        return image

    def _plan(self, name: str, steps: Steps) -> PlanFile:
        file = self._document.file.parent / name
        if not os.path.isfile(file):  # noqa: PTH113 - it never raises, whatever the name
            raise self._document.error(f"there is no file {name}", *steps, "plan")
        source = PlanFile.load(file)
        for error in source.errors():
            raise error
        if all(kind_of(task) == "deterministic" for task in source.plan.tasks):
            raise self._document.error("none of its tasks needs an agent", *steps, "plan")
        return source

    @contextmanager
    def _blaming(self, *place: str | int) -> Iterator[None]:
        try:
            yield
        except UesError as error:
            raise self._document.error(str(error), *place) from error

    def _graders(self, entry: TaskEntry, steps: Steps) -> Iterator[tuple[Grader, Steps]]:
        """Each with its place in the file. `grader` and `expectations` are short forms."""
        lists: list[tuple[Steps, Sequence[object], dict[str, int]]] = [
            ((*steps, "turns", index), turn.checks, {"turn": index + 2})
            for index, turn in enumerate(entry.turns)
        ]
        for owner, checks, turn in (*lists, (steps, entry.checks, {})):
            for index, check in enumerate(checks):
                place = (*owner, "checks", index)
                name = self._kind_of(check, place)
                grader = self._document.validate(self._kinds[name], *place)
                yield grader.model_copy(update={**turn, "type": name}), place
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

    def _folder(self, name: str | GitFixture | None, *steps: str | int) -> Path | None:
        if isinstance(name, GitFixture):
            # Its later commits may hold the answer. The project's own repository is closed anyway.
            repository = name.local(self._file.parent)
            return None if repository and self._file.is_relative_to(repository) else repository
        if name is None:
            return None
        folder = self._document.file.parent / name
        if not os.path.isdir(folder):  # noqa: PTH112 - it never raises, whatever the name
            raise self._document.error(f"there is no folder {name}", *steps)
        return folder.resolve()
