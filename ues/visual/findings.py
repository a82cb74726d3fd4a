"""One thing that is wrong on a page, and the plan to repair all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, GetPydanticSchema, PlainSerializer

from ues.context.trust import Untrusted
from ues.json_data import json_time
from ues.records import Record
from ues.visual.box import Box

T = TypeVar("T")
_AS_GIVEN = GetPydanticSchema(lambda _, handler: handler(Any))
Internal = Annotated[T, _AS_GIVEN, Field(exclude=True)]
"""A field of a result that is not part of its JSON."""
Omittable = Annotated[T | None, Field(exclude_if=lambda value: value is None)]
"""A field whose key is left out of the JSON when it has no value."""
JsonBox = Annotated[Box, _AS_GIVEN, PlainSerializer(Box.sides)]
Number = int | float
PassOrFail = Literal["PASS", "FAIL"]
Layer = Literal["interaction", "semantics", "geometry", "layout", "pixels"]
MAX_SHOWN = 30


@dataclass(frozen=True)
class PageFinding:
    layer: Layer
    subject: str
    check: str
    problem: Untrusted | str
    """Untrusted if it quotes the page."""
    fix: str
    """An instruction, so it is made only of the spec's words and of numbers."""
    box: Box | None = None
    scope: str = ""
    """The step or the viewport."""
    anchor: str = ""
    """The other element of a relation."""
    related: tuple[tuple[str, Box], ...] = ()
    """Other boxes that explain it, each with its name, such as that of a cover."""

    @property
    def key(self) -> str:
        """What a case file calls it: `buy.x`, `step-1/menu.expanded`, `mobile/table.overlap`."""
        return f"{self.scope}/{self.subject}.{self.check}".removeprefix("/")

    @property
    def bare_problem(self) -> str:
        return self.problem.reveal() if isinstance(self.problem, Untrusted) else self.problem


class RepairPlan(Record):
    action: Literal["repair", "accept"]
    failed_element_ids: list[str] = Field(serialization_alias="failedElementIDs")
    geometry_failures: list[dict[str, str | list[str]]]
    pixel_region: JsonBox | None
    directives: list[str]

    @classmethod
    def of(cls, findings: Sequence[PageFinding]) -> "RepairPlan":
        of_elements = [found for found in findings if found.layer in ("semantics", "geometry")]
        failures: dict[str, list[str]] = {}
        for found in of_elements:
            if found.layer == "geometry":
                failures.setdefault(found.subject, []).append(found.check)
        regions = (found.box for found in findings if found.layer == "pixels" and found.box)
        return cls(
            action="repair" if findings else "accept",
            failed_element_ids=list(dict.fromkeys(found.subject for found in of_elements)),
            geometry_failures=[{"id": key, "failures": found} for key, found in failures.items()],
            pixel_region=next(regions, None),
            directives=directives(findings),
        )


def verdict_of(findings: Sequence[object]) -> PassOrFail:
    return "FAIL" if findings else "PASS"


def timestamp() -> str:
    return json_time(datetime.now(UTC))


def describe(findings: Sequence[PageFinding]) -> str:
    """A line for each, inside one fence if any quotes the page."""
    lines = [f"{finding.key}: {finding.bare_problem}" for finding in findings[:MAX_SHOWN]]
    if len(findings) > MAX_SHOWN:
        lines.append(f"and {len(findings) - MAX_SHOWN:,} more")
    text = "\n".join(lines)
    quotes_page = any(isinstance(finding.problem, Untrusted) for finding in findings)
    return Untrusted(text, "page").fenced() if quotes_page else text


def directives(findings: Sequence[PageFinding]) -> list[str]:
    """The repair instructions for a list of findings, without those that only follow from others.

    A pixel change is listed only if no element explains it, and nothing is moved to suit an
    element that must itself move.
    """
    explained = {found.scope for found in findings if found.layer in ("semantics", "geometry")}
    misplaced = {(found.scope, found.subject) for found in findings if found.check in Box._fields}
    fixes = (
        f"{found.scope}: {found.fix}" if found.scope else found.fix
        for found in findings
        if found.check != "changed" or found.scope not in explained
        if (found.scope, found.anchor) not in misplaced
    )
    return list(dict.fromkeys(fixes))[:MAX_SHOWN]
