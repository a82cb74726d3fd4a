"""The gate's result: a record for JSON, which extends the Node tool's shape, and a text table."""

from typing import Any, Literal

from tabulate import tabulate

from ues.errors import first_few, location
from ues.evals.ablation.check import DEFAULT_INITIAL_REDUCTION, KEYS, Check
from ues.evals.ablation.gate import Ablation
from ues.evals.ablation.pass_rate import LiveChange
from ues.evals.summary import Summary
from ues.records import Record

COLUMNS = ("metric", "reference", "candidate", "limit", "verdict", "why")
_RATIOS = {
    "initialInput": "initialInputTokens",
    "totalTokens": "totalTokens",
    "duration": "durationMs",
}


class GateResult(Record):
    """What `ues-ablation` prints as JSON."""

    schema_version: Literal[1] = 1
    kind: Literal["ues-eval-ablation"] = "ues-eval-ablation"
    verdict: str
    gate_eligible: bool
    reasons: list[str]
    notes: list[str]
    paired: bool
    thresholds: dict[str, float | None]
    reference: dict[str, Any]
    """Its pass rate, the mean of each metric, and its `provenance`."""
    candidate: dict[str, Any]
    delta: dict[str, float | None]
    ratios: dict[str, float | None]
    checks: dict[str, bool | None]
    telemetry_sufficient: bool
    optional_targets_satisfied: bool
    live: list[LiveChange]
    newly_broken: list[str]
    newly_fixed: list[str]
    table: list[Check]

    @classmethod
    def of(cls, ablation: Ablation) -> "GateResult":
        before, after = _figures(ablation.reference), _figures(ablation.candidate)
        checks = _by_key(ablation.checks)
        ratios = {key: ablation.means.of_shared_tasks(name).ratio for key, name in _RATIOS.items()}
        return cls(
            verdict=ablation.verdict,
            gate_eligible=ablation.passes,
            reasons=ablation.reasons,
            notes=ablation.notes,
            paired=ablation.pairs is not None,
            thresholds=_thresholds(ablation),
            reference={**before, "provenance": ablation.reference.provenance},
            candidate={**after, "provenance": ablation.candidate.provenance},
            delta={key: _difference(before.get(key), after.get(key)) for key in before | after},
            ratios=ratios,
            checks=checks,
            telemetry_sufficient=ratios["initialInput"] is not None,
            optional_targets_satisfied=all(checks.get(key) is not False for key in KEYS["targets"]),
            live=ablation.live,
            newly_broken=ablation.newly_broken,
            newly_fixed=ablation.newly_fixed,
            table=ablation.checks,
        )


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
    reasons = [f"  - {reason}" for reason in ablation.reasons] + how_to_add_runs(ablation)
    return "\n".join([*lines, *ablation.notes, f"Gate: {ablation.verdict}", *reasons])


def how_to_add_runs(ablation: Ablation) -> list[str]:
    if ablation.verdict != "INCONCLUSIVE" or not any(c.more_runs_per_task for c in ablation.live):
        return []
    return [
        "To add runs, repeat the run with --ues-runs N and another --ues-summary, and gate the "
        "result of: ues eval-report OLD.json NEW.json --out ALL.json"
    ]


def cells(check: Check) -> list[str]:
    figures = [figure(check.reference), figure(check.candidate)]
    return [check.metric, *figures, check.limit, check.verdict, check.why]


def describe(summary: Summary) -> str:
    origin = summary.provenance
    if origin is None:
        return f"{location(summary.file)} (means only)"
    without = [f"without {feature}" for feature in origin.without]
    at = origin.against.ref if summary.arm == "reference" and origin.against else None
    facts = [at and f"at {at}", origin.profile, *without, origin.source, origin.model]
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
        is_required = check.verdict != "not required"
        verdicts[check.key] = holds if is_required else verdicts.get(check.key)
    return verdicts


def _thresholds(ablation: Ablation) -> dict[str, float | None]:
    rules = ablation.rules
    tolerance = ablation.live[0].margin if ablation.live else rules.pass_rate_tolerance or 0
    reduction = rules.min_initial_reduction
    if reduction is None and not rules.only_given_limits:
        reduction = DEFAULT_INITIAL_REDUCTION
    _, tokens, duration, *_ = rules.context_limits()
    return {
        "passRateTolerance": tolerance,
        "minInitialInputReduction": reduction,
        "maxTotalTokenRatio": tokens.value or tokens.default,
        "maxDurationRatio": duration.value or duration.default,
        "maxCostRatio": rules.max_cost_ratio,
        "minCacheableRatio": rules.min_cacheable_ratio,
        "minEvidenceReuseRatio": rules.min_evidence_reuse_ratio,
        "maxRepeatedStableRatio": rules.max_repeated_stable_ratio,
        "maxErrorRate": rules.max_error_rate,
    }
