"""An ablation as JSON, in the original's shape and more, and as a table for people."""

from dataclasses import asdict
from typing import Any

from tabulate import tabulate

from ues.errors import first_few, location
from ues.evals.ablation.check import KEYS, Check
from ues.evals.ablation.efficiency import DEFAULT_DURATION_RATIO, DEFAULT_TOKEN_RATIO
from ues.evals.ablation.gate import Ablation
from ues.evals.summary import Summary

COLUMNS = ("metric", "reference", "candidate", "limit", "verdict", "why")


def to_json(ablation: Ablation) -> dict[str, Any]:
    before, after = _figures(ablation.reference), _figures(ablation.candidate)
    checks = _by_key(ablation.checks)
    ratios = {
        "initialInput": ablation.meter.compared("initialInputTokens").ratio,
        "totalTokens": ablation.meter.compared("totalTokens").ratio,
        "duration": ablation.meter.compared("durationMs").ratio,
    }
    return {
        "schemaVersion": 1,
        "kind": "ues-eval-ablation",
        "verdict": ablation.verdict,
        "gateEligible": ablation.passes,
        "reasons": ablation.reasons,
        "notes": ablation.notes,
        "paired": ablation.pairs is not None,
        "thresholds": _thresholds(ablation),
        "reference": {
            **before,
            "provenance": ablation.reference.provenance
            and ablation.reference.provenance.model_dump(),
        },
        "candidate": {
            **after,
            "provenance": ablation.candidate.provenance
            and ablation.candidate.provenance.model_dump(),
        },
        "delta": {key: _difference(before[key], after.get(key)) for key in before},
        "ratios": ratios,
        "checks": checks,
        "telemetrySufficient": ratios["initialInput"] is not None,
        "optionalTargetsSatisfied": all(checks[key] is not False for key in KEYS["targets"]),
        "live": [change.to_json() for change in ablation.live],
        "newlyBroken": ablation.newly_broken,
        "newlyFixed": ablation.newly_fixed,
        "table": [asdict(check) for check in ablation.checks],
    }


def to_text(ablation: Ablation) -> str:
    lines = [
        f"reference: {describe(ablation.reference)}",
        f"candidate: {describe(ablation.candidate)}",
        "",
        tabulate(map(cells, ablation.checks), COLUMNS, disable_numparse=True),
        "",
    ]
    for label, tasks in (("broken", ablation.newly_broken), ("fixed", ablation.newly_fixed)):
        lines += [f"Newly {label}: {first_few(tasks)}"] if tasks else []
    reasons = [f"  - {reason}" for reason in ablation.reasons]
    return "\n".join([*lines, *ablation.notes, f"Gate: {ablation.verdict}", *reasons])


def cells(check: Check) -> list[str]:
    figures = [figure(check.reference), figure(check.candidate)]
    return [check.metric, *figures, check.limit, check.verdict, check.why]


def describe(summary: Summary) -> str:
    origin = summary.provenance
    if origin is None:
        return f"{location(summary.file)} (means only)"
    without = [f"without {feature}" for feature in origin.without]
    facts = [origin.profile, *without, origin.source, origin.model]
    return f"{location(summary.file)} ({', '.join(filter(None, facts))})"


def figure(value: float | None) -> str:
    return "null" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3f}"


def _figures(summary: Summary) -> dict[str, float | None]:
    means = {metric.mean_key: summary.mean(metric.name) for metric in summary.metrics}
    return {"passRate": summary.pass_rate, **means}


def _difference(before: float | None, after: float | None) -> float | None:
    return None if before is None or after is None else after - before


def _by_key(checks: list[Check]) -> dict[str, bool | None]:
    """True if every row of a key passes, and None if it was not required."""
    verdicts: dict[str, bool | None] = {}
    for check in checks:
        holds = verdicts.get(check.key) is not False and not check.blocks
        verdicts[check.key] = None if check.verdict == "not required" else holds
    return verdicts


def _thresholds(ablation: Ablation) -> dict[str, float | None]:
    rules = ablation.rules
    tolerance = ablation.live[0].change.margin if ablation.live else rules.pass_rate_tolerance or 0
    return {
        "passRateTolerance": tolerance,
        "minInitialInputReduction": rules.min_initial_reduction,
        "maxTotalTokenRatio": rules.max_token_ratio or DEFAULT_TOKEN_RATIO,
        "maxDurationRatio": rules.max_duration_ratio or DEFAULT_DURATION_RATIO,
        "minCacheableRatio": rules.min_cacheable_ratio,
        "minEvidenceReuseRatio": rules.min_evidence_reuse_ratio,
        "maxRepeatedStableRatio": rules.max_repeated_stable_ratio,
        "maxErrorRate": rules.max_error_rate,
    }
