"""What a trial shows of itself: its metrics, and a bounded, redacted record of the run."""

from typing import Any

from ues.agents.agent import AgentRun
from ues.evals.outcome import Metrics
from ues.redaction import Redactor

MAX_CALLS = 200
MAX_ARGUMENT_CHARS = 400
MAX_TEXT_CHARS = 4000


def run_evidence(run: AgentRun, redact: Redactor) -> dict[str, Any]:
    calls = [
        {
            "name": use.name[:200],
            "arguments": redact(use.arguments, MAX_ARGUMENT_CHARS),
            "ok": use.ok,
        }
        for use in run.tool_uses[:MAX_CALLS]
    ]
    return {
        "receipt": run.receipt.model_dump(mode="json"),
        "answer": redact(run.text),
        "toolCalls": calls,
        "toolCallsLeftOut": max(0, run.receipt.tool_calls - len(calls)),
    }


def unmeasured() -> Metrics:
    """Not empty, so that a trial without figures lowers the summary's coverage."""
    return {"totalTokens": None}


def metrics_of(run: AgentRun, *, sees_tools: bool) -> Metrics:
    """Of a whole run. A partial count is a lower bound, and would flatter a mean."""
    receipt = run.receipt
    is_whole = receipt.status == "completed" or receipt.ending == "turn-limit"
    if receipt.status == "error" and not is_whole:
        return unmeasured()
    metrics: Metrics = {**unmeasured(), "initialInputTokens": receipt.first_input_tokens}
    if is_whole:
        metrics["durationMs"] = receipt.duration_ms
        metrics["toolCalls"] = receipt.tool_calls if sees_tools else None
    if receipt.usage and receipt.usage_coverage == "COMPLETE":
        metrics["inputTokens"] = receipt.usage.input_tokens
        metrics["cachedInputTokens"] = receipt.usage.cached_input_tokens
        metrics["outputTokens"] = receipt.usage.output_tokens
        metrics["totalTokens"] = receipt.usage.total_tokens
        metrics["cost"] = receipt.cost_usd
    if is_whole and (context := receipt.context):
        metrics["cacheableRatio"] = context.cacheable_ratio
        metrics["repeatedStableChars"] = context.repeated_stable_chars
        metrics["repeatedStableRatio"] = context.repeated_stable_ratio
        metrics["evidenceReuseRatio"] = context.evidence_reuse_ratio
        metrics["contextExpansions"] = context.expansions
        # Our own loop keeps to its one model. What a client does inside is not known.
        metrics["modelEscalations"] = 0
    return metrics
