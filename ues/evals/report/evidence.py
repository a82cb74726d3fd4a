"""The parts of a case's evidence that a report draws. A summary may hold any JSON there."""

from dataclasses import replace
from typing import Annotated, Any, NotRequired

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from ues.agents.receipt import Receipt
from ues.evals.metrics import LARGEST
from ues.evals.outcome import Outcome
from ues.evals.triggers.figures import PROMPT_KINDS

Amount = Annotated[float, Field(ge=0, le=LARGEST)]
Rectangle = dict[str, Annotated[float, Field(allow_inf_nan=False)] | None]
LABELS = frozenset({"include", "exclude", "fired", "missed", "misfired"})


class ToolCall(TypedDict):
    name: str
    arguments: str
    ok: bool | None


class Region(TypedDict):
    box: Rectangle
    elements: list[str]


class Screenshot(TypedDict):
    id: str
    images: dict[str, str]
    regions: NotRequired[list[Region]]


class VisualFinding(TypedDict):
    key: str
    problem: str
    fix: str
    crop: str | None


class RouterOpinion(TypedDict):
    name: str
    agrees: bool


class DrawnEvidence(TypedDict, total=False):
    include: list[str]
    exclude: list[str]
    fired: list[str]
    missed: list[str]
    misfired: list[str]
    router: RouterOpinion | None
    inputTokensBySection: dict[str, Amount]
    toolCalls: list[ToolCall]
    findings: list[VisualFinding]
    screenshots: list[Screenshot]
    imageHashes: dict[str, str]


_EVIDENCE = TypeAdapter(DrawnEvidence)


def with_known_evidence(result: Outcome) -> Outcome:
    """The outcome, with evidence of an unknown shape set aside to be shown as plain text."""
    try:
        _EVIDENCE.validate_python(result.evidence, strict=True)
        if "receipt" not in result.evidence or _can_be_summed(result.evidence["receipt"]):
            return result
    except (ArithmeticError, LookupError, TypeError, ValueError):
        pass
    return replace(result, evidence={"evidence": result.evidence})


def _can_be_summed(stored: Any) -> bool:
    data = {**stored, "warnings": tuple(stored["warnings"])}
    receipt = Receipt.model_validate(data, strict=True, by_name=False)
    tokens = receipt.usage.total_tokens if receipt.usage else None
    if tokens is None and receipt.usage_coverage != "UNAVAILABLE":
        return False
    return stored["usage"]["totalTokens"] == tokens and 0 <= (receipt.cost_usd or 0) <= LARGEST


def is_labelled(result: Outcome) -> bool:
    """Whether it is a judged prompt that says which skills were wanted and which fired."""
    is_prompt = result.kind in PROMPT_KINDS and result.status != "error"
    return is_prompt and result.evidence.keys() >= LABELS
