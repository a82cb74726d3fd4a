"""How much care a task needs: its risk, mode, model tier, context budget and skill limit."""

from dataclasses import dataclass, field, replace
from typing import Literal

from ues.models.requirements import Tier, infer_requirements
from ues.models.subjects import DOMAIN, bundled_labels
from ues.models.wording import Words
from ues.routing import task_classes as wording
from ues.routing.task_classes import LONG_TEXT

Risk = Literal["low", "medium", "high"]
Mode = Literal["inline", "standard", "long-horizon"]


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
    skill_loading: str = "selective"
    durable_state: bool = False
    worktree: bool = False
    critic: bool = False
    full_CI: bool = False  # noqa: N815 - the JSON key is fullCI
    container_verification: bool = False


FAST = Profile("fast", 8_000, 2, "incremental-semantic", "targeted", "direct-only")
STANDARD = Profile("standard", 20_000, 4, "incremental-semantic+git", "targeted+affected")
DEEP = replace(
    Profile("deep", 48_000, 5, "semantic+graph+git", "targeted+integration"),
    durable_state=True,
    worktree=True,
    critic=True,
    full_CI=True,
)
_TIERS: dict[str, Tier] = {"fast": "light", "standard": "standard", "deep": "heavy"}


@dataclass(frozen=True)
class Recovery:
    only_after_observed_failure: bool = True
    diagnose_before_patch: bool = True


@dataclass(frozen=True)
class AntiHallucination:
    evidence_first: bool = True
    no_completion_without_verification: bool = True


@dataclass(frozen=True, kw_only=True)
class TaskPolicy:
    schema_version: int = 4
    text: str = field(repr=False)
    signals: Signals = field(repr=False)
    score: int
    reasons: tuple[str, ...]
    """The signals that make up the score."""
    risk: Risk
    mode: Mode
    profile: Profile
    model_tier: Tier
    max_attempts: int
    execution_profile: str
    context_budget: int
    max_skills: int
    require_plan_check: bool
    require_integration_verification: bool
    require_fresh_evidence: bool = True
    recovery: Recovery = Recovery()
    anti_hallucination: AntiHallucination = AntiHallucination()

    @property
    def domains(self) -> tuple[str, ...]:
        """Computed on demand, since it reads the bundled skills."""
        return bundled_labels(DOMAIN, self.text)


def task_policy(
    text: str,
    *,
    risk: str | None = None,
    changed_files: int = 0,
    repository_files: int = 0,
    monorepo: bool = False,
) -> TaskPolicy:
    """Decides how much care a task needs. `risk` is the one that its plan declares, if any."""
    words = Words(text)
    required = infer_requirements(text).required
    sensitive = wording.SENSITIVE.occurs_in(words)
    declared = risk in ("high", "critical") or wording.DECLARED_RISK.occurs_in(words)
    long_work = "longContext" in required or wording.LONG_WORK.occurs_in(words)
    long_horizon = long_work or wording.MIGRATION.occurs_in(words)
    debugging = wording.DEBUGGING.occurs_in(words)
    weights = {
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
    score, high_risk = sum(weights.values()), sensitive or declared
    mode = _mode(score, long_horizon)
    profile = FAST if mode == "inline" else STANDARD
    if high_risk or mode == "long-horizon":
        profile = replace(DEEP, container_verification=high_risk)
    return TaskPolicy(
        text=text,
        signals=Signals(debugging, high_risk, "vision" in required, "browser" in required),
        score=score,
        reasons=tuple(reason for reason, weight in weights.items() if weight),
        risk="high" if high_risk else "medium" if score >= 3 else "low",
        mode=mode,
        profile=profile,
        model_tier=_TIERS[profile.name],
        max_attempts=2 if high_risk else 3,
        execution_profile=profile.name,
        context_budget=profile.context_budget,
        max_skills=profile.max_skills,
        require_plan_check=profile.name == "deep",
        require_integration_verification=mode != "inline" or high_risk,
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
