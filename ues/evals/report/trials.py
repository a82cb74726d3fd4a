"""Saved trials for the page, read from the evidence store and shortened to keep the page small."""

import json
from contextlib import suppress
from typing import Any

from ues.context.store import EvidenceStore, MissingEvidenceError
from ues.errors import UesError
from ues.evals.live.saved_trial import NamedGrade, SavedTrial
from ues.files import MEGABYTE
from ues.redaction import Redactor
from ues.settings import Project
from ues.text import cut_middle, encodable

MAX_BYTES = 16 * MEGABYTE
MAX_TRIALS = 2000
MAX_STEPS = 400
MAX_STEP_CHARS = 4000
MAX_TEXT_CHARS = 100_000


class EmbeddedTrials:
    """The room goes to the trials that are added first."""

    def __init__(self, project: Project) -> None:
        self._store = EvidenceStore(project.root)
        self._redact = Redactor()
        self._room = MAX_BYTES
        self._count = 0
        self._is_cut = False

    def add(self, reference: str) -> dict[str, Any]:
        """Raises `UesError` with the reason if the trial cannot be shown."""
        if self._room <= 0 or self._count >= MAX_TRIALS:
            raise UesError("the page has no room for more transcripts; `ues show` prints it")
        try:
            saved = SavedTrial.load(self._store, reference)
        except MissingEvidenceError as error:
            cause = "it is not in this project's evidence store"
            raise UesError(f"{cause}; run `ues report` where the trials ran") from error
        except (UesError, OSError) as error:
            raise UesError("its record cannot be read; `ues show` says why") from error
        self._count += 1
        self._is_cut = False
        return {
            "prompt": self._text(saved.prompt, MAX_TEXT_CHARS),
            "steps": self._steps(saved),
            "diff": saved.files and self._text(saved.files.diff, MAX_TEXT_CHARS),
            "grades": [self._grade(each) for each in saved.grades],
            "isCut": self._is_cut,
        }

    def _steps(self, saved: SavedTrial) -> list[dict[str, Any]]:
        """Each call holds its result. Of a long transcript, both ends are kept."""
        steps: list[dict[str, Any]] = []
        waiting: dict[str | None, dict[str, Any]] = {}
        for step in saved.transcript:
            if step.kind == "result" and step.call_id in waiting:
                waiting.pop(step.call_id).update(result=step.text, ok=step.ok)
                continue
            steps.append({"kind": step.kind, "name": step.name, "text": step.text, "ok": step.ok})
            if step.kind == "call":
                waiting[step.call_id] = steps[-1]
        said = "".join(step.text for step in saved.transcript if step.kind == "message")
        if "".join(saved.answer.split()) not in "".join(said.split()):
            steps.append({"kind": "message", "text": saved.answer})
        if (extra := len(steps) - MAX_STEPS) > 0:
            self._is_cut = True
            steps[MAX_STEPS // 2 : -MAX_STEPS // 2] = [{"kind": "gap", "count": extra}]
        if saved.steps_left_out:
            steps.append({"kind": "gap", "count": saved.steps_left_out})
        for shown in steps:
            if shown["kind"] == "call":
                shown["text"] = _readable(shown["text"])
            texts = (key for key in ("name", "text", "result") if shown.get(key))
            shown.update({key: self._text(shown[key]) for key in texts})
            self._room -= 60  # its keys
        return steps

    def _grade(self, named: NamedGrade) -> dict[str, Any]:
        grade = named.grade
        return {
            **named.model_dump(include={"weight", "required", "turn"}),
            "grader": self._text(named.grader),
            "passed": grade.passed,
            "score": grade.score,
            "reason": self._text(grade.reason),
            "details": self._text(_lines({k: v for k, v in grade.details.items() if v != ""})),
        }

    def _text(self, text: str, limit: int = MAX_STEP_CHARS) -> str:
        """What looks like a secret was masked when the trial was saved."""
        text = self._redact.mask_known(encodable(text))
        self._is_cut |= len(text) > limit
        text = cut_middle(text, limit, f"\n[{len(text) - limit:,} characters left out]\n")
        self._room -= len(text.encode()) + 5 * text.count("<")
        return text


def _readable(arguments: str) -> str:
    """A call's JSON as a line for each argument, so that code keeps its line breaks."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(arguments), dict):
            return _lines(data)
    return arguments


def _lines(data: dict[str, Any]) -> str:
    def line(key: str, value: Any) -> str:
        text = value.rstrip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return f"{key}:\n{text}" if "\n" in text else f"{key}: {text}"

    return "\n".join(line(*item) for item in data.items())
