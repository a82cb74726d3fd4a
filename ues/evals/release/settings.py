"""The gates that a project declares, or else the ten of the V11 specification."""

import re
import shlex
import tomllib
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from ues.errors import suggestion
from ues.evals.ablation.check import LIMITS, Aspect
from ues.files import read_text
from ues.records import Record
from ues.settings import Project

ACCEPTED = "accepted"
"""As a reference, the baseline that `--promote` last wrote."""

# Read at import, since a gate's command may reinstall the very package that runs it.
_SPEC_GATES = read_text(Path(__file__).with_name("spec_gates.toml"))
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[;&|<>\n]+")


def _needs_no_shell(command: str) -> str:
    """With no shell, `a; b` would run only `a`, and might pass for it."""
    shlex.split(command)
    if found := _SHELL_SYNTAX.search(_QUOTED.sub("", command.strip())):
        raise ValueError(f"{found[0]!r} needs a shell, and there is none; wrap it in sh -c '...'")
    return command.strip()


Command = Annotated[str, Field(pattern=r"\S"), AfterValidator(_needs_no_shell)]
Patterns = Annotated[list[str], Field(min_length=1)]
SummaryName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
Share = Annotated[float | None, Field(ge=0, le=1)]


class Limits(Record):
    """The limits of `ues-ablation`. Its allowances are not offered: a release takes none."""

    pass_rate_tolerance: Share = None
    min_initial_reduction: float | None = Field(default=None, le=1)
    max_token_ratio: float | None = Field(default=None, gt=0)
    max_duration_ratio: float | None = Field(default=None, gt=0)
    min_cacheable_ratio: Share = None
    min_evidence_reuse_ratio: Share = None
    max_repeated_stable_ratio: Share = None
    max_error_rate: Share = None


class Comparison(Record):
    reference: str
    candidate: str
    first_reference: str | None = None
    """A committed summary that stands in for `accepted` until something has been promoted."""
    checks: list[Aspect] = Field(default=["pass-rate", "efficiency", "targets"], min_length=1)
    limits: Limits = Field(default_factory=Limits)
    real_model: bool = False

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.reference == self.candidate and self.checks != ["targets"]:
            raise ValueError(f"{self.candidate!r} is compared with itself")
        for aspect, limits in LIMITS.items():
            for limit in () if aspect in self.checks else limits:
                if getattr(self.limits, limit) is not None:
                    raise ValueError(f"{limit} would not be checked: add {aspect!r} to checks")
        return self


class Gate(Record):
    name: str = Field(min_length=1)
    command: Command | None = None
    install: Annotated[list[Command], Field(min_length=1)] | None = None
    cases: Annotated[dict[str, Patterns], Field(min_length=1)] | None = None
    ablation: Comparison | None = None

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if sum(map(bool, (self.command, self.install, self.cases, self.ablation))) != 1:
            raise ValueError("a gate needs exactly one of command, install, cases and ablation")
        return self

    @property
    def summaries(self) -> list[str]:
        """The names of those that it reads."""
        if self.ablation:
            names = [self.ablation.reference, self.ablation.candidate]
            return names[1:] if self.ablation.reference == ACCEPTED else names
        return list(self.cases or ())


class ReleaseSettings(Record):
    evidence: str = "reports/release"
    baseline: str = "baselines/accepted.json"
    timeout_seconds: float = Field(default=3600, gt=0)
    summaries: dict[SummaryName, Command] = Field(default_factory=dict)
    gates: list[Gate] = Field(default_factory=list)

    @model_validator(mode="after")
    def _summaries_are_declared(self) -> Self:
        for name in (name for gate in self.gates for name in gate.summaries):
            if name not in self.summaries:
                raise ValueError(f"summaries has no {name!r}{suggestion(name, self.summaries)}")
        if len({gate.summaries[0] for gate in self.gates if _reads_accepted(gate)}) > 1:
            raise ValueError(f"only one summary can be compared with {ACCEPTED!r}")
        return self

    @classmethod
    def are_declared(cls, project: Project) -> bool:
        return bool(project.section("release", cls).gates)

    @classmethod
    def of(cls, project: Project) -> "ReleaseSettings":
        own = project.section("release", cls)
        if own.gates:
            return own
        spec = tomllib.loads(_SPEC_GATES)
        summaries = spec["summaries"] | own.summaries
        return cls.model_validate({**dict(own), "gates": spec["gates"], "summaries": summaries})

    @property
    def promoted(self) -> str | None:
        """The summary that `--promote` accepts; None where no gate reads the accepted one."""
        return next((gate.summaries[0] for gate in self.gates if _reads_accepted(gate)), None)


def _reads_accepted(gate: Gate) -> bool:
    return gate.ablation is not None and gate.ablation.reference == ACCEPTED
