"""What a run did and spent, bound to digests. It holds no prompt, answer or credential."""

from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

from ues.hashing import json_digest
from ues.models.endpoint_failure import FailureClass
from ues.models.endpoint_usage import Usage

if TYPE_CHECKING:
    from ues.process import Ending

RECEIPT_VERSION = 1

Status = Literal["completed", "stopped", "error"]
"""`stopped`: the caller's callback had seen enough. What was not seen may yet have happened."""
Coverage = Literal["COMPLETE", "PARTIAL", "UNAVAILABLE"]
Source = Literal["live", "synthetic", "recorded"]


@dataclass(frozen=True)
class ContextFigures:
    """Over a whole run. The ratios are of characters, and None with nothing to measure."""

    cacheable_ratio: float | None
    repeated_stable_chars: int
    repeated_stable_ratio: float | None
    evidence_reuse_ratio: float | None
    expansions: int
    compactions: int


@dataclass(frozen=True, kw_only=True)
class Receipt:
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
    """The client's own estimate, where it knew the price."""
    tools: dict[str, int]
    skills_loaded: list[str]
    """Each once, in the order of first loading."""
    output_digest: str
    # A recorded stream does not tell the rest.
    model: str | None = None
    request_digest: str | None = None
    profile_digest: str | None = None
    ending: "Ending | Literal['turn-limit'] | None" = None
    exit_code: int | None = None
    duration_ms: float | None = None
    warnings: tuple[str, ...] = ()
    """What could not be isolated."""
    context: ContextFigures | None = None
    """None for a client, which does not show how it builds its requests."""

    @property
    def tool_calls(self) -> int:
        return sum(self.tools.values())

    def to_json(self) -> dict[str, Any]:
        counts = {field.name: getattr(self.usage, field.name, None) for field in fields(Usage)}
        counts["total_tokens"] = self.usage and self.usage.total_tokens
        body = {
            "schemaVersion": RECEIPT_VERSION,
            **_camel_keys(asdict(self)),
            "usage": _camel_keys(counts),
            "context": self.context and _camel_keys(asdict(self.context)),
            "warnings": list(self.warnings),
            "toolCalls": self.tool_calls,
        }
        return {**body, "receiptDigest": json_digest(body)}

    @classmethod
    def from_json(cls, data: Any) -> "Receipt":
        """Raises `ValueError` unless `data` is just what `to_json` gave."""
        try:
            values = {field.name: data[_camel(field.name)] for field in fields(cls)}
            counts = (data["usage"][_camel(field.name)] for field in fields(Usage))
            values |= {"usage": Usage.reported(*counts), "warnings": tuple(data["warnings"])}
            if context := data["context"]:
                figures = (context[_camel(field.name)] for field in fields(ContextFigures))
                values["context"] = ContextFigures(*figures)
            receipt = cls(**values)
            written = receipt.to_json()
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError("is not a receipt") from error
        if written != data:
            raise ValueError("does not match its digest: it was changed after it was written")
        return receipt


def _camel_keys(values: dict[str, Any]) -> dict[str, Any]:
    return {_camel(name): value for name, value in values.items()}


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))
