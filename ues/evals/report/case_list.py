"""The cases as JSON, for the page's script to list. Every text in it is redacted."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import orjson

from ues.errors import UesError
from ues.evals.metrics import metric_named
from ues.evals.outcome import DRAW_KEY, Outcome, count
from ues.evals.report.content import MARKS, STANDINGS, Report, metric_label
from ues.evals.report.evidence import LABELS, DrawnEvidence
from ues.evals.report.groups import Group
from ues.evals.report.headline import standing
from ues.evals.report.images import EmbeddedImages
from ues.evals.report.visual_failure import visual_parts
from ues.evals.report.wording import spaced
from ues.redaction import MASK, is_credential
from ues.sandbox.backend import SandboxUsed
from ues.settings import Project

if TYPE_CHECKING:
    from ues.evals.report.trials import EmbeddedTrials

MAX_DEPTH = 4
_SKILLS = (*sorted(LABELS), "firedOutside")
_VISUAL = frozenset({"findings", "screenshots", "imageHashes"})
_DRAWN = {"prompt", "toolCalls", "notVerified", "notSaved", *MARKS, *_SKILLS, *_VISUAL}
_NO_FACTS = _DRAWN | {"acceptable", "outsideFile", "receipt", "savedTrial", "caseId", DRAW_KEY}
_OF_RECEIPT = (
    *("agent", "clientVersion", "model", "status", "failureClass"),
    *("usageCoverage", "costSource", "skillsLoaded"),
)
_ONLY_IF_ANY = ("toolCallsLeftOut", "cutShort", "mustPass")


class CaseList:
    def __init__(self, report: Report, project: Project, redact: Callable[[str], str]) -> None:
        self._report = report
        self._project = project
        self._redact = redact = cache(redact)
        self._fact_name = cache(lambda name: redact(spaced(name)))
        self._metric_name = cache(lambda name: redact(metric_label(metric_named(name))))
        self._images = EmbeddedImages(project)
        self._groups: dict[str, tuple[int, list[int]]] = {}

    def add_group(self, group: Group) -> int:
        """Make a group one that the page can list, and return its number."""
        label, copy = self._redact(group.label), 1
        # The address names a group by its label, and masking can make two labels the same.
        while self._groups.setdefault(label, (len(self._groups), group.cases))[1] != group.cases:
            copy += 1
            label = f"{self._redact(group.label)} ({copy})"
        return self._groups[label][0]

    def page_data(self) -> dict[str, Any]:
        return {
            "cases": [self._case(result) for result in self._report.cases],
            "groups": [(label, cases) for label, (_, cases) in self._groups.items()],
            "images": self._images.by_hash,
            "standings": STANDINGS,
            "arms": self._report.arms,
        }

    @cached_property
    def _trials(self) -> "EmbeddedTrials":
        from ues.evals.report.trials import EmbeddedTrials

        return EmbeddedTrials(self._project)

    def _case(self, result: Outcome) -> dict[str, Any]:
        redact = self._redact
        evidence: DrawnEvidence = result.evidence  # type: ignore[assignment]
        marks = [mark for mark in MARKS if result.evidence.get(mark)]
        parts: dict[str, Any] = {
            "suite": redact(result.suite),
            "kind": redact(result.kind),
            "arm": result.mode,
            "standing": standing(result),
            "marks": [*marks, "synthetic"] if result.source == "synthetic" else marks,
            "change": result.mode == "ues" and self._report.changes.get(result.task),
            "prompt": redact(evidence.get("prompt", "")),
            "message": redact(result.message),
            "skills": {
                key: list(map(redact, names))
                for key in _SKILLS
                if (names := result.evidence.get(key))
            },
            "facts": self._facts(result),
            "metrics": {
                self._metric_name(name): None if value is None else float(value)
                for name, value in result.metrics.items()
            },
        }
        if "savedTrial" in evidence or "receipt" in evidence:
            parts |= self._saved_trial(evidence)
        if "trial" not in parts:
            parts["calls"] = [
                (redact(call["name"]), redact(call["arguments"]), call["ok"])
                for call in evidence.get("toolCalls", ())
            ]
        if not _VISUAL.isdisjoint(evidence):
            parts |= visual_parts(result, self._images, redact)
        return {"id": redact(result.id)} | {name: part for name, part in parts.items() if part}

    def _saved_trial(self, evidence: DrawnEvidence) -> dict[str, Any]:
        if "savedTrial" not in evidence:
            return {"noTrial": self._redact(evidence.get("notSaved", "it was not saved"))}
        try:
            return {"trial": self._trials.add(evidence["savedTrial"])}
        except UesError as error:
            return {"noTrial": str(error)}

    def _facts(self, result: Outcome) -> dict[str, str]:
        evidence, ablation = result.evidence, self._report.ablation
        facts = {key: evidence[key] for key in evidence if key not in _NO_FACTS}
        if receipt := evidence.get("receipt"):
            facts |= {key: receipt[key] for key in _OF_RECEIPT if receipt.get(key)}
            facts["sandbox"] = receipt.get("sandbox") and _sandbox(receipt["sandbox"])
        facts |= {"judgedBy": result.judge, "mustPass": result.must_pass}
        if ablation and (before := ablation.reference.tasks.get(result.task)):
            facts["inTheReference"] = f"passed {count(before, 'passed')} of {len(before)}"
        return {
            self._fact_name(name): self._redact(text)
            for name, value in facts.items()
            if (value or name not in _ONLY_IF_ANY) and (text := _as_text(value, name))
        }


def _sandbox(stored: Any) -> Any:
    try:
        return _described_sandbox(orjson.dumps(stored))
    except (TypeError, ValueError):
        return stored


@cache
def _described_sandbox(stored: bytes) -> str:
    return str(SandboxUsed.model_validate_json(stored))


def _as_text(value: Any, name: str = "", depth: int = 0) -> str:
    """Not as JSON, whose escapes would hide a secret from redaction."""
    if isinstance(value, str):
        return MASK if is_credential(name, value) else value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
    if not isinstance(value, list | dict):
        return "" if value is None else f"{value:,}"
    if depth == MAX_DEPTH:
        return "..."
    if isinstance(value, dict):
        texts = ((key, _as_text(inner, key, depth + 1)) for key, inner in value.items())
        return ", ".join(f"{key}: {text}" for key, text in texts if text)
    separator = "\n" if value and isinstance(value[0], dict) else ", "
    return separator.join(_as_text(inner, name, depth + 1) for inner in value)
