"""A task for an agent, whichever kind of file it came from."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ues.documents import Document
from ues.evals.live.environment import Environment
from ues.evals.live.graders.base import Grader, TaskContext
from ues.evals.live.graders.checks import (
    Check,
)
from ues.evals.live.graders.command import CommandGrader
from ues.evals.live.graders.judge import JudgeGrader
from ues.evals.live.suite_files import SuiteFiles, scripts_and_helpers
from ues.evals.live.workspace import Tree, portable_digest
from ues.hashing import json_digest
from ues.records import Steps
from ues.workflow.plans.plan import PlanFile

DIGEST_VERSION = 2

Text = Annotated[str, Field(min_length=1, pattern=r"\S")]


@dataclass(frozen=True, kw_only=True)
class Task(TaskContext):
    document: Document
    steps: Steps
    graders: tuple[Grader, ...]
    suite_files: SuiteFiles
    skills: tuple[str, ...] | None
    """Names of the skills under test; None is the whole catalog."""
    skill_folders: Mapping[str, Path] | None = None
    """In place of `skills`, for a task that brings its own."""
    category: str | None = None
    solution: Tree | None = None
    """Copied over the fixture, it passes the task's commands."""
    editable: tuple[str, ...] = ()
    must_pass: bool = False
    threshold: float | None = None
    environment: Environment = field(default_factory=Environment)
    plan: PlanFile | None = None
    """Run as a workflow, in place of a single session."""
    is_graded_as_it_is: bool = False
    """As `claude plugin eval` does: with no dry run, and even if the agent used up its turns."""
    defect: str | None = None
    """Why no trial of it can be judged."""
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
        parts = {"threshold": self.threshold, **self._later_inputs, **self.environment.definition()}
        return {key: value for key, value in parts.items() if value}

    @property
    def _later_inputs(self) -> dict[str, object]:
        return {"turns": self.later_prompts, "plan": self.plan and self.plan.document.data}

    def starting_point(self, fixture: Tree) -> str:
        """A digest of what the agent was asked and given. Its work answers no other task."""
        given = self.environment.definition() | self._later_inputs
        names = ("setup", "env", "mcpServers", "instructions", "image", *self._later_inputs)
        later = [[name, given[name]] for name in names if given[name]]
        return json_digest([self.prompt, fixture.portable_digests, *later])

    def digest_of(self, grader: Grader) -> str:
        """The same for as long as the grader would give the same work the same grade."""
        plain = grader.model_copy(update={"weight": None, "required": None})
        return json_digest([_grader_definition(plain), self.editable, self.suite_files.digest])[:16]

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


def _grader_definition(grader: Grader) -> object:
    settings = grader.model_dump(mode="json", exclude_defaults=True, exclude={"type", "new"})
    kind = type(grader)
    if kind.__module__.startswith("ues."):
        # A time limit is no part of what a task asks.
        return {key: value for key, value in settings.items() if key != "timeoutSeconds"}
    # A plugin's grader can be weakened like any script.
    return [grader.type, settings, portable_digest(Path(inspect.getfile(kind)).resolve())]
