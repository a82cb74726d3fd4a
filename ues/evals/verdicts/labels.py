"""What a case wants of a prompt, and how recorded runs measure up to it."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ues.evals.triggers.shapes import NOTHING
from ues.evals.verdicts.records import PromptVerdict

RUNS_OF_A_MISS = 2
"""A prompt that disagrees with its label is run this often. More could not make it pass."""
REPEATED_RUNS = 3
"""For one whose runs disagree with each other, or with its last verdict."""


class Labels(NamedTuple):
    wanted: frozenset[str]
    unwanted: frozenset[str]
    named: frozenset[str]
    """Without the skills that `*` stands for."""
    either: frozenset[str] = frozenset()
    """One of these may be loaded in place of the wanted skills."""

    @classmethod
    def of(
        cls,
        include: Iterable[str],
        exclude: Iterable[str],
        rivals: Iterable[str],
        either: Iterable[str] = (),
    ) -> "Labels":
        wanted, unwanted, others = frozenset(include), frozenset(exclude), frozenset(either)
        named = (wanted | unwanted | others) - {NOTHING}
        if NOTHING in unwanted:
            unwanted = frozenset(rivals) - wanted - others
        return cls(wanted, unwanted, named, others)

    def is_decided(self, loaded: Collection[str]) -> bool:
        """Whether no later load could change the result."""
        if self.unwanted:
            return not self.unwanted.isdisjoint(loaded)
        return self.is_met(loaded)

    def is_met(self, loaded: Collection[str]) -> bool:
        has_wanted = self.wanted.issubset(loaded) or not self.either.isdisjoint(loaded)
        return has_wanted and self.unwanted.isdisjoint(loaded)

    def passes(self, verdict: PromptVerdict) -> int:
        """In how many of its runs the prompt did what was wanted, at most."""
        fired, runs = verdict.fired, verdict.runs
        misfires = (runs - fired[name] for name in self.unwanted.intersection(fired))
        hits = min([runs, *(fired.get(name, 0) for name in self.wanted)])
        return min([max([hits, *(fired.get(name, 0) for name in self.either)]), *misfires])

    def share(self, verdict: PromptVerdict) -> float:
        return self.passes(verdict) / verdict.runs

    def can_judge(self, verdict: PromptVerdict) -> bool:
        """Runs that were ended for other labels may have missed a load that matters to these."""
        return not verdict.decided or self.is_decided(verdict.fired)

    def lacks_repeats(self, verdict: PromptVerdict) -> bool:
        return verdict.unfinished or (self.share(verdict) < 1 and verdict.runs < RUNS_OF_A_MISS)


def deciding_loads(labels: Sequence[Labels]) -> tuple[frozenset[str], ...]:
    """The sets of loads that decide every one of the cases that share a prompt."""
    candidates = {frozenset([name]) for each in labels for name in each.unwanted}
    candidates.add(frozenset().union(*(each.wanted for each in labels)))
    deciding = (names for names in candidates if all(each.is_decided(names) for each in labels))
    return tuple(sorted(filter(None, deciding), key=sorted))
