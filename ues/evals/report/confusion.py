"""Which skills fired, for the prompts that wanted each skill."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from ues.evals.outcome import Outcome
from ues.evals.report.evidence import is_labelled
from ues.evals.report.groups import Group
from ues.evals.triggers.figures import trigger_figures, worst_first

MAX_ROWS = 16
MAX_COLUMNS = 24
NO_SKILL = ""
"""The row of prompts that wanted no skill."""

Fact = Literal["wanted", "hit", "missed", "misfired", "silent", "wrong", "unlabelled"]
_LABELS: dict[Fact, str] = {
    "wanted": "{skill} wanted",
    "hit": "{skill} wanted, and it fired",
    "missed": "{skill} wanted, and it did not fire",
    "misfired": "{skill} fired, and should not have",
    "silent": "{skill} wanted; nothing fired",
    "wrong": "{skill} wanted; {other} fired wrongly",
    "unlabelled": "{skill} wanted; {other} fired with no label",
}


Finding = tuple[Fact, str, str]
"""What is true of a prompt: a fact, the skill that it is about, and any other that it names."""


@dataclass(frozen=True)
class Confusion:
    figures: dict[str, Any]
    """As under `triggers` in a summary."""
    _prompts: dict[Finding, list[int]]

    def group(self, fact: Fact, skill: str, other: str = "") -> Group:
        label = _LABELS[fact].format(skill=skill or "no skill", other=other)
        return Group(label, self._prompts.get((fact, skill, other), []))

    def cell(self, skill: str, fired: str) -> list[tuple[Fact, Group]]:
        """One skill's fires can be wrong for some prompts, and have no label for others."""
        groups: list[tuple[Fact, Group]] = [
            ("hit", self.group("hit", skill if skill == fired else NO_SKILL)),
            ("wrong", self.group("wrong", skill, fired)),
            ("unlabelled", self.group("unlabelled", skill, fired)),
        ]
        return [(fact, group) for fact, group in groups if group.cases]

    def beyond_columns(self, skill: str) -> Group:
        """The prompts for a skill that fired one whose column is cut."""
        cells = (self.cell(skill, name) for name in self.fired[MAX_COLUMNS:])
        places = {place for cell in cells for _, group in cell for place in group.cases}
        return Group(f"{skill or 'no skill'} wanted; a skill with no column fired", sorted(places))

    @cached_property
    def skills(self) -> list[str]:
        """In the order of the terminal's table."""
        return worst_first(self.figures["skills"])

    @cached_property
    def wanted(self) -> list[str]:
        return [name for name in self.skills if ("wanted", name, "") in self._prompts]

    @cached_property
    def rows(self) -> list[str]:
        return self.wanted[:MAX_ROWS] + [NO_SKILL] * (("wanted", NO_SKILL, "") in self._prompts)

    @cached_property
    def fired(self) -> list[str]:
        """The skills of the rows, then the others that fired for them, the most harmful first."""
        weights: dict[str, list[int]] = defaultdict(lambda: [0, 0])
        for (fact, skill, other), places in self._prompts.items():
            if other and skill in self.rows and other not in self.rows:
                weights[other][fact != "wrong"] -= len(places)
        others = sorted(weights, key=lambda name: (weights[name], name))
        return [*filter(None, self.rows), *others]

    @property
    def columns(self) -> list[str]:
        return self.fired[:MAX_COLUMNS]

    @cached_property
    def wrong(self) -> list[tuple[str, str, int]]:
        """How many prompts for a skill fired another that was excluded or stood in for it."""
        found = [
            (skill, other, len(places))
            for (fact, skill, other), places in self._prompts.items()
            if fact == "wrong"
        ]
        return sorted(found, key=lambda row: (-row[2], row))


def confusion_of(cases: Sequence[Outcome]) -> Confusion | None:
    labelled = {at: row for at, row in enumerate(cases) if row.mode == "ues" and is_labelled(row)}
    if (figures := trigger_figures(list(labelled.values()))) is None:
        return None
    prompts: dict[Finding, list[int]] = defaultdict(list)
    for place, row in labelled.items():
        for finding in dict.fromkeys(_findings(row.evidence)):
            prompts[finding].append(place)
    return Confusion(figures, dict(prompts))


def _findings(labels: dict[str, list[str]]) -> Iterator[Finding]:
    include, misfired = labels["include"], labels["misfired"]
    fired = [*labels["fired"], *labels.get("firedOutside", ())]
    unwanted = [name for name in fired if name not in include]
    for name in misfired:
        yield "misfired", name, ""
    for skill in include or [NO_SKILL]:
        yield "wanted", skill, ""
        is_missed = skill in labels["missed"]
        if skill:
            yield "missed" if is_missed else "hit", skill, ""
        if not fired:
            yield "silent", skill, ""
        for name in unwanted:
            # As in the summary, the first unwanted skill counts as having taken its place.
            is_wrong = name in misfired or (is_missed and name == unwanted[0])
            yield "wrong" if is_wrong else "unlabelled", skill, name
