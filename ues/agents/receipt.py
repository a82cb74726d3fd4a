"""What a run did and spent, bound to digests. It holds no prompt, answer or credential."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Literal, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    computed_field,
    field_serializer,
    field_validator,
    model_serializer,
    model_validator,
)
from pydantic.alias_generators import to_camel

from ues.hashing import json_digest
from ues.models.endpoint_failure import FailureClass
from ues.models.endpoint_usage import Usage
from ues.models.prices import CostSource
from ues.records import Record
from ues.sandbox.backend import SandboxUsed

RECEIPT_VERSION = 2

Status = Literal["completed", "stopped", "error"]
"""`stopped`: the caller's callback had seen enough. What was not seen may yet have happened."""
Coverage = Literal["COMPLETE", "PARTIAL", "UNAVAILABLE"]
Source = Literal["live", "synthetic", "recorded"]
RunEnding = Literal["exited", "timeout", "stalled", "output-limit", "cancelled", "turn-limit"]

_SINCE_VERSION_2 = ("clientVersion", "sandbox")
_USAGE_KEYS = tuple(to_camel(field.name) for field in fields(Usage))
_DERIVED_KEYS = ("toolCalls", "receiptDigest")


class ContextFigures(Record):
    """Over a whole run. The ratios are of characters, and None with nothing to measure."""

    cacheable_ratio: float | None
    repeated_stable_chars: int
    repeated_stable_ratio: float | None
    evidence_reuse_ratio: float | None
    expansions: int
    compactions: int


class Receipt(Record):
    """The record of one agent run. `model_dump(mode="json")` adds a digest of its content."""

    schema_version: Literal[1, 2] = 2
    agent: str
    source: Source
    status: Status
    error: str | None
    failure_class: FailureClass | None
    usage: Usage | None
    usage_coverage: Coverage
    usage_gaps: list[str]
    """Why the coverage is not complete."""
    first_input_tokens: int | None
    cost_usd: float | None
    """Always an estimate. None if the model's price is unknown."""
    cost_source: CostSource | None = Field(default=None, exclude_if=lambda source: not source)
    tools: dict[str, int]
    skills_loaded: list[str]
    """Each once, in the order of first loading."""
    output_digest: str
    # A recorded stream does not tell the rest.
    model: str | None = None
    request_digest: str | None = None
    profile_digest: str | None = None
    ending: RunEnding | None = None
    exit_code: int | None = None
    duration_ms: float | None = None
    warnings: tuple[str, ...] = ()
    """What may have affected the run, such as what could not be isolated."""
    context: ContextFigures | None = None
    """None for a client, which does not show how it builds its requests."""
    client_version: str | None = None
    sandbox: SandboxUsed | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def tool_calls(self) -> int:
        return sum(self.tools.values())

    @classmethod
    def verified(cls, data: Any) -> Self:
        """Read a dumped receipt, and raise `ValueError` if it was changed after it was written."""
        try:
            receipt = cls.model_validate(data)
        except ValidationError as error:
            raise ValueError("is not a receipt") from error
        if receipt.model_dump(mode="json") != data:
            raise ValueError("does not match its digest: it was changed after it was written")
        return receipt

    @model_validator(mode="before")
    @classmethod
    def _drop_derived_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        return {key: value for key, value in data.items() if key not in _DERIVED_KEYS}

    @field_validator("usage", mode="before")
    @classmethod
    def _read_usage(cls, usage: Any) -> Any:
        if not isinstance(usage, Mapping):
            return usage
        return Usage.reported(*(usage.get(key) for key in _USAGE_KEYS))

    @field_serializer("usage")
    def _write_usage(self, usage: Usage | None) -> dict[str, int | None]:
        """Every key is always there, so that a count that was not reported reads as null."""
        names = (*(field.name for field in fields(Usage)), "total_tokens")
        return {to_camel(name): getattr(usage, name, None) for name in names}

    @model_serializer(mode="wrap")
    def _add_digest(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        body: dict[str, Any] = serialize(self)
        if self.schema_version == 1:
            body = {key: value for key, value in body.items() if key not in _SINCE_VERSION_2}
        return {**body, "receiptDigest": json_digest(body)}
