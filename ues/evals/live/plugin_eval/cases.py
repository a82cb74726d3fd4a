"""Reads the folder of a `claude plugin eval` case as a task."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from ues.documents import Document
from ues.errors import InputError, UesError, suggestion
from ues.evals.case import Case, CaseFile
from ues.evals.live.environment import Answers, Environment, SetUp
from ues.evals.live.graders.base import TaskContext
from ues.evals.live.plugin_eval.graders import GRADERS, PREFIX, CaseGrader, ToolUsedGrader
from ues.evals.live.skill_creator import input_files
from ues.evals.live.suite_files import SuiteFiles
from ues.evals.live.task import Task, Text
from ues.evals.triggers.formats import markdown
from ues.evals.triggers.plugin_evals import CASE_FILE, PROMPT_FILE, is_case
from ues.paths import resolve_inside
from ues.records import Record

_MANIFESTS = (".claude-plugin/plugin.json", "plugin.json")
_BODY_KEYS = {"regex": "pattern", "llm": "criteria", "baseline": "criteria"}
_SETUP_SECONDS = 600


class _Execution(Record):
    prompt: Text | None = None
    max_turns: int = Field(default=10, ge=1)
    timeout_seconds: float = Field(default=300, gt=0)
    append_system_prompt: str | None = None
    env: dict[Annotated[str, Field(pattern=r"^EVAL_[A-Z0-9_]*$")], str] = Field(
        default_factory=dict
    )
    # The profile and the command line decide these.
    model: object = None
    allowed_tools: object = None
    disallowed_tools: object = None
    artifact_publish: object = None
    growthbook_overrides: object = None


class _About(Record):
    plugins: tuple[Text, ...] | None = None
    tags: tuple[str, ...] = ()
    schema_version: object = None
    name: object = None
    description: object = None
    runs: object = None
    expected_outcome: object = None


class _Context(Record):
    scaffold_script: Text | None = None
    history_file: Text | None = None
    add_dirs: tuple[Text, ...] = ()


class _CaseYaml(_About):
    execution: _Execution = Field(default_factory=_Execution)
    context: _Context = Field(default_factory=_Context)
    graders: tuple[dict[str, Any], ...] = ()


class _Frontmatter(_About, _Execution):
    pass


def read_cases(file: CaseFile) -> list[Case]:
    assert file.planner
    if not is_case(file.path):  # the `case.yaml` beside a prompt
        return []
    return file.planner.trials_of([_Folder(file).task()])


class _Folder:
    def __init__(self, file: CaseFile) -> None:
        self._file = file
        self._folder = file.path.parent.resolve()
        yaml = file.path.with_name(CASE_FILE)
        self._yaml = Document.load(yaml) if yaml.is_file() else Document(yaml, {})
        self._case = self._yaml.validate(_CaseYaml)
        self._document, own = self._yaml, {}
        if file.path.name == PROMPT_FILE:
            fields, body = markdown(file.path)
            self._document = Document(file.path, fields)
            own = self._document.validate(_Frontmatter).model_dump(
                by_alias=False, exclude_unset=True
            )
            own |= {"prompt": body.strip()} if body.strip() else {}
        self._about = self._case.model_copy(update=own)
        self._execution = self._case.execution.model_copy(update=own)
        self._plugins = self._plugin_folders()

    def task(self) -> Task:
        folder, execution, context = self._folder, self._execution, self._case.context
        if not execution.prompt:
            raise InputError(self._file.path, "has no prompt")
        place = ("context", "add_dirs")
        fixture = input_files([*context.add_dirs], folder, self._yaml, place, "case")
        task = TaskContext(
            id=folder.name, prompt=execution.prompt, folder=folder, fixture=fixture, is_scored=True
        )
        graders = self._scored(list(self._graders(task)))
        read = {path.resolve() for grader in graders for path in grader.suite_paths(task)}
        answers = (*(folder / name for name in (PROMPT_FILE, CASE_FILE, "graders")), *sorted(read))
        return Task(
            **vars(task),
            document=self._document,
            steps=(),
            graders=graders,
            suite_files=SuiteFiles(folder, tuple(sorted(read))),
            skills=self._skills(),
            category=next(iter(self._about.tags), None),
            threshold=1,
            answers=answers,
            environment=Environment(
                env=execution.env,
                set_up=self._set_up(task, answers),
                timeout_seconds=execution.timeout_seconds,
                max_turns=execution.max_turns,
                instructions=execution.append_system_prompt,
            ),
            is_graded_as_it_is=True,
            defect=self._unsupported(),
        )

    def _graders(self, task: TaskContext) -> Iterator[CaseGrader]:
        found = [(self._yaml, ("graders", index)) for index in range(len(self._case.graders))]
        sources: list[tuple[Document, tuple[str | int, ...]]] = [*found]
        for file in sorted(self._folder.glob("graders/*.md")):
            fields, body = markdown(file)
            key = _BODY_KEYS.get(str(fields.get("type")))
            from_body = {key: body.strip()} if key and body.strip() else {}
            sources.append((Document(file, {"name": file.stem, **from_body, **fields}), ()))
        if not sources:
            raise InputError(self._file.path, "has no graders")
        for document, place in sources:
            kind = str(
                (self._case.graders[int(place[1])] if place else document.data).get("type", "")
            )
            if kind not in GRADERS:
                hint = suggestion(kind, GRADERS) or f" (there are: {', '.join(GRADERS)})"
                raise document.error(f"unknown type of grader {kind!r}{hint}", *place)
            grader = document.validate(GRADERS[kind], *place)
            if grader.weight == 0:
                raise document.error("should be above 0", *place, "weight")
            try:
                grader.check_task(task)
            except UesError as error:
                raise document.error(str(error), *place) from error
            yield grader.model_copy(update={"type": PREFIX + kind, "plugin": self._plugin_name()})

    def _scored(self, graders: list[CaseGrader]) -> tuple[CaseGrader, ...]:
        """Beside an arm without the plugin, what only the plugin can pass is not scored."""
        live = self._file.options.live
        only_shown = [*map(_is_indicator, graders)]
        if not live or live.mode == "ues" or all(only_shown):
            return tuple(graders)
        return tuple(
            grader.model_copy(update={"weight": 0}) if is_only_shown else grader
            for grader, is_only_shown in zip(graders, only_shown, strict=True)
        )

    def _set_up(self, task: TaskContext, answers: tuple[Path, ...]) -> SetUp | None:
        if not (name := self._case.context.scaffold_script):
            return None
        script = resolve_inside(self._folder, name)
        if not (script and script.is_file()):
            cause = f"there is no file {name} in the case's folder"
            raise self._yaml.error(cause, "context", "scaffold_script")
        return replace(
            SetUp.of(name, task, Answers(answers), _SETUP_SECONDS), words=["bash", str(script)]
        )

    def _plugin_folders(self) -> list[Path]:
        if self._about.plugins is None:
            above = self._folder.parents
            return [each for each in above if any((each / m).is_file() for m in _MANIFESTS)][:1]
        for name in self._about.plugins:
            if not os.path.isdir(self._folder / name):  # noqa: PTH112 - it never raises
                raise InputError(self._file.path, f"there is no folder {name}", place="plugins")
        return [(self._folder / name).resolve() for name in self._about.plugins]

    def _plugin_name(self) -> str | None:
        for file in (folder / name for folder in self._plugins[:1] for name in _MANIFESTS):
            if file.is_file() and isinstance(data := Document.load(file).data, dict):
                return str(data.get("name") or self._plugins[0].name)
        return None

    def _skills(self) -> tuple[str, ...] | None:
        if self._about.plugins is None:
            return None
        skills = self._file.skill_cases.catalog.all_skills
        own = (s for s in skills if any(map(s.folder.resolve().is_relative_to, self._plugins)))
        return tuple(skill.id for skill in own)

    def _unsupported(self) -> str | None:
        if self._case.context.history_file:
            return "UES cannot continue the conversation of a history_file"
        for folder in (self._folder, *self._folder.parents):
            if folder in self._plugins or not self._plugins:
                break
            if any(folder.glob("mocks/*/*.md")):
                return f"UES does not run the mocks of MCP servers, in {folder.name}/mocks"
        return None


def _is_indicator(grader: CaseGrader) -> bool:
    is_skill_call = isinstance(grader, ToolUsedGrader) and grader.tool == "Skill"
    return grader.arm == "with-only" or (is_skill_call and grader.arm != "both")
