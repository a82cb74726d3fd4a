"""The cases as JSON, for the page's script to list. Every text in it is redacted."""

import base64
from collections.abc import Callable, Iterator
from typing import Any

from ues.errors import UesError
from ues.evals.metrics import metric_named
from ues.evals.outcome import Outcome, count
from ues.evals.report.content import STANDINGS, Report
from ues.evals.report.evidence import DrawnEvidence, Screenshot, VisualFinding
from ues.evals.report.headline import standing
from ues.evals.report.images import read_pinned
from ues.evals.report.wording import spaced
from ues.files import MEGABYTE
from ues.redaction import MASK, is_credential
from ues.settings import Project

MAX_EMBEDDED_BYTES = 48 * MEGABYTE
MAX_DEPTH = 4
_DRAWN = {"toolCalls", "findings", "screenshots", "imageHashes"}
_LEFT_OUT = {"acceptable", "outsideFile", "receipt"}
_OF_RECEIPT = ("agent", "model", "status", "failureClass", "usageCoverage", "skillsLoaded")


class CaseList:
    def __init__(self, report: Report, project: Project, redact: Callable[[str], str]) -> None:
        self._report = report
        self._project = project
        self._redact = redact
        self._images: dict[str, dict[str, Any]] = {}
        self._room = MAX_EMBEDDED_BYTES

    def page_data(self) -> dict[str, Any]:
        cases = [self._case(result) for result in self._report.cases]
        return {"cases": cases, "images": self._images, "standings": STANDINGS}

    def _case(self, result: Outcome) -> dict[str, Any]:
        redact = self._redact
        evidence: DrawnEvidence = result.evidence  # type: ignore[assignment]
        hashes = evidence.get("imageHashes", {})
        is_compared = result.mode == "ues"
        parts = {
            "id": redact(result.id),
            "suite": redact(result.suite),
            "kind": redact(result.kind),
            "standing": standing(result),
            "synthetic": result.source == "synthetic",
            "change": is_compared and self._report.changes.get(result.task),
            "message": redact(result.message),
            "facts": [(redact(name), redact(text)) for name, text in self._facts(result)],
            "calls": [
                (redact(call["name"]), redact(call["arguments"]), call["ok"])
                for call in evidence.get("toolCalls", ())
            ],
            "findings": [self._finding(found, hashes) for found in evidence.get("findings", ())],
            "shots": [self._shot(shot, hashes) for shot in evidence.get("screenshots", ())],
        }
        return {name: part for name, part in parts.items() if part or name == "id"}

    def _facts(self, result: Outcome) -> Iterator[tuple[str, str]]:
        evidence, ablation = result.evidence, self._report.ablation
        facts = {key: evidence[key] for key in evidence if key not in _DRAWN | _LEFT_OUT}
        facts |= {key: evidence["receipt"].get(key) for key in _OF_RECEIPT if "receipt" in evidence}
        facts |= {"judgedBy": result.judge, "mustPass": result.must_pass or None}
        facts["toolCallsLeftOut"] = evidence.get("toolCallsLeftOut") or None
        if ablation and (before := ablation.reference.tasks.get(result.task)):
            facts["inTheReference"] = f"passed {count(before, 'passed')} of {len(before)}"
        for name, value in facts.items():
            if text := _as_text(value, name):
                yield spaced(name), text
        for name, value in result.metrics.items():
            yield metric_named(name).label, "not measured" if value is None else _as_text(value)

    def _finding(self, finding: VisualFinding, hashes: dict[str, str]) -> dict[str, Any]:
        return {
            "key": self._redact(finding["key"]),
            "fix": self._redact(finding["fix"]),
            "crop": finding["crop"] and self._image(finding["crop"], hashes),
        }

    def _shot(self, shot: Screenshot, hashes: dict[str, str]) -> dict[str, Any]:
        named = shot["images"]
        return {
            "id": self._redact(shot["id"]),
            "images": {
                role: self._image(named[role], hashes)
                for role in ("expected", "actual", "diff")
                if role in named
            },
            "boxes": [
                [region["box"].get(side) or 0 for side in ("x", "y", "width", "height")]
                for region in shot.get("regions", ())
            ],
        }

    def _image(self, name: str, hashes: dict[str, str]) -> dict[str, str]:
        """Its key among the page's images, or why it is not there."""
        sha256 = hashes.get(name, "")
        try:
            if sha256 not in self._images:
                self._images[sha256] = self._embedded(name, sha256)
        except UesError as error:
            return {"missing": self._redact(f"{name} is not shown: {error}")}
        return {"key": sha256}

    def _embedded(self, name: str, sha256: str) -> dict[str, Any]:
        if self._room <= 0:
            raise UesError(f"the report already has {MAX_EMBEDDED_BYTES // MEGABYTE} MB of images")
        png = read_pinned(name, sha256, self._project)
        self._room -= len(png)
        size = {"width": int.from_bytes(png[16:20]), "height": int.from_bytes(png[20:24])}
        return {"base64": base64.b64encode(png).decode(), **size}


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
