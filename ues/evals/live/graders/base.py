"""What a grader is given, what it returns, and the class that every grader extends."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

from pydantic import Field, JsonValue, StrictBool

from ues.agents.agent import ToolUse
from ues.errors import UesError
from ues.evals.live.workspace import Tree, text_in
from ues.records import Record

if TYPE_CHECKING:
    from ues.evals.live.graders.runner import CommandResult
    from ues.evals.live.saved_trial import Step


class Grade(Record):
    """One grader's result for one trial."""

    passed: StrictBool
    reason: str = ""
    """Shown when the trial fails."""
    score: float | None = Field(default=None, ge=0, le=1)
    """Partial credit. Without it, a pass scores 1 and a failure 0."""
    metrics: dict[str, float | None] = Field(default_factory=dict)
    """Values of metrics that are registered through `ues_metrics`, by name."""
    details: dict[str, JsonValue] = Field(default_factory=dict)
    """Added to the trial's evidence."""


@dataclass(frozen=True, kw_only=True)
class TaskContext:
    """The task that a grader belongs to."""

    id: str = ""
    prompt: str = ""
    later_prompts: tuple[str, ...] = ()
    """The user's messages after the first."""
    folder: Path = Path()
    """The folder of the task file, where the paths in a grader's settings start."""
    fixture: Tree = field(default_factory=Tree)
    fixture_folder: Path | None = None
    has_solution: bool = False
    has_set_up: bool = False
    is_scored: bool = False
    """Whether the task gives partial credit: it has a threshold, a weight or a scoring command."""


class Gaps(NamedTuple):
    """What a saved trial lacks, because it was too large or held a secret."""

    files: Sequence[str]
    answer: bool
    tool_uses: bool
    transcript: bool = False
    service: bool = False
    """The state of the service that set-up started is gone."""


class Services(Protocol):
    """What a live run provides to graders."""

    def run(self, work: "Work", command: Sequence[str], timeout: float) -> "CommandResult": ...

    def ask_judge(self, instructions: str, question: str) -> str: ...


@dataclass(frozen=True)
class Work:
    """What an agent left, said and used. With only a workspace, the agent did nothing."""

    workspace: Path
    changed: Sequence[str] = ()
    """The POSIX paths of the files that were added, edited or removed."""
    text: str = ""
    """The agent's final answer."""
    tool_uses: Sequence[ToolUse] = ()
    skills_loaded: Sequence[str] = ()
    is_text_cut: bool = False
    """Whether part of the answer is missing, so that it cannot show an absence."""
    transcript: "Sequence[Step] | None" = field(default=(), kw_only=True, repr=False)
    """Every message, call and result; None if some had to be cut."""
    turns: Sequence["Work"] = field(default=(), kw_only=True, repr=False)
    """In a task of several turns, the work of each so far."""
    changed_in_turn: Sequence[str] | None = field(default=None, kw_only=True)
    """For the work of one turn: what changed since the turn before it."""
    task: TaskContext = field(default_factory=TaskContext, kw_only=True)
    is_untouched: bool = field(default=False, kw_only=True)
    """True in the dry run on the fixture, before any agent has run."""
    services: Services | None = field(default=None, kw_only=True, repr=False)

    def read(self, name: str) -> str | None:
        """The text of a file of the workspace, or None. A link that leads out is not followed."""
        return text_in(self.workspace, name)

    def run(self, command: Sequence[str], *, timeout: float = 300) -> "CommandResult":
        """Run a command in the sandbox, on a copy of the workspace with the tests restored."""
        return self._services().run(self, command, timeout)

    def ask_judge(self, instructions: str, question: str) -> str:
        """The reply of the model that `--ues-judge` names. The grader must set `needs_judge`."""
        return self._services().ask_judge(instructions, question)

    def _services(self) -> Services:
        if self.services is None:
            raise UesError("only a grader of a task can run a command or ask the judge")
        return self.services


class Grader(Record):
    """Decides whether an agent's work passes. Its fields are its keys in a task file.

    Register a subclass through the hook `ues_graders`, and name it under a task's `checks` as
    `{type: NAME, ...}`. The trials of a task share one instance.
    """

    needs_events: ClassVar[bool] = False
    """Whether it looks at tool calls or skill loads, which a plain-text agent does not report."""
    needs_judge: ClassVar[bool] = False
    """Whether it calls `ask_judge`. It then runs last, and only if all other graders pass."""
    needs_skills: ClassVar[bool] = False
    """Whether it is left out of the trials without skills."""

    type: str = ""
    """The name under which the grader is registered."""
    turn: int | None = Field(default=None, ge=1)
    """In a task of several turns, the one whose work it grades. By default the whole trial."""
    weight: float | None = Field(default=None, ge=0, le=1e6)
    """Its share of the task's score. By default 1, or 0 if it is required."""
    required: bool | None = None
    """Whether the trial fails, with a score of 0, unless this grader passes."""

    @property
    def is_required(self) -> bool:
        return bool(self.required)

    @property
    def share(self) -> float:
        return float(not self.is_required) if self.weight is None else self.weight

    @abstractmethod
    def grade(self, work: Work) -> Grade:
        """Judge the work. Raise `UesError` if it cannot be judged, which is never a pass."""

    def check_task(self, task: TaskContext) -> None:
        """Raise `UesError` if the settings do not fit the task. Called when the file is read."""

    def check_tools(self, tools: Collection[str]) -> None:
        """Raise `UesError` if the settings do not fit an agent that has only these tools."""

    def is_affected_by(self, gaps: Gaps) -> bool:
        """Whether it cannot grade a saved trial that has these gaps."""
        return any(gaps._replace(transcript=False))

    def suite_paths(self, task: TaskContext) -> Iterator[Path]:
        """The files and folders of the suite that it reads.

        They are hidden from the agent, and the task's digest covers them with the rest of the
        task file's folder. A grader that yields nothing must read nothing of the suite.
        """
        yield task.folder
