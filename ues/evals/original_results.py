"""The result files of the original's `eval-live`, read as summaries."""

from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field

from ues.documents import Document
from ues.evals.outcome import Metrics, Outcome, Status
from ues.evals.provenance import Provenance, suite_digest
from ues.records import Record


class _Part(Record):
    model_config = ConfigDict(extra="ignore")


class _Usage(_Part):
    input: float | None = Field(None, ge=0)
    output: float | None = Field(None, ge=0)
    total: float | None = Field(None, ge=0)


class _Context(_Part):
    avg_cacheable_ratio: float | None = None
    repeated_stable_chars: float | None = None
    repeated_stable_ratio: float | None = None
    evidence_reuse_ratio: float | None = None
    visual_repair_attempts: float | None = None
    context_expansions: float | None = None
    model_escalations: float | None = None


class _Telemetry(_Part):
    json_lines: int | None = None
    tool_calls: int | None = None
    tokens: _Usage | None = None
    first_usage: _Usage | None = None
    usage_samples: int | None = None
    cost: float | None = None
    cost_samples: int | None = None
    v11: _Context | None = None


class _Row(_Part):
    task: str
    mode: Literal["ues", "baseline"]
    trial: int = 1
    passed: bool = Field(strict=True)
    timed_out: bool = False
    idle_timed_out: bool = False
    aborted: bool = False
    duration_ms: float | None = Field(None, ge=0)
    telemetry: _Telemetry | None = None

    @property
    def status(self) -> Status:
        if self.timed_out or self.idle_timed_out or self.aborted:
            return "error"
        return "passed" if self.passed else "failed"


class _ResultFile(_Part):
    suite: str = "live"
    suite_version: int | str | None = None
    model: str | None = None
    variant: str | None = None
    results: list[_Row] = Field(min_length=1, fail_fast=True)


def is_result_file(document: Document) -> bool:
    return isinstance(document.data, dict) and "results" in document.data


def read_result_file(document: Document) -> tuple[Provenance, list[Outcome]]:
    run = document.validate(_ResultFile)
    results = [_result(run, row, document.file) for row in run.results]
    provenance = Provenance(
        ues_version="ocskill",
        suites=[run.suite],
        suite_digest=suite_digest({result.task: result.digest for result in results}),
        profile="ocskill",
        without=[],
        model="#".join(filter(None, [run.model, run.variant])) or None,
        judges=["opencode"],
        commit=None,
        uncommitted_changes=None,
        complete=not any(row.aborted for row in run.results),
        filtered=False,
        updated=False,
        source="live",
    )
    return provenance, results


def _result(run: _ResultFile, row: _Row, file: Path) -> Outcome:
    metrics = _metrics(row)
    return Outcome(
        id=f"{row.task}[{row.mode}-{row.trial}]",
        case=row.task,
        task=row.task,
        mode=row.mode,
        must_pass=False,
        file=file.name,
        suite=run.suite,
        kind="live",
        digest=f"{run.suite} version {run.suite_version}",
        status=row.status,
        accepted=False,
        source="live",
        judge="opencode",
        message="",
        token_basis=None if metrics["totalTokens"] is None else "measured",
        metrics=metrics,
        evidence={"trial": row.trial},
    )


def _metrics(row: _Row) -> Metrics:
    """The original writes 0 where it saw no sample, and that is not a measurement."""
    seen = row.telemetry or _Telemetry()
    tokens = seen.tokens if seen.tokens and seen.tokens.total and seen.usage_samples != 0 else None
    context = seen.v11 or _Context()
    return {
        "durationMs": row.duration_ms,
        "toolCalls": None if seen.json_lines == 0 else seen.tool_calls,
        "inputTokens": tokens.input if tokens else None,
        "outputTokens": tokens.output if tokens else None,
        "totalTokens": tokens.total if tokens else None,
        "initialInputTokens": (seen.first_usage.input if seen.first_usage else None) or None,
        "cost": seen.cost if seen.cost_samples else seen.cost or None,
        "cacheableRatio": context.avg_cacheable_ratio,
        "repeatedStableChars": context.repeated_stable_chars,
        "repeatedStableRatio": context.repeated_stable_ratio,
        "evidenceReuseRatio": context.evidence_reuse_ratio,
        "visualRepairAttempts": context.visual_repair_attempts,
        "contextExpansions": context.context_expansions,
        "modelEscalations": context.model_escalations,
    }
