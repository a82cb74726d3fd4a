"""The report of a delegation, and its failure classes."""

from typing import Literal, NamedTuple, Self

from pydantic import ConfigDict, model_validator

from ues.models.endpoint_usage import Usage
from ues.records import Record
from ues.routing.perception.handoff import Hint

Status = Literal["available", "unavailable", "uncertain"]
Basis = Literal["native", "tool", "none", "uncertain"]
FailureClass = Literal[
    "missing_locator",
    "inaccessible_local",
    "inaccessible_remote",
    "unavailable_capability",
    "timeout",
    "transient_transport",
    "invocation_failure",
    "unusable_output",
]


class Consequence(NamedTuple):
    status: Status
    next_action: str


CONSEQUENCES: dict[FailureClass, Consequence] = {
    "missing_locator": Consequence("uncertain", "Ask for a path or URL; do not invent one."),
    "inaccessible_local": Consequence(
        "uncertain", "Ask for a readable path inside the project, or for a URL."
    ),
    "inaccessible_remote": Consequence("uncertain", "Ask for a public URL, or for a local path."),
    "unavailable_capability": Consequence(
        "unavailable", "Expose this capability class in the model policy or in an overlay."
    ),
    "timeout": Consequence("uncertain", "Retry once, with fewer questions or another capability."),
    "transient_transport": Consequence("uncertain", "Retry once, or ask for another locator."),
    "invocation_failure": Consequence(
        "uncertain", "Try another format, modality hint or capability class."
    ),
    "unusable_output": Consequence("uncertain", "Try another capability or locator."),
}
RETRIABLE: frozenset[FailureClass] = frozenset({"timeout", "transient_transport"})
NO_MORE_RETRIES = "Do not retry again: tell the user that the media was not perceived."


class PerceptionError(Exception):
    """Ends a delegation. Callers get it as a report, never as an exception."""

    def __init__(self, failure: FailureClass, reason: str) -> None:
        super().__init__(f"{failure}: {reason}")
        self.failure = failure


class _Plain(Record):
    """The report's keys are snake_case, as agents are told to write them."""

    model_config = ConfigDict(alias_generator=None)


class Input(_Plain):
    locator: str | None
    modality_hint: Hint


class Report(_Plain):
    """It cannot be built with an observation that has no basis."""

    schema_version: Literal[1] = 1
    capability_status: Status
    input: Input
    basis: Basis
    tools_used: tuple[str, ...] = ("none",)
    observations: tuple[str, ...] = ()
    limitations: tuple[str, ...] = ()
    next_action: tuple[str]
    failure_class: FailureClass | None = None
    model: str | None = None
    attempts: int = 0
    usage: Usage | None = None
    synthetic: bool = False

    @property
    def grounded(self) -> bool:
        return self.capability_status == "available"

    @model_validator(mode="after")
    def _no_observation_without_a_basis(self) -> Self:
        if not self.grounded:
            if self.observations:
                raise ValueError(f"an {self.capability_status} report cannot have observations")
            if not (self.failure_class and self.limitations):
                raise ValueError("a failure needs its class, and its reason in limitations")
        elif self.basis not in ("native", "tool"):
            raise ValueError(f"observations cannot rest on the basis {self.basis!r}")
        elif not self.observations or self.failure_class:
            raise ValueError("an available report has observations, and no failure")
        return self
