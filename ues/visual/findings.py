"""One thing that is wrong on a page, and the plan to repair all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ues.context.trust import Untrusted
from ues.visual.box import Box

Layer = Literal["interaction", "semantics", "geometry", "layout", "pixels"]
MAX_SHOWN = 30


@dataclass(frozen=True)
class Finding:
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

    @property
    def key(self) -> str:
        """What a case file calls it: `buy.x`, `step-1/menu.expanded`, `mobile/table.overlap`."""
        return f"{self.scope}/{self.subject}.{self.check}".removeprefix("/")

    @property
    def bare_problem(self) -> str:
        return self.problem.reveal() if isinstance(self.problem, Untrusted) else self.problem

    def to_json(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "layer": self.layer,
            "problem": self.bare_problem,
            "fix": self.fix,
            "box": self.box and self.box.to_json(),
        }


def describe(findings: Sequence[Finding]) -> str:
    """A line for each, inside one fence if any quotes the page."""
    lines = [f"{finding.key}: {finding.bare_problem}" for finding in findings[:MAX_SHOWN]]
    if len(findings) > MAX_SHOWN:
        lines.append(f"and {len(findings) - MAX_SHOWN:,} more")
    text = "\n".join(lines)
    quotes_page = any(isinstance(finding.problem, Untrusted) for finding in findings)
    return Untrusted(text, "page").fenced() if quotes_page else text


def directives(findings: Sequence[Finding]) -> list[str]:
    """The narrowest fixes.

    Pixels change when an element does, so they come up only alone. Nothing is moved to suit an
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


def repair_plan(findings: Sequence[Finding]) -> dict[str, Any]:
    of_elements = [found for found in findings if found.layer in ("semantics", "geometry")]
    failures: dict[str, list[str]] = {}
    for found in of_elements:
        if found.layer == "geometry":
            failures.setdefault(found.subject, []).append(found.check)
    regions = (found.box for found in findings if found.layer == "pixels" and found.box)
    return {
        "action": "repair" if findings else "accept",
        "failedElementIDs": list(dict.fromkeys(found.subject for found in of_elements)),
        "geometryFailures": [{"id": key, "failures": checks} for key, checks in failures.items()],
        "pixelRegion": next((region.to_json() for region in regions), None),
        "directives": directives(findings),
    }
