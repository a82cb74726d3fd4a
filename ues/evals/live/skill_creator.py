"""Reads skill-creator's `evals/evals.json` as tasks."""

import os
from pathlib import Path, PurePath

from pydantic import BaseModel, ConfigDict, Field

from ues.documents import Document
from ues.errors import misspells, suggestion
from ues.evals.live.graders.judge import JudgeGrader
from ues.evals.live.suite_files import SuiteFiles
from ues.evals.live.task import Task, Text
from ues.evals.live.workspace import Tree
from ues.paths import is_plainly_relative, resolve_inside
from ues.records import Steps

_LISTS = ("expectations", "assertions", "files")


class _Assertion(BaseModel):
    text: Text


class _Eval(BaseModel):
    """Another tool's file, so keys that we do not read are no fault."""

    model_config = ConfigDict(extra="allow")

    id: int | str | None = None
    prompt: Text
    files: list[Text] = Field(default_factory=list)
    expected_output: str = ""
    expectations: list[Text | _Assertion] = Field(default_factory=list)
    assertions: list[Text | _Assertion] = Field(default_factory=list)

    def prose(self) -> tuple[str, ...]:
        listed = [*self.expectations, *self.assertions]
        texts = tuple(item if isinstance(item, str) else item.text for item in listed)
        return texts or tuple(filter(None, [self.expected_output.strip()]))


class _EvalFile(BaseModel):
    evals: list[_Eval] = Field(min_length=1)


def read_evals(document: Document, skill: str, folder: Path) -> list[Task]:
    """`folder` is the skill's, where the paths of input files start."""
    evals = document.validate(_EvalFile).evals
    ids = [str(index + 1 if entry.id is None else entry.id) for index, entry in enumerate(evals)]
    document.require_unique(ids, "evals")
    tasks = []
    for index, entry in enumerate(evals):
        steps = ("evals", index)
        for key in entry.model_extra or ():
            # With `expected_output` to fall back on, it would only weaken the grading.
            if misspells(key, _LISTS):
                raise document.error(f"unknown key {key!r}{suggestion(key, _LISTS)}", *steps, key)
        if not entry.prose():
            raise document.error("has no expectations and no expected_output to judge by", *steps)
        listing = "\n\nInput files: " + ", ".join(entry.files) if entry.files else ""
        tasks.append(
            Task(
                id=ids[index],
                prompt=entry.prompt + listing,
                folder=document.file.parent.resolve(),
                document=document,
                steps=steps,
                fixture=input_files(entry.files, folder, document, (*steps, "files"), "skill"),
                skills=(skill,),
                graders=(JudgeGrader(type="judge", expectations=entry.prose()),),
                suite_files=SuiteFiles(folder),
                answers=(document.file.resolve(),),
            )
        )
    return tasks


def input_files(
    names: list[str], folder: Path, document: Document, steps: Steps, owner: str
) -> Tree:
    """A fixture of the named files and folders, under their own paths. `owner` names the folder."""
    sources: dict[str, Path] = {}
    for index, name in enumerate(names):
        path, place = PurePath(name), (*steps, index)
        source = resolve_inside(folder, name)
        if not (source and is_plainly_relative(name)):
            raise document.error(f"should be a path inside the {owner}'s folder", *place)
        if not os.path.exists(source):  # noqa: PTH110 - it never raises, whatever the name
            raise document.error(f"there is no {name} in the {owner}'s folder", *place)
        if document.file.resolve().is_relative_to(source):
            raise document.error("holds the expectations, which the agent must not see", *place)
        sources |= {parent.as_posix(): source.parent for parent in reversed(path.parents[:-1])}
        sources[path.as_posix()] = source
        if source.is_dir():
            inner = Tree.of_folder(source).sources
            sources |= {f"{path.as_posix()}/{key}": file for key, file in inner.items()}
    return Tree.of(sources)
