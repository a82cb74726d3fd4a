"""Picks the model for a role, an attempt and a task: by capability first, then by score."""

from dataclasses import dataclass
from typing import Any

from ues.models.policy import ModelPolicy, bare_role
from ues.models.requirements import CAPABILITIES, Capability, Requirements
from ues.models.tiers import TIERS, Tier

BLOCK_REASON = "no-configured-model-satisfies-required-capabilities"

_ROLE_NEEDS: dict[str, set[Capability]] = {
    "visual-verifier": {"vision"},
    "debugger": {"reasoning"},
    "reviewer": {"reasoning"},
    "architect": {"reasoning"},
}
_ROLE_SPARES: dict[str, set[Capability]] = {"visual-verifier": {"coding"}}
_STEPS = {"low": 0, "fast": 0, "medium": 1, "high": 2, "slow": 2}


@dataclass(frozen=True)
class Candidate:
    model: str
    tier: Tier
    missing: tuple[Capability, ...]
    score: float

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.model,
            "tier": self.tier,
            "eligible": not self.missing,
            "missing": list(self.missing),
            "score": self.score,
        }


@dataclass(frozen=True)
class Selection:
    role: str
    attempt: int
    lowest_tier: Tier
    requirements: Requirements
    candidates: tuple[Candidate, ...] = ()
    chosen: Candidate | None = None
    """None without a block means that the policy has no say, and the host's own model is used."""
    blocked: bool = False

    @property
    def model(self) -> str | None:
        return self.chosen.model if self.chosen else None

    @property
    def tier(self) -> Tier:
        return self.chosen.tier if self.chosen else self.lowest_tier

    @property
    def missing(self) -> tuple[Capability, ...]:
        """What the nearest candidate lacks, or all that is needed if there is no candidate."""
        if not self.blocked:
            return ()
        everything = tuple(name for name in CAPABILITIES if name in self.requirements.required)
        return min((each.missing for each in self.candidates), key=len, default=everything)

    @property
    def why_blocked(self) -> str:
        if not self.candidates:
            return (
                f"no model is set for the {self.lowest_tier} tier or above: "
                f"run `ues models set {self.lowest_tier} PROVIDER/MODEL`"
            )
        lacks = "; ".join(
            f"{each.model} ({each.tier}) lacks {', '.join(each.missing)}"
            for each in self.candidates
        )
        return (
            f"no model on the {self.lowest_tier} tier or above fits: {lacks}. Declare what a model "
            "can do with `ues models capability`, or put another on a tier with `ues models set`"
        )

    def to_json(self) -> dict[str, Any]:
        shown: dict[str, Any] = {
            "role": self.role,
            "attempt": self.attempt,
            "tier": self.tier,
            "model": self.model,
        }
        if self.blocked:
            shown |= {
                "capabilityBlocked": True,
                "capabilityBlockReason": BLOCK_REASON,
                "missingCapabilities": list(self.missing),
                "message": self.why_blocked,
            }
        return shown

    def to_detailed_json(self) -> dict[str, Any]:
        return self.to_json() | {
            "capabilityRequirements": self.requirements.to_json(),
            "capabilitySelection": {
                "selected": self.chosen.to_json() if self.chosen else None,
                "candidates": [candidate.to_json() for candidate in self.candidates],
            },
            "capabilityFallback": self.tier != self.lowest_tier,
            "capabilityBlocked": self.blocked,
        }


def select_model(
    policy: ModelPolicy,
    role: str,
    *,
    attempt: int = 1,
    task_tier: Tier = "light",
    task_needs: Requirements | None = None,
) -> Selection:
    """With no task, the tier's own model is kept as long as it can do the role's work."""
    role = bare_role(role)
    start = max(TIERS.index(policy.role_tiers.get(role, "standard")), TIERS.index(task_tier))
    tier = TIERS[min(start + min(attempt - 1, policy.max_escalations), len(TIERS) - 1)]
    needs = _for_role(role, task_needs or Requirements())
    has_no_say = task_needs is None and role not in _ROLE_NEEDS and not policy.tiers[tier]
    if not policy.enabled or has_no_say:
        return Selection(role, attempt, tier, needs)
    candidates = _candidates(policy, tier, needs)
    eligible = [candidate for candidate in candidates if not candidate.missing]
    own = [each for each in eligible if each.tier == tier and task_needs is None]
    chosen = max(own or eligible, key=lambda candidate: candidate.score, default=None)
    return Selection(role, attempt, tier, needs, candidates, chosen, blocked=chosen is None)


def _for_role(role: str, task: Requirements) -> Requirements:
    required = (task.required | _ROLE_NEEDS.get(role, set())) - _ROLE_SPARES.get(role, set())
    return Requirements(required, task.tags)


def _candidates(policy: ModelPolicy, lowest: Tier, needs: Requirements) -> tuple[Candidate, ...]:
    candidates = []
    for tiers_above, tier in enumerate(TIERS[TIERS.index(lowest) :]):
        if model := policy.tiers[tier]:
            profile = policy.profile(model)
            lacking = needs.required - profile.capabilities(tier)
            score = (
                100 * profile.quality
                - 8 * _STEPS[profile.cost_class]
                - 5 * _STEPS[profile.latency_class]
                - 25 * tiers_above
            )
            missing = tuple(name for name in CAPABILITIES if name in lacking)
            candidates.append(Candidate(model, tier, missing, round(score, 6)))
    return tuple(candidates)
