"""The few lines that sum a run up for a person."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ues.errors import counted
from ues.evals.live.figures import live_digest
from ues.evals.options import RunOptions
from ues.evals.provenance import overall_source
from ues.evals.results import CaseResult
from ues.evals.summary import mode_figures
from ues.evals.triggers.figures import digest


def overview(
    results: Sequence[CaseResult], options: RunOptions, *, update_command: str
) -> list[str]:
    if not results:
        return []
    lines = [_by_kind(results), *digest(results, update_command=update_command)]
    lines += live_digest(results)
    figures = mode_figures([result for result in results if result["mode"] == "ues"])
    if figures["avgTokens"] is not None:
        lines += _context(figures, options)
    if overall_source(result["source"] for result in results) == "synthetic":
        lines.append(
            "SYNTHETIC: a scripted model or a stand-in answered, so this measures no real model"
        )
    return lines


def _by_kind(results: Sequence[CaseResult]) -> str:
    total = Counter(result["kind"] for result in results)
    passed = Counter(result["kind"] for result in results if result["status"] == "passed")
    errors = sum(result["status"] == "error" for result in results)
    line = "passed: " + ", ".join(f"{kind} {passed[kind]}/{total[kind]}" for kind in sorted(total))
    return f"{line}; {counted(errors, 'case')} could not be judged" if errors else line


def _context(figures: dict[str, Any], options: RunOptions) -> list[str]:
    def shown(key: str, style: str) -> str:
        return "not measured" if figures[key] is None else format(figures[key], style)

    runs = round(figures["runs"] * figures["telemetryCoverage"]["tokens"])
    profile = " without ".join(filter(None, [options.profile, ", ".join(options.without)]))
    return [
        f"context ({profile}, mean of {counted(runs, 'run')}, "
        f"{figures['tokenBasis']} tokens): initial input {shown('avgInitialInputTokens', ',.0f')}, "
        f"total {shown('avgTokens', ',.0f')}",
        f"  cacheable {shown('avgCacheableRatio', '.2f')}, "
        f"evidence reuse {shown('avgEvidenceReuseRatio', '.2f')}, "
        f"repeated stable {shown('avgRepeatedStableRatio', '.2f')}",
    ]
