"""Reads the result files of ocskill's `eval-live`."""

from typing import Literal

from pydantic import ConfigDict, Field

from ues.documents import Document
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


class Trial(_Part):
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
    def status(self) -> Literal["passed", "failed", "error"]:
        if self.timed_out or self.idle_timed_out or self.aborted:
            return "error"
        return "passed" if self.passed else "failed"

    @property
    def metrics(self) -> dict[str, float | None]:
        """ocskill writes 0 where it saw no sample, and that is not a measurement."""
        seen = self.telemetry or _Telemetry()
        has_tokens = seen.tokens and seen.tokens.total and seen.usage_samples != 0
        tokens = seen.tokens if has_tokens else None
        context = seen.v11 or _Context()
        return {
            "durationMs": self.duration_ms,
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


class ResultFile(_Part):
    suite: str = "live"
    suite_version: int | str | None = None
    model: str | None = None
    variant: str | None = None
    results: list[Trial] = Field(min_length=1, fail_fast=True)


def is_result_file(document: Document) -> bool:
    return isinstance(document.data, dict) and "results" in document.data
