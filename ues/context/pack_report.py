"""A pack as `ues context --json` prints it. Dataclasses, so that the command needs no pydantic."""

from dataclasses import dataclass
from typing import Any

from ues.context.pack import Pack
from ues.context.repository.evidence import Excerpt, Lines, Withheld
from ues.models.requirements import RequirementsReport
from ues.routing.task_policy import Signals, TaskPolicy, recovery_stage


@dataclass(frozen=True)
class CitedExcerpt(Excerpt):
    evidence_ref: str | None


@dataclass(frozen=True)
class CitedPointer(Lines):
    symbol: str
    evidence_ref: str | None


@dataclass(frozen=True, kw_only=True)
class BudgetReport:
    schema_version: int = 1
    total: int
    unit: str = "characters"
    stage: str
    buckets: dict[str, int]
    signals: Signals
    expansion: dict[str, int]
    used: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class PackReport:
    schema_version: int = 1
    task: str
    attempt: int
    excerpts: list[CitedExcerpt]
    pointers: list[CitedPointer]
    withheld: tuple[Withheld, ...]
    skills: list[str]
    model: dict[str, Any] | None
    tier: str
    context_policy: TaskPolicy
    capabilities: RequirementsReport
    evidence_budget: BudgetReport
    prompt_cache: dict[str, Any]


def report_of(pack: Pack) -> PackReport:
    budget, refs = pack.budget, pack.refs
    stages = ("initial", "diagnose", "deepRecovery")
    return PackReport(
        task=pack.task,
        attempt=pack.attempt,
        excerpts=[CitedExcerpt(**vars(e), evidence_ref=refs.get(e.path)) for e in pack.excerpts],
        pointers=[
            CitedPointer(p.path, p.start_line, p.end_line, p.symbol, refs.get(p.path))
            for p in pack.pointers
        ],
        withheld=pack.withheld,
        skills=[skill.name for skill in (*pack.skills, *pack.late_skills)],
        model=pack.model.report().model_dump() if pack.model else None,
        tier=pack.tier.name,
        context_policy=pack.policy,
        capabilities=pack.requirements.report(),
        evidence_budget=BudgetReport(
            total=budget.total,
            stage=recovery_stage(budget.stage + 1),
            buckets=budget.buckets,
            signals=budget.signals,
            expansion=dict(zip(stages, budget.totals, strict=True)),
            used=pack.used,
        ),
        prompt_cache=pack.envelope.prompt_cache(),
    )
