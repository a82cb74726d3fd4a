"""What the user asks of a candidate, and one row of the answer."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ues.evals.options import DEFAULT_MARGIN

# Limits are typed as decimals, which floats only approximate: 0.9 - 0.05 is not 0.85.
EPSILON = 1e-9

Measure = Literal["pass-rate", "score"]
Aspect = Literal["pass-rate", "efficiency", "targets"]
LIMITS: dict[Aspect, tuple[str, ...]] = {
    "pass-rate": ("pass_rate_tolerance", "max_error_rate", "measure"),
    "efficiency": (
        "min_initial_reduction",
        "max_token_ratio",
        "max_duration_ratio",
        "max_cost_ratio",
    ),
    "targets": ("min_cacheable_ratio", "min_evidence_reuse_ratio", "max_repeated_stable_ratio"),
}
KEYS: dict[Aspect, tuple[str, ...]] = {
    "pass-rate": ("passRatePreserved", "errorsBounded", "mustPassHeld"),
    "efficiency": ("initialInputReduced", "totalTokensBounded", "durationBounded", "costBounded"),
    "targets": (
        "cacheableRatioTarget",
        "evidenceReuseTarget",
        "repeatedStableTarget",
        "metricLimits",
    ),
}
DEFAULT_INITIAL_REDUCTION = 0.10
DEFAULT_TOKEN_RATIO = 1.05
DEFAULT_DURATION_RATIO = 1.10

Bound = Literal["min", "max", "max_ratio"]


class Limit(NamedTuple):
    """A bound on the candidate's mean of one metric, alone or as a ratio to the reference's."""

    key: str
    """Its name under `checks` in the JSON."""
    metric: str
    bound: Bound
    value: float | None
    """The value that the user gave."""
    default: float | None = None
    """Applies without a value, and only if either side measured the metric."""


@dataclass(frozen=True, kw_only=True)
class Rules:
    """A limit of None was not given: a target is then off, and the others have a default."""

    pass_rate_tolerance: float | None = None
    measure: Measure = "pass-rate"
    """What the bounds on live tasks are about."""
    min_initial_reduction: float | None = None
    max_token_ratio: float | None = None
    max_duration_ratio: float | None = None
    max_cost_ratio: float | None = None
    min_cacheable_ratio: float | None = None
    min_evidence_reuse_ratio: float | None = None
    max_repeated_stable_ratio: float | None = None
    max_error_rate: float = 0.10
    pass_rate_only: bool = False
    only_given_limits: bool = False
    """Tokens and time have no default limit."""
    allow_filtered: bool = False
    allow_other_model: bool = False
    allow_other_source: bool = False
    allow_means_only: bool = False
    allow_changed_cases: bool = False
    """Dropped cases are ignored, and changed ones count as added."""
    allow_other_plugins: bool = False
    allow_same_trials: bool = False
    """For a release's baseline, which is the candidate itself once that has been promoted."""
    minimums: Mapping[str, float] = field(default_factory=dict)
    """This and the next two limit any metric, by its name, even with `pass_rate_only`."""
    maximums: Mapping[str, float] = field(default_factory=dict)
    max_ratios: Mapping[str, float] = field(default_factory=dict)

    @property
    def margin(self) -> float:
        """The tolerance for live tasks."""
        return DEFAULT_MARGIN if self.pass_rate_tolerance is None else self.pass_rate_tolerance

    def context_limits(self) -> list[Limit]:
        """The limits that have options of their own, and always a row in the table."""
        reduction, tokens = self.min_initial_reduction, self.max_token_ratio
        if reduction is None and not self.only_given_limits:
            reduction = DEFAULT_INITIAL_REDUCTION
        initial = None if reduction is None else 1 - reduction
        duration, cacheable = self.max_duration_ratio, self.min_cacheable_ratio
        reuse, repeated = self.min_evidence_reuse_ratio, self.max_repeated_stable_ratio
        limits = [
            Limit("initialInputReduced", "initialInputTokens", "max_ratio", initial),
            Limit("totalTokensBounded", "totalTokens", "max_ratio", tokens, DEFAULT_TOKEN_RATIO),
            Limit("durationBounded", "durationMs", "max_ratio", duration, DEFAULT_DURATION_RATIO),
            Limit("costBounded", "cost", "max_ratio", self.max_cost_ratio),
            Limit("cacheableRatioTarget", "cacheableRatio", "min", cacheable),
            Limit("evidenceReuseTarget", "evidenceReuseRatio", "min", reuse),
            Limit("repeatedStableTarget", "repeatedStableRatio", "max", repeated),
        ]
        return [each._replace(default=None) if self.only_given_limits else each for each in limits]

    def named_limits(self) -> Iterator[Limit]:
        tables: dict[Bound, Mapping[str, float]] = {
            "min": self.minimums,
            "max": self.maximums,
            "max_ratio": self.max_ratios,
        }
        for bound, table in tables.items():
            yield from (Limit("metricLimits", name, bound, table[name]) for name in table)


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
