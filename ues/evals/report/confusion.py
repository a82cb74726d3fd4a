"""Which skills fired, for the prompts that wanted each skill."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from ues.evals.outcome import Outcome
from ues.evals.report.evidence import LABELS, is_labelled
from ues.evals.triggers.figures import trigger_figures

MAX_ROWS = 16
MAX_COLUMNS = 24
NO_SKILL = ""
"""The row of prompts that wanted no skill."""


class Cell(NamedTuple):
    prompts: int
    meaning: Literal["hit", "wrong", "unlabelled"]


class Row(NamedTuple):
    skill: str
    cells: list[Cell]
    missed: int


@dataclass(frozen=True)
class Confusion:
    figures: dict[str, Any]
    """As under `triggers` in a summary."""
    columns: list[str]
    rows: list[Row]
    wrong: list[tuple[tuple[str, str], int]]
    """How many prompts for a skill fired another that was excluded or stood in for it."""
    is_cut: bool


def confusion_of(results: Sequence[Outcome]) -> Confusion | None:
    prompts: list[Outcome] = [
        replace(row, evidence={key: row.evidence[key] for key in LABELS})
        for row in results
        if row.mode == "ues" and is_labelled(row)
    ]
    figures = trigger_figures(prompts)
    if figures is None:
        return None
    fires, wrong, missed, wanted = _count([row.evidence for row in prompts])
    trouble, seen = Counter(missed), Counter[str]()
    for (skill, fired), count in fires.items():
        trouble[skill] += wrong[skill, fired]
        seen[fired] += count
    shown = sorted(wanted, key=lambda skill: (-trouble[skill], -wanted[skill], skill))[:MAX_ROWS]
    shown.sort(key=lambda skill: skill == NO_SKILL)
    own = [skill for skill in shown if skill != NO_SKILL]
    weights = {
        other: [sum(counts[skill, other] for skill in shown) for counts in (wrong, fires)]
        for other in sorted(seen.keys() - own)
    }
    others = sorted((o for o in weights if weights[o][1]), key=weights.__getitem__, reverse=True)
    columns = [*own, *others][:MAX_COLUMNS]

    def cell(skill: str, fired: str) -> Cell:
        if count := wrong[skill, fired]:
            return Cell(count, "wrong")
        return Cell(fires[skill, fired], "hit" if skill == fired else "unlabelled")

    rows = [Row(skill, [cell(skill, name) for name in columns], missed[skill]) for skill in shown]
    is_cut = len(shown) < len(wanted) or len(columns) < len(own) + len(others)
    return Confusion(figures, columns, rows, wrong.most_common(), is_cut)


def _count(
    prompts: list[dict[str, list[str]]],
) -> tuple[Counter[tuple[str, str]], Counter[tuple[str, str]], Counter[str], Counter[str]]:
    fires: list[tuple[str, str]] = []
    wrong: list[tuple[str, str]] = []
    missed: list[str] = []
    wanted: list[str] = []
    for labels in prompts:
        include = labels["include"] or [NO_SKILL]
        unwanted = [name for name in labels["fired"] if name not in include]
        wanted += include
        missed += labels["missed"]
        for skill in include:
            is_missed = skill in labels["missed"]
            fires += [(skill, name) for name in unwanted]
            if skill in labels["fired"]:
                fires.append((skill, skill))
            # As in the summary, the first unwanted skill counts as having taken its place.
            culprits = {*labels["misfired"], *(unwanted[:1] if is_missed else ())}
            wrong += [(skill, name) for name in sorted(culprits)]
    return Counter(fires), Counter(wrong), Counter(missed), Counter(wanted)
