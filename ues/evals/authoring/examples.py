"""The cases that a description is tried on: for the search, held out, and the neighbours'."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from ues.evals.authoring.assistant import Assistant
from ues.evals.authoring.drafting import draft_cases
from ues.evals.authoring.overlap import is_same_request
from ues.evals.authoring.subject import Subject
from ues.evals.triggers.cases import TriggerCase
from ues.evals.verdicts.labels import Labels
from ues.evals.verdicts.reruns import shortlist
from ues.hashing import content_digest
from ues.routing.router import Router
from ues.skills.catalog import Catalog

FIRES, NEAR_MISSES = 30, 12
"""With fewer cases than these, more are drafted."""
MOST_FIRES, MOST_NEAR_MISSES = 40, 20
MOST_HELD_OUT = 50
MOST_OF_NEIGHBOURS = 20
_HELD_OUT_SPLITS = {"test", "validation", "holdout", "holdback", "held-out", "heldout"}


@dataclass(frozen=True)
class Example:
    prompt: str
    labels: Labels
    is_drafted: bool = False


@dataclass
class Examples:
    subject: Subject
    search: list[Example] = field(default_factory=list)
    """The only ones that the model which proposes descriptions is shown."""
    held_out: list[Example] = field(default_factory=list)

    def gather(self, assistant: Assistant) -> list[Example]:
        """The skill's own cases, with drafted ones where there are too few."""
        name = self.subject.skill.name
        cases = sorted(_distinct(self.subject.own_cases), key=_misses_first)
        fires = [_example(case) for case in cases if name in case.include]
        near_misses = [_example(case) for case in cases if name not in case.include]
        lacking = (max(FIRES - len(fires), 0), max(NEAR_MISSES - len(near_misses), 0))
        own = fires[:MOST_FIRES] + near_misses[:MOST_NEAR_MISSES]
        if not any(lacking):
            return own
        return own + self._drafted(assistant, [case.prompt for case in cases], *lacking)

    def split(self, examples: Sequence[Example], failed: Collection[Example]) -> None:
        """Two in five go to the search, so that both sides get their share of each sort."""
        name = self.subject.skill.name
        reserved = {
            case.prompt
            for case in self.subject.cases
            if case.entry.split.lower() in _HELD_OUT_SPLITS
        }
        sorts: dict[tuple[bool, bool], list[Example]] = {}
        for each in examples:
            if each.prompt not in reserved:
                sorts.setdefault((name in each.labels.wanted, each in failed), []).append(each)
        self.search = [
            each
            for alike in sorts.values()
            for index, each in enumerate(alike)
            if index % 5 in (0, 2)
        ]
        self.held_out = [each for each in examples if each not in self.search]

    def extend_held_out(self, assistant: Assistant, size: int, *, wanted_share: float) -> None:
        """Draft held-out cases until there are `size`, as far as the limit allows."""
        if (lacking := min(size, MOST_HELD_OUT) - len(self.held_out)) > 0:
            fires = round(lacking * wanted_share)
            existing = [each.prompt for each in (*self.search, *self.held_out)]
            self.held_out += self._drafted(assistant, existing, fires, lacking - fires)

    def of_neighbours(self, description: str) -> list[Example]:
        """The other skills' cases that this description is most likely to take."""
        subject, name = self.subject, self.subject.skill.name
        skills = subject.group.rivals.skills
        router = Router(
            Catalog(replace(s, description=description) if s.name == name else s for s in skills)
        )
        near = {skill.name for skill in subject.neighbours}

        def distance(case: TriggerCase) -> tuple[int, bool, str]:
            likely = [*shortlist(router, case.prompt), name]
            rank = likely.index(name) if name in likely[:-1] else len(skills)
            return rank, near.isdisjoint(case.include), content_digest(case.prompt)

        own = {case.prompt for case in subject.own_cases}
        others = sorted((case for case in subject.cases if case.prompt not in own), key=distance)
        by_prompt = {case.prompt: _example(case) for case in others}
        return list(by_prompt.values())[:MOST_OF_NEIGHBOURS]

    def _drafted(
        self, assistant: Assistant, existing: Sequence[str], fires: int, near_misses: int
    ) -> list[Example]:
        names = [self.subject.skill.name]
        labels = {True: Labels.of(names, (), ()), False: Labels.of((), names, ())}
        draft = draft_cases(assistant, self.subject, existing, fires, near_misses)
        return [Example(case.prompt, labels[case.should_fire], True) for case in draft.cases]


def _example(case: TriggerCase) -> Example:
    return Example(case.prompt, case.labels)


def _distinct(cases: Sequence[TriggerCase]) -> list[TriggerCase]:
    """A held-out prompt must not be a reworded copy of one that the proposer saw."""
    kept: list[TriggerCase] = []
    for case in cases:
        if not any(is_same_request(case.prompt, other.prompt) for other in kept):
            kept.append(case)
    return kept


def _misses_first(case: TriggerCase) -> tuple[bool, str]:
    """By the last recorded verdict, current or not, and then in an order that is like random."""
    last = case.replay.history.last(case.prompt, case.group.name) if case.replay else None
    return not last or case.labels.share(last) == 1, content_digest(case.prompt)
