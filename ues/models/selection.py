"""Picks the model for a role, an attempt and a task: by capability first, then by score."""

from dataclasses import dataclass, replace

from ues.models.policy import ModelPolicy, bare_role
from ues.models.requirements import CAPABILITIES, TIERS, Capability, Requirements, Tier
from ues.records import Record

_ROLE_NEEDS: dict[str, set[Capability]] = {
    "visual-verifier": {"vision"},
    "debugger": {"reasoning"},
    "reviewer": {"reasoning"},
    "architect": {"reasoning"},
}
_ROLE_EXEMPTIONS: dict[str, set[Capability]] = {"visual-verifier": {"coding"}}
_STEPS = {"low": 0, "fast": 0, "medium": 1, "high": 2, "slow": 2}


@dataclass(frozen=True)
class Candidate:
    id: str
    tier: Tier
    missing: tuple[Capability, ...]
    score: float

    @property
    def eligible(self) -> bool:
        return not self.missing


class SelectionReport(Record):
    role: str
    attempt: int
    tier: Tier
    model: str | None


class BlockedReport(SelectionReport):
    capability_blocked: bool = True
    capability_block_reason: str = "no-configured-model-satisfies-required-capabilities"
    missing_capabilities: list[Capability]
    message: str


@dataclass(frozen=True)
class Selection:
    role: str
    attempt: int
    lowest_tier: Tier
    requirements: Requirements
    candidates: tuple[Candidate, ...] = ()
    chosen: Candidate | None = None
    """None without a block means that the client's own model is used."""
    blocked: bool = False

    @property
    def model(self) -> str | None:
        return self.chosen.id if self.chosen else None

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
            f"{each.id} ({each.tier}) lacks {', '.join(each.missing)}" for each in self.candidates
        )
        return (
            f"no model on the {self.lowest_tier} tier or above fits: {lacks}. Declare what a model "
            "can do with `ues models capability`, or put another on a tier with `ues models set`"
        )

    def report(self) -> SelectionReport:
        report = SelectionReport.model_validate(self, from_attributes=True)
        if not self.blocked:
            return report
        return BlockedReport(
            **dict(report), missing_capabilities=list(self.missing), message=self.why_blocked
        )


def select_model(
    policy: ModelPolicy,
    role: str,
    *,
    attempt: int = 1,
    task_tier: Tier = "light",
    task_needs: Requirements | None = None,
) -> Selection:
    """Picks a role's model. With no task, the tier's own model is kept if it is eligible."""
    role = bare_role(role)
    start = max(TIERS.index(policy.role_tiers.get(role, "standard")), TIERS.index(task_tier))
    tier = TIERS[min(start + min(attempt - 1, policy.max_escalations), len(TIERS) - 1)]
    needs = _for_role(role, task_needs or Requirements())
    left_to_client = task_needs is None and role not in _ROLE_NEEDS and not policy.tiers[tier]
    if not policy.enabled or left_to_client:
        return Selection(role, attempt, tier, needs)
    candidates = _candidates(policy, tier, needs)
    eligible = [candidate for candidate in candidates if candidate.eligible]
    own = [each for each in eligible if each.tier == tier and task_needs is None]
    chosen = max(own or eligible, key=lambda candidate: candidate.score, default=None)
    return Selection(role, attempt, tier, needs, candidates, chosen, blocked=chosen is None)


def _for_role(role: str, task: Requirements) -> Requirements:
    required = (task.required | _ROLE_NEEDS.get(role, set())) - _ROLE_EXEMPTIONS.get(role, set())
    return replace(task, required=required)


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
