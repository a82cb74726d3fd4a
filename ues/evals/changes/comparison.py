"""Sorts the cases whose result changed under the edited skills that they involve."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ues.errors import location
from ues.evals.changes.base import Base, by_id
from ues.evals.suites import PlannedCase, Selection
from ues.evals.triggers.cases import Observation, TriggerCase
from ues.evals.triggers.run import choose_cases
from ues.evals.triggers.scoring import score
from ues.evals.verdicts.listing import listed
from ues.evals.verdicts.options import Progress
from ues.redaction import redact
from ues.skills.catalog import Catalog
from ues.skills.skill import Skill

if TYPE_CHECKING:
    from ues.evals.verdicts.session import Session

Edit = Literal["added", "removed", "description", "body"]
"""`description` stands for all that a client's model sees of a skill before it chooses."""


@dataclass(frozen=True)
class ChangedCase:
    prompt: str
    file: str
    line: int | None
    wanted: list[str]
    before: list[str]
    """The skills that loaded at the base, those from outside the catalog included."""
    after: list[str]
    missed: list[str]
    """On the side that fails, like `misfired` and `flaky`."""
    misfired: list[str]
    flaky: bool
    agent: str | None
    """Only if several agents have recorded verdicts."""


@dataclass
class Tally:
    won: list[ChangedCase] = field(default_factory=list)
    lost: list[ChangedCase] = field(default_factory=list)
    unchanged: int = 0
    not_verified: int = 0
    """They have no current verdict today."""
    not_compared: int = 0
    """They have one today, and none for the base's skills."""


@dataclass(kw_only=True)
class EditedSkill(Tally):
    skill: str
    edit: Edit
    file: str | None
    line: int | None
    lacks_cases: bool
    """No case wants it to fire, although one could."""


@dataclass(frozen=True)
class Changes:
    base: str
    commit: str
    skills: list[EditedSkill]
    others: Tally
    """The cases that involve no edited skill."""


class Review:
    """Compares a run's cases with the base."""

    def __init__(self, base: Base, selection: Selection, only: str | None) -> None:
        self._base = base
        self._cases = _trigger_cases(choose_cases(selection, only))
        options = selection.options
        catalog = Catalog.find(options.project, *options.skills)
        self._edits = {skill.id: (skill, edit) for skill, edit in _edits(base, catalog)}
        self._relisted = {name for name, (_, edit) in self._edits.items() if edit != "body"}
        every = _trigger_cases(selection.cases.values())
        wanted = {each for case in every for each in self._ids(case, case.include)}
        # If the user named case files, a skill's cases may be in the others.
        has_all_cases = any(suite.path is None for suite in selection.suites)
        self._untested = self._edits.keys() - wanted if has_all_cases else set()

    def measure_base(self, session: "Session", progress: Progress) -> None:
        """Run on the base's skills the cases that an edit may have won or lost, if none has."""
        lacking = [
            case
            for case, before, after in self._pairs()
            if after and not before and self._relisted
            if self._involved(case, after) or not score(case, after.fired).passed
        ]
        self._base.measure(lacking, session, progress)

    def changes(self) -> Changes:
        edited = {
            name: EditedSkill(
                skill=name,
                edit=edit,
                file=None if edit == "removed" else Path(location(skill.file)).as_posix(),
                line=_description_line(skill),
                lacks_cases=edit != "removed" and skill.invocable and name in self._untested,
            )
            for name, (skill, edit) in sorted(self._edits.items())
        }
        others = Tally()
        for case, before, after in self._pairs():
            involved: list[Tally] = [edited[name] for name in self._involved(case, before, after)]
            for tally in involved or [others]:
                _count(tally, case, before, after)
        return Changes(self._base.ref, self._base.commit, list(edited.values()), others)

    def _pairs(self) -> Iterator[tuple[TriggerCase, Observation | None, Observation | None]]:
        for case, before in zip(self._cases, self._base.observe(self._cases), strict=True):
            if before is None and self._ids(case, case.include) - self._base.skills.keys():
                before = Observation([], "", "deterministic")  # what did not exist did not fire
            yield case, before, case.observe()

    def _involved(self, case: TriggerCase, *seen: Observation | None) -> set[str]:
        """The edited skills that the case names, or that fired for it."""
        fired = (name for each in seen for name in _loaded(each))
        return self._relisted & self._ids(case, (*case.labels.named, *fired))

    def _ids(self, case: TriggerCase, names: Iterable[str]) -> set[str]:
        """A skill that was removed is known to the base alone."""
        found = (case.rivals.resolve(name) or self._base.catalog.resolve(name) for name in names)
        return {skill.id for skill in found if skill}


def _trigger_cases(planned: Iterable[PlannedCase]) -> list[TriggerCase]:
    return [each.case for each in planned if isinstance(each.case, TriggerCase)]


def _edits(base: Base, catalog: Catalog) -> Iterator[tuple[Skill, Edit]]:
    today = by_id(catalog)
    for name, skill in today.items():
        if not (earlier := base.skills.get(name)):
            yield skill, "added"
        elif listed(earlier) != listed(skill):
            yield skill, "description"
        elif earlier.body.split() != skill.body.split():
            yield skill, "body"
    yield from ((skill, "removed") for name, skill in base.skills.items() if name not in today)


def _count(
    tally: Tally, case: TriggerCase, before: Observation | None, after: Observation | None
) -> None:
    if after is None:
        tally.not_verified += 1
    elif before is None:
        tally.not_compared += 1
    elif (is_won := score(case, after.fired).passed) == score(case, before.fired).passed:
        tally.unchanged += 1
    else:
        failing = before if is_won else after
        result, recorded, replay = score(case, failing.fired), failing.recorded, case.replay
        change = ChangedCase(
            prompt=redact(case.prompt),
            file=Path(location(case.file)).as_posix(),
            line=case.line(),
            wanted=list(case.include),
            before=_loaded(before),
            after=_loaded(after),
            missed=result.missed,
            misfired=result.misfired,
            flaky=bool(recorded and case.labels.passes(recorded.verdict)),
            agent=replay.agent if replay and len(replay.verdicts.replays) > 1 else None,
        )
        (tally.won if is_won else tally.lost).append(change)


def _loaded(seen: Observation | None) -> list[str]:
    if seen is None:
        return []
    return list(seen.recorded.verdict.fired if seen.recorded else seen.fired)


def _description_line(skill: Skill) -> int | None:
    entry = skill.frontmatter.entries.get("description") if skill.frontmatter else None
    return entry.line if entry else None
