"""A skill's recall floor. It is a case of its own, so that it holds on any number of workers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from ues.errors import UesError, counted
from ues.evals.case import Case
from ues.evals.outcome import Outcome, overall_source
from ues.evals.triggers.cases import TriggerCase
from ues.evals.triggers.figures import percent
from ues.evals.triggers.naming import Names
from ues.settings import Project


@dataclass(frozen=True, kw_only=True)
class FloorCase(Case):
    """Accepted misses count against it, and it can never be accepted itself."""

    kind: ClassVar[str] = "recall"

    skill: str
    floor: float
    cases: Sequence[TriggerCase]
    """Those that include the skill."""
    fault: str = ""

    def definition(self) -> object:
        return [self.skill, self.floor]

    def line(self) -> None:
        return None

    def run(self, **fixtures: Any) -> Outcome:
        if not self.cases:
            raise UesError(self.fault or f"{self.skill} has a recall floor, and no case to count")
        observed = [case.observe() for case in self.cases]
        seen = [each for each in observed if each]
        if replay := next(
            (c.replay for c, o in zip(self.cases, observed, strict=True) if not o), None
        ):
            why = f"{len(observed) - len(seen):,} of its {len(observed):,} prompts lack a verdict"
            evidence = {"floorOf": self.skill, "notVerified": why, "command": replay.command()}
            return Outcome("error", f"not verified: {why}\nrun:   {replay.command()}", evidence)
        hits = sum(self.skill in each.fired for each in seen)
        recall = hits / len(self.cases)
        holds = recall >= self.floor
        message = (
            f"{self.skill} fired for {hits:,} of its {counted(len(self.cases), 'prompt')}: "
            f"a recall of {percent(recall)}, under its floor of {percent(self.floor)}"
        )
        return Outcome(
            "passed" if holds else "failed",
            "" if holds else message,
            {"floorOf": self.skill, "recall": recall, "floor": self.floor},
            judge=seen[0].judge,
            source=overall_source(each.source for each in seen),
        )


def floor_cases(
    floors: Mapping[str, float], cases: Sequence[TriggerCase], names: Names, project: Project
) -> list[FloorCase]:
    """A floor under the name `*` is that of each skill which has cases and no floor of its own.

    Each agent that has recorded verdicts has to reach it by itself.
    """
    by_agent: dict[str, list[TriggerCase]] = {}
    for case in cases if floors else ():
        by_agent.setdefault(case.replay.id_suffix if case.replay else "", []).append(case)
    return [
        floor
        for suffix, own in (by_agent or {"": []}).items()
        for floor in _floors_of(floors, own, names, project, suffix)
    ]


def _floors_of(
    floors: Mapping[str, float],
    cases: list[TriggerCase],
    names: Names,
    project: Project,
    suffix: str,
) -> list[FloorCase]:
    own_file = project.root / "ues.toml"
    file = own_file if own_file.is_file() else project.root / "pyproject.toml"
    by_label: dict[str, list[TriggerCase]] = {}
    bare: dict[str, str] = {}
    for case in cases:
        for name, label in zip(case.include, case.group.labels(case.include), strict=True):
            by_label.setdefault(label, []).append(case)
            bare[label] = name
    wanted = dict.fromkeys(by_label, floors["*"]) if "*" in floors else {}
    faults = {"*": "no skill has a case to count"} if "*" in floors and not by_label else {}
    # Of two spellings of one skill's name, the higher floor comes last and stands.
    for name in sorted(floors.keys() - {"*"}, key=floors.__getitem__):
        try:
            wanted[names.label(names.skill(name, project.root))] = floors[name]
        except UesError as error:
            faults[name] = f"cases.recall_floors: {error}"
    wanted |= {name: floors[name] for name in faults}
    return [
        FloorCase(
            id=f"recall-of-{label}{suffix}",
            file=file,
            skill=bare.get(label, label),
            floor=floor,
            cases=by_label.get(label, ()),
            fault=faults.get(label, ""),
        )
        for label, floor in sorted(wanted.items())
    ]
