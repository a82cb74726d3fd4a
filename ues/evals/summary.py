"""The summary of a run: the original's `eval-report` shape, every outcome, and provenance."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from math import fsum
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ues.evals.provenance import Provenance
from ues.evals.results import CaseResult
from ues.files import write_atomically

KIND = "ues-summary"
FORMAT_VERSION = 1


class Mean(NamedTuple):
    key: str
    """Its name under `modes.ues`."""
    coverage: str
    """Its name under `telemetryCoverage`."""


MEANS = {
    "durationMs": Mean("avgDurationMs", "duration"),
    "toolCalls": Mean("avgToolCalls", "tools"),
    "totalTokens": Mean("avgTokens", "tokens"),
    "initialInputTokens": Mean("avgInitialInputTokens", "initialInputTokens"),
    "inputTokens": Mean("avgInputTokens", "inputTokens"),
    "cachedInputTokens": Mean("avgCachedInputTokens", "cachedInputTokens"),
    "outputTokens": Mean("avgOutputTokens", "outputTokens"),
    "cost": Mean("avgCost", "cost"),
    "cacheableRatio": Mean("avgCacheableRatio", "cacheableRatio"),
    "repeatedStableChars": Mean("avgRepeatedStableChars", "repeatedStableChars"),
    "repeatedStableRatio": Mean("avgRepeatedStableRatio", "repeatedStableRatio"),
    "evidenceReuseRatio": Mean("avgEvidenceReuseRatio", "evidenceReuseRatio"),
    "visualRepairAttempts": Mean("avgVisualRepairAttempts", "visualRepairAttempts"),
    "contextExpansions": Mean("avgContextExpansions", "contextExpansions"),
    "modelEscalations": Mean("avgModelEscalations", "modelEscalations"),
}


def summarise(results: Iterable[CaseResult], provenance: Provenance) -> dict[str, Any]:
    """Holds no time and no order of arrival, so equal runs give equal bytes."""
    from ues.evals.live.figures import live_figures
    from ues.evals.triggers.figures import trigger_figures

    ordered = sorted(results, key=lambda result: result["id"])
    modes = {mode: mode_figures(rows) for mode, rows in grouped(ordered, "mode").items()}
    modes.setdefault("ues", mode_figures([]))
    rates: list[Any] = [modes.get(mode, {}).get("passRate") for mode in ("ues", "baseline")]
    return {
        "schemaVersion": 1,
        "kind": KIND,
        "formatVersion": FORMAT_VERSION,
        "provenance": provenance,
        "totalResults": len(ordered),
        "modes": modes,
        "passRateDelta": None if None in rates else rates[0] - rates[1],
        "triggers": trigger_figures(ordered),
        "live": live_figures(ordered),
        "byTask": {
            task: {mode: _pass_rate(rows) for mode, rows in grouped(trials, "mode").items()}
            for task, trials in grouped(ordered, "task").items()
        },
        "cases": ordered,
    }


def mode_figures(results: Sequence[CaseResult]) -> dict[str, Any]:
    """Each mean is over the runs that have the value, and its coverage is their share."""
    statuses = Counter(result["status"] for result in results)
    figures = {**_pass_rate(results), "failed": statuses["failed"], "errors": statuses["error"]}
    if statuses["error"] == len(results):
        figures["passRate"] = None  # nothing was judged, which is not the same as nothing passed
    runs: list[Any] = [result["metrics"] for result in results if is_run(result)]
    coverage = {}
    for metric, names in MEANS.items():
        values = [run[metric] for run in runs if run.get(metric) is not None]
        figures[names.key] = mean(values)
        coverage[names.coverage] = len(values) / len(runs) if runs else 0
    bases = {result["tokenBasis"] for result in results} - {None}
    return {
        **figures,
        "runs": len(runs),
        "tokenBasis": "mixed" if len(bases) > 1 else next(iter(bases), None),
        "telemetryCoverage": coverage,
    }


def grouped(
    results: Iterable[CaseResult], key: Literal["mode", "task", "suite"]
) -> dict[str, list[CaseResult]]:
    groups: dict[str, list[CaseResult]] = {}
    for result in results:
        groups.setdefault(result[key], []).append(result)
    return groups


def is_run(result: CaseResult) -> bool:
    """Whether a case spends context, as an episode or an agent does and a lint check does not."""
    return bool(result["metrics"])


def mean(values: Sequence[float]) -> float | None:
    return fsum(values) / len(values) if values else None


def write_summary(summary: dict[str, Any], file: Path) -> None:
    """One line to a case, so that a summary kept in git has a readable diff."""
    encode = json.JSONEncoder(allow_nan=False).encode
    parts = []
    for key, value in summary.items():
        if key == "cases":
            text = "[\n" + ",\n".join(map(encode, value)) + "\n]"
        elif key == "byTask":
            rows = (f"{encode(task)}: {encode(modes)}" for task, modes in value.items())
            text = "{\n" + ",\n".join(rows) + "\n}"
        else:
            text = json.dumps(value, indent=2, allow_nan=False)
        parts.append(f"{encode(key)}: {text}")
    write_atomically(file, "{\n" + ",\n".join(parts) + "\n}\n")


def _pass_rate(results: Sequence[CaseResult]) -> dict[str, Any]:
    passed = sum(result["status"] == "passed" for result in results)
    total = len(results)
    return {"passed": passed, "total": total, "passRate": passed / total if total else None}
