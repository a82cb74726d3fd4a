"""What a trial keeps in the evidence store: its transcript, its changes and its grading."""

import json
from pathlib import Path
from typing import Any, Literal

from ues.agents.agent import AgentRun, ToolUse
from ues.agents.events import Event, Hinted, Said, SkillLoaded, ToolCalled, ToolReturned
from ues.agents.receipt import Receipt
from ues.context.store import TRIAL_KIND, EvidenceStore
from ues.documents import Document, parse_json
from ues.evals.live.graders.base import Grade
from ues.evals.live.saved_files import SavedFiles
from ues.evals.outcome import Status
from ues.records import Record
from ues.redaction import Redactor

FORMAT_VERSION = 1
EVIDENCE_KEY = "savedTrial"
MAX_STEPS = 20_000
MAX_STEP_CHARS = 50_000
MAX_TRANSCRIPT_CHARS = 4_000_000
_SHORT_STEP_CHARS = 200
_MAX_ANSWER_CHARS = 1_000_000


class Step(Record):
    """One event of a transcript."""

    kind: Literal["message", "call", "result", "skill", "hint", "prompt"]
    text: str = ""
    """What was said, the arguments of a call as JSON, or a tool's output."""
    name: str | None = None
    """Of the tool or the skill."""
    call_id: str | None = None
    ok: bool | None = None


class NamedGrade(Record):
    grader: str
    grade: Grade
    weight: float = 1
    required: bool = False
    turn: int | None = None
    digest: str = ""
    """Of the grader, as `Task.digest_of` gives it."""


class SavedTurn(Record):
    """What the checks of one turn saw."""

    answer: str
    is_answer_cut: bool
    tool_uses: list[ToolUse]
    masked: list[str]
    skills_loaded: list[str]
    files: SavedFiles
    changed_in_turn: list[str]


class SavedTrial(Record):
    """Every text in it is redacted."""

    kind: Literal["ues-trial"] = "ues-trial"
    format_version: Literal[1] = 1
    case: str
    task_file: str
    prompt: str
    starting_point: str
    """A digest of the prompt and the fixture. The work answers no other task."""
    receipt: Receipt
    transcript: list[Step]
    steps_left_out: int = 0
    answer: str
    is_answer_cut: bool = False
    tool_uses: list[ToolUse]
    """As the checks saw them."""
    masked: list[Literal["answer", "toolUses", "transcript"]] = []  # noqa: RUF012 - pydantic copies it
    """The parts that differ from what the graders saw, since they held a secret."""
    files: SavedFiles | None = None
    """None if the work was not graded, as when the agent did not finish."""
    turns: list[SavedTurn] = []  # noqa: RUF012
    had_service: bool = False
    status: Status
    message: str
    grades: list[NamedGrade] = []  # noqa: RUF012

    @classmethod
    def load(cls, store: EvidenceStore, reference: str) -> "SavedTrial":
        name = Path(reference)
        document = Document(name, parse_json(store.read(reference), name))
        document.refuse_newer("formatVersion", FORMAT_VERSION)
        return document.validate(cls)

    def save(self, store: EvidenceStore) -> str:
        """Returns its reference."""
        return store.put(self.model_dump(mode="json"), kind=TRIAL_KIND, summary=self.case).ref


class TranscriptRecorder:
    """Keeps a run's events in bounded memory. Past the limit, it keeps only the start of each."""

    def __init__(self, redact: Redactor) -> None:
        self.steps: list[Step] = []
        self.left_out = 0
        self._redact = redact
        self._room = MAX_TRANSCRIPT_CHARS
        self.exact: list[Step] | None = []
        """The same steps whole and unmasked, for graders. None once they are too many to hold."""
        self._exact_room = 4 * MAX_TRANSCRIPT_CHARS

    @property
    def has_events(self) -> bool:
        return any(step.kind != "prompt" for step in self.steps)

    def add_prompt(self, text: str) -> None:
        """A message of the user after the first, or the prompt of a workflow's session."""
        self._keep("prompt", text)

    def add(self, event: Event) -> None:
        match event:
            case Said() | ToolCalled() | ToolReturned() if len(self.steps) >= MAX_STEPS:
                self.left_out += 1
                self.exact = None
            case Said(text):
                self._keep("message", text)
            case Hinted(text):
                self._keep("hint", text)
            case SkillLoaded(name):
                self._keep("skill", name=name)
            case ToolCalled(call_id, name, arguments):
                masked = _strings_masked(arguments, self._redact, self._limit)
                text = json.dumps(masked, ensure_ascii=False)
                exact = json.dumps(arguments, ensure_ascii=False)
                self._keep("call", text, exact, name=name, call_id=call_id)
            case ToolReturned(call_id, ok, output):
                self._keep("result", output, call_id=call_id, ok=ok)

    @property
    def _limit(self) -> int:
        return MAX_STEP_CHARS if self._room > 0 else _SHORT_STEP_CHARS

    def _keep(self, kind: str, text: str = "", exact: str = "", **more: str | bool) -> None:
        self._exact_room -= len(exact or text)
        if self.exact is None or self._exact_room < 0:
            self.exact = None
        else:
            self.exact.append(Step.model_construct(None, kind=kind, text=exact or text, **more))
        text = self._redact(text, 2 * self._limit if kind == "call" else self._limit)
        self._room -= len(text)
        for key, value in more.items():
            more[key] = self._redact(value, _SHORT_STEP_CHARS) if isinstance(value, str) else value
        self.steps.append(Step.model_validate({"kind": kind, "text": text, **more}))


def run_fields(run: AgentRun, redact: Redactor) -> dict[str, Any]:
    """The fields of a `SavedTrial` or a `SavedTurn` that come from the agent's run."""
    answer = redact(run.text, _MAX_ANSWER_CHARS)
    uses = [
        ToolUse(redact(use.name), redact(use.arguments, MAX_STEP_CHARS), use.ok)
        for use in run.tool_uses
    ]
    differs = {"answer": answer != run.text, "toolUses": uses != list(run.tool_uses)}
    return {
        "answer": answer,
        "is_answer_cut": run.is_text_cut,
        "tool_uses": uses,
        "masked": [part for part, is_different in differs.items() if is_different],
    }


def _strings_masked(arguments: dict[str, Any], redact: Redactor, limit: int) -> dict[str, Any]:
    """Before serialising, since an escape can hide a secret."""
    return {
        key: redact(value, limit) if isinstance(value, str) else redact.data(value, key)
        for key, value in arguments.items()
    }
