"""The parts of a case's evidence that a report draws. A summary may hold any JSON there."""

from dataclasses import replace
from typing import Annotated, Any, NotRequired

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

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
    crop: NotRequired[str]


class Screenshot(TypedDict):
    id: str
    images: dict[str, str]
    regions: NotRequired[list[Region]]


class NamedBox(TypedDict):
    name: str
    box: Rectangle


class VisualFinding(TypedDict):
    key: str
    problem: str
    fix: str
    crop: str | None
    boxes: NotRequired[list[NamedBox]]


class RouterOpinion(TypedDict):
    name: str
    agrees: bool


class DrawnEvidence(TypedDict, total=False):
    prompt: str
    include: list[str]
    exclude: list[str]
    fired: list[str]
    firedOutside: list[str]
    missed: list[str]
    misfired: list[str]
    notVerified: str
    command: str
    router: RouterOpinion | None
    receipt: dict[str, Any]
    savedTrial: str
    notSaved: str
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
    except ValueError:
        return replace(result, evidence={"evidence": result.evidence})
    return result


def is_labelled(result: Outcome) -> bool:
    """Whether it is a judged prompt that says which skills were wanted and which fired."""
    is_prompt = result.kind in PROMPT_KINDS and result.status != "error"
    return is_prompt and result.evidence.keys() >= LABELS
