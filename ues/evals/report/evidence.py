"""The parts of a case's evidence that a report draws. A summary may hold any JSON there."""

from dataclasses import replace
from typing import Annotated, NotRequired

from pydantic import Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from ues.evals.outcome import Outcome
from ues.evals.triggers.figures import PROMPT_KINDS

Amount = Annotated[float, Field(ge=0, le=1e18)]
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


class Finding(TypedDict):
    key: str
    problem: str
    fix: str
    crop: str | None


class Usage(TypedDict):
    totalTokens: Amount | None


class Receipt(TypedDict):
    usage: Usage
    usageCoverage: str
    costUsd: Amount | None
    failureClass: str | None
    warnings: list[str]


class RouterOpinion(TypedDict):
    name: str
    agrees: bool


class Evidence(TypedDict, total=False):
    include: list[str]
    exclude: list[str]
    fired: list[str]
    missed: list[str]
    misfired: list[str]
    router: RouterOpinion | None
    inputTokensBySection: dict[str, Amount]
    toolCalls: list[ToolCall]
    receipt: Receipt
    findings: list[Finding]
    screenshots: list[Screenshot]
    imageHashes: dict[str, str]


_EVIDENCE = TypeAdapter(Evidence)


def understood(result: Outcome) -> Outcome:
    """The result; evidence of a shape that we do not know is set aside, to be shown as text."""
    evidence = result.evidence
    try:
        _EVIDENCE.validate_python(evidence, strict=True)
    except ValidationError:
        return _set_aside(result)
    receipt = evidence.get("receipt", {})
    uncounted = receipt and receipt["usage"]["totalTokens"] is None
    return _set_aside(result) if uncounted and receipt["usageCoverage"] != "UNAVAILABLE" else result


def is_labelled(result: Outcome) -> bool:
    """Whether it is a judged prompt that says which skills were wanted and which fired."""
    is_prompt = result.kind in PROMPT_KINDS and result.status != "error"
    return is_prompt and result.evidence.keys() >= LABELS


def _set_aside(result: Outcome) -> Outcome:
    return replace(result, evidence={"evidence": result.evidence})
