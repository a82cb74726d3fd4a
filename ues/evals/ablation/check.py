"""What the user asks of a candidate, and one row of the answer."""

from dataclasses import dataclass
from typing import Literal

# Limits are typed as decimals, which floats miss by a hair: 0.9 - 0.05 is not 0.85.
EPSILON = 1e-9

Aspect = Literal["pass-rate", "efficiency", "targets"]
LIMITS: dict[Aspect, tuple[str, ...]] = {
    "pass-rate": ("pass_rate_tolerance", "max_error_rate"),
    "efficiency": ("min_initial_reduction", "max_token_ratio", "max_duration_ratio"),
    "targets": ("min_cacheable_ratio", "min_evidence_reuse_ratio", "max_repeated_stable_ratio"),
}
KEYS: dict[Aspect, tuple[str, ...]] = {
    "pass-rate": ("passRatePreserved", "errorsBounded", "mustPassHeld"),
    "efficiency": ("initialInputReduced", "totalTokensBounded", "durationBounded"),
    "targets": ("cacheableRatioTarget", "evidenceReuseTarget", "repeatedStableTarget"),
}


@dataclass(frozen=True, kw_only=True)
class Rules:
    """A limit of None was not given: a target is then off, and the others have a default."""

    pass_rate_tolerance: float | None = None
    min_initial_reduction: float = 0.10
    max_token_ratio: float | None = None
    max_duration_ratio: float | None = None
    min_cacheable_ratio: float | None = None
    min_evidence_reuse_ratio: float | None = None
    max_repeated_stable_ratio: float | None = None
    max_error_rate: float = 0.10
    pass_rate_only: bool = False
    allow_filtered: bool = False
    allow_other_model: bool = False
    allow_other_source: bool = False
    allow_means_only: bool = False
    allow_changed_cases: bool = False
    """Dropped cases are let go, and changed ones count as added."""


@dataclass(frozen=True)
class Check:
    key: str
    """Its name under `checks` in the JSON; several rows may share one."""
    metric: str
    reference: float | None
    candidate: float | None
    limit: str
    verdict: Literal["PASS", "FAIL", "MISSING", "REGRESSED", "INCONCLUSIVE", "not required"]
    why: str

    @property
    def blocks(self) -> bool:
        return self.verdict not in ("PASS", "not required")
