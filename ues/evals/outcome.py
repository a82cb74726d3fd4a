"""The one kind of result that every kind of case gives."""

from dataclasses import dataclass, field
from typing import Any, Literal

from typing_extensions import TypedDict

Status = Literal["passed", "failed", "error"]
"""`error` means that nothing could be judged. It is never a pass, and never a true negative."""

Source = Literal["deterministic", "live", "synthetic"]


class Metrics(TypedDict, total=False):
    """Figures of one whole run of a case. What was not measured is absent or None, never zero."""

    initialInputTokens: float | None
    inputTokens: float | None
    cachedInputTokens: float | None
    outputTokens: float | None
    totalTokens: float | None
    durationMs: float | None
    toolCalls: float | None
    cost: float | None
    cacheableRatio: float | None
    repeatedStableChars: float | None
    repeatedStableRatio: float | None
    evidenceReuseRatio: float | None
    visualRepairAttempts: float | None
    contextExpansions: float | None
    modelEscalations: float | None


@dataclass(frozen=True, slots=True)
class Outcome:
    status: Status
    message: str = ""
    """For a case that did not pass: what was asked, what was wanted and what happened."""
    evidence: dict[str, Any] = field(default_factory=dict)
    """Plain JSON types only, since it crosses from xdist workers and lands in the summary."""
    metrics: Metrics = field(default_factory=Metrics)
    token_basis: Literal["measured", "estimated"] | None = None
    judge: str | None = None
    """Who gave the verdict, where that is a choice: a router, a model or an agent."""
    source: Source = "deterministic"
    accepted: bool = False
    """A known miss: an expected failure to pytest, and still `failed` in the summary."""
