"""How much care a task needs: its risk, mode, model tier, context budget and skill limit."""

from dataclasses import dataclass
from typing import Any, Literal

from ues.models.requirements import infer_requirements
from ues.models.tiers import Tier
from ues.models.wording import Words
from ues.routing import intent_words as wording

Risk = Literal["low", "medium", "high"]
Mode = Literal["inline", "standard", "long-horizon"]

LONG_TEXT = 700


@dataclass(frozen=True)
class Signals:
    """What shifts the evidence budget."""

    debugging: bool = False
    high_risk: bool = False
    visual: bool = False
    browser: bool = False


@dataclass(frozen=True)
class Profile:
    name: Literal["fast", "standard", "deep"]
    context_budget: int
    """In characters."""
    max_skills: int
    context_strategy: str
    verification: str


FAST = Profile("fast", 8_000, 2, "incremental-semantic", "targeted")
STANDARD = Profile("standard", 20_000, 4, "incremental-semantic+git", "targeted+affected")
DEEP = Profile("deep", 48_000, 5, "semantic+graph+git", "targeted+integration")


@dataclass(frozen=True)
class TaskPolicy:
    score: int
    risk: Risk
    mode: Mode
    signals: Signals
    domains: tuple[str, ...]
    reasons: tuple[str, ...]
    """The signals that make up the score."""

    @property
    def profile(self) -> Profile:
        if self.risk == "high" or self.mode == "long-horizon":
            return DEEP
        return FAST if self.mode == "inline" else STANDARD

    @property
    def model_tier(self) -> Tier:
        if self.profile is DEEP:
            return "heavy"
        return "light" if self.profile is FAST else "standard"

    @property
    def context_budget(self) -> int:
        return self.profile.context_budget

    @property
    def max_skills(self) -> int:
        return self.profile.max_skills

    @property
    def max_attempts(self) -> int:
        return 2 if self.risk == "high" else 3

    def to_json(self) -> dict[str, Any]:
        profile, deep, high_risk = self.profile, self.profile is DEEP, self.risk == "high"
        return {
            "schemaVersion": 4,
            "score": self.score,
            "reasons": list(self.reasons),
            "risk": self.risk,
            "mode": self.mode,
            "modelTier": self.model_tier,
            "maxAttempts": self.max_attempts,
            "executionProfile": profile.name,
            "contextBudget": profile.context_budget,
            "maxSkills": profile.max_skills,
            "domains": list(self.domains),
            "requirePlanCheck": deep,
            "requireIntegrationVerification": self.mode != "inline" or high_risk,
            "requireFreshEvidence": True,
            "recovery": {"onlyAfterObservedFailure": True, "diagnoseBeforePatch": True},
            "antiHallucination": {"evidenceFirst": True, "noCompletionWithoutVerification": True},
            "profile": {
                "name": profile.name,
                "maxSkills": profile.max_skills,
                "contextBudget": profile.context_budget,
                "contextStrategy": profile.context_strategy,
                "verification": profile.verification,
                "skillLoading": "direct-only" if profile is FAST else "selective",
                "durableState": deep,
                "worktree": deep,
                "critic": deep,
                "fullCI": deep,
                "containerVerification": high_risk,
            },
        }


def task_policy(
    text: str,
    *,
    risk: str | None = None,
    changed_files: int = 0,
    repository_files: int = 0,
    monorepo: bool = False,
) -> TaskPolicy:
    """`risk` is the one that a plan declares for the task, if any."""
    words = wording.OTHER_SENSES.removed_from(Words(text))
    required = infer_requirements(text).required
    sensitive = wording.SENSITIVE.occurs_in(words)
    declared = risk in ("high", "critical") or wording.DECLARED_RISK.occurs_in(words)
    long_work = "longContext" in required or wording.LONG_WORK.occurs_in(words)
    long_horizon = long_work or wording.MIGRATION.occurs_in(words)
    debugging = wording.DEBUGGING.occurs_in(words)
    weighed = {
        "sensitive-subject": 2 * sensitive,
        "declared-risk": 2 * declared,
        "long-horizon-wording": 2 * long_horizon,
        "public-contract": 2 * wording.PUBLIC_CONTRACT.occurs_in(words),
        "data-migration": 2 * wording.DATA_MIGRATION.occurs_in(words),
        "long-text": (len(text) > 250) + (len(text) > LONG_TEXT),
        "debugging": debugging,
        "many-changed-files": (changed_files > 5) + (changed_files > 12),
        "large-repository": repository_files > 1_500,
        "monorepo": monorepo,
    }
    score, high_risk = sum(weighed.values()), sensitive or declared
    return TaskPolicy(
        score=score,
        risk="high" if high_risk else "medium" if score >= 3 else "low",
        mode=_mode(score, long_horizon),
        signals=Signals(debugging, high_risk, "vision" in required, "browser" in required),
        domains=_domains(words),
        reasons=tuple(reason for reason, weight in weighed.items() if weight),
    )


def recovery_stage(attempt: int) -> Literal["initial", "diagnose", "deep-recovery"]:
    """Attempts count from 1, and each after the first follows an observed failure."""
    if attempt <= 1:
        return "initial"
    return "diagnose" if attempt == 2 else "deep-recovery"


def _mode(score: int, long_horizon: bool) -> Mode:
    if long_horizon or score >= 4:
        return "long-horizon"
    return "standard" if score >= 2 else "inline"


def _domains(words: Words) -> tuple[str, ...]:
    found = set()
    for name, vocabulary in wording.DOMAINS.items():
        outside = wording.OUTSIDE_DOMAIN.get(name)
        if vocabulary.occurs_in(outside.removed_from(words) if outside else words):
            found.add(name)
    if wording.MOBILE.occurs_in(words) and not wording.OTHER_STACKS.occurs_in(words):
        found.add("react-native")
    if found & {"react-native", "nextjs"}:
        found.discard("react")
    return tuple(name for name in wording.DOMAINS if name in found)
