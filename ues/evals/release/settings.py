"""The `release` section of the settings: the gates that a project declares."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from ues.errors import UesError, suggestion
from ues.evals.ablation.check import LIMITS, Aspect, Measure
from ues.evals.release.declared import Command, DeclaredRun, table_from_command
from ues.records import Record
from ues.settings import Project

ACCEPTED = "accepted"
"""As a reference, the baseline that `--promote` last wrote."""
AGAINST = "against"
"""As a reference, the arm that `--ues-against` ran beside the candidate."""

_LIMITS_BY_CHECK = LIMITS | {"targets": (*LIMITS["targets"], "minimums", "maximums", "max_ratios")}

Patterns = Annotated[list[str], Field(min_length=1)]
SummaryName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
Run = Annotated[
    DeclaredRun, BeforeValidator(table_from_command, json_schema_input_type=DeclaredRun | str)
]
Share = Annotated[float | None, Field(ge=0, le=1)]


class Limits(Record):
    """The limits of `ues-ablation`. A release gate has none of its `--allow-` flags."""

    pass_rate_tolerance: Share = None
    measure: Measure | None = None
    min_initial_reduction: float | None = Field(default=None, le=1)
    max_token_ratio: float | None = Field(default=None, gt=0)
    max_duration_ratio: float | None = Field(default=None, gt=0)
    max_cost_ratio: float | None = Field(default=None, gt=0)
    min_cacheable_ratio: Share = None
    min_evidence_reuse_ratio: Share = None
    max_repeated_stable_ratio: Share = None
    max_error_rate: Share = None
    minimums: dict[str, float] | None = None
    """This and the next two limit any metric, by its name."""
    maximums: dict[str, float] | None = None
    max_ratios: dict[str, float] | None = None


class Comparison(Record):
    reference: str
    """A declared summary, `accepted` for the promoted baseline, or `against` for the candidate's
    own reference arm."""
    candidate: str
    """A declared summary."""
    first_reference: str | None = None
    """A committed summary that stands in for `accepted` until something has been promoted."""
    checks: list[Aspect] = Field(default=["pass-rate", "efficiency", "targets"], min_length=1)
    """Which of the ablation gate's checks must pass."""
    limits: Limits = Field(default_factory=Limits)
    """The limits of `ues-ablation` by name, such as `min_cacheable_ratio`. The tables `minimums`,
    `maximums` and `max_ratios` limit any metric, and count as `targets`."""
    real_model: bool = False
    """Both sides must have run a real model. `--collect` never runs those, since they cost
    money."""

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.reference == self.candidate and self.checks != ["targets"]:
            raise ValueError(f"{self.candidate!r} is compared with itself")
        for aspect, limits in _LIMITS_BY_CHECK.items():
            for limit in () if aspect in self.checks else limits:
                if getattr(self.limits, limit) is not None:
                    raise ValueError(f"{limit} would not be checked: add {aspect!r} to checks")
        return self


class Gate(Record):
    name: str = Field(min_length=1)
    """What the gate shows when it passes."""
    command: Command | None = None
    """A command that must exit 0."""
    install: Annotated[list[Command], Field(min_length=1)] | None = None
    """Commands that must pass after a fresh install of the commit."""
    cases: Annotated[dict[str, Patterns], Field(min_length=1)] | None = None
    """By summary, patterns of the ids of cases that must pass."""
    ablation: Comparison | None = None
    """A comparison of two summaries."""

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if sum(map(bool, (self.command, self.install, self.cases, self.ablation))) != 1:
            raise ValueError("a gate needs exactly one of command, install, cases and ablation")
        return self

    @property
    def summaries(self) -> list[str]:
        """The names of the summaries that the gate reads."""
        if self.ablation:
            names = [self.ablation.reference, self.ablation.candidate]
            return names[1:] if self.ablation.reference in (ACCEPTED, AGAINST) else names
        return list(self.cases or ())


class ReleaseSettings(Record):
    evidence: str = "reports/release"
    """The folder of evidence. Keep it out of git."""
    baseline: str = "baselines/accepted.json"
    """The summary that `--promote` writes."""
    timeout_seconds: float = Field(default=3600, gt=0)
    """For each command."""
    allow_untracked: list[str] = Field(default_factory=list)
    """Files and folders that are not in git, and that gates may use all the same."""
    summaries: dict[SummaryName, Run] = Field(default_factory=dict)
    """The pytest runs that gates refer to, by name."""
    gates: list[Gate] = Field(default_factory=list)
    """The gates, all of which must pass."""

    @model_validator(mode="after")
    def _summaries_are_declared(self) -> Self:
        for name in (name for gate in self.gates for name in gate.summaries):
            if name not in self.summaries:
                raise ValueError(f"summaries has no {name!r}{suggestion(name, self.summaries)}")
        for each in (gate.ablation for gate in self.gates if gate.ablation):
            if each.reference == AGAINST and not self.summaries[each.candidate].against:
                raise ValueError(f"the summary {each.candidate!r} needs the key against")
        if len({gate.summaries[0] for gate in self.gates if _reads_accepted(gate)}) > 1:
            raise ValueError(f"only one summary can be compared with {ACCEPTED!r}")
        return self

    @classmethod
    def of(cls, project: Project) -> "ReleaseSettings":
        settings = project.section("release", cls)
        if not settings.gates:
            raise UesError(
                "no release gates are declared. Add a [[release.gates]] table to ues.toml, "
                'such as: name = "Unit tests" and command = "pytest tests". '
                "The manual's page docs/reference/release-gates.md has the other kinds of gate"
            )
        return settings

    @property
    def promoted(self) -> str | None:
        """The summary that `--promote` accepts; None where no gate reads the accepted one."""
        return next((gate.summaries[0] for gate in self.gates if _reads_accepted(gate)), None)


def _reads_accepted(gate: Gate) -> bool:
    return gate.ablation is not None and gate.ablation.reference == ACCEPTED
