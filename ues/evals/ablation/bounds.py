"""The bounds on a change in live tasks, by the design that the runs had, and what they lack."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import fsum
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import Field, ValidationError

from ues.evals.ablation.check import Measure
from ues.evals.ablation.pairs import Pair
from ues.evals.outcome import DRAW_KEY, Outcome, judged
from ues.evals.statistics import Change, Tally
from ues.records import StoredRecord

if TYPE_CHECKING:
    from ues.evals.sequential import Bets

MOST_RUNS_ADVISED = 100_000
# New runs will not repeat the present rates, so advice allows for this many standard errors.
_BAD_LUCK = 1.0

_Stake = Annotated[float, Field(ge=0, lt=1)]


class Draw(StoredRecord):
    """In the evidence of both trials of a drawn pair. It was fixed before they ran."""

    run: str
    step: int
    lower_stake: _Stake
    upper_stake: _Stake

    @classmethod
    def of(cls, outcome: Outcome) -> "Draw | None":
        if DRAW_KEY in outcome.evidence:
            with suppress(ValidationError):
                return cls.model_validate(outcome.evidence[DRAW_KEY])
        return None


class Shortfall(NamedTuple):
    """How many more runs of each task each side needs."""

    reference: int
    candidate: int
    in_all: int
    """The runs of each task, on each side, of a new run that would do as well."""


class _Drawn(NamedTuple):
    draw: Draw
    reference: Outcome
    candidate: Outcome


def value_of(run: Outcome, measure: Measure, *, if_error: float = 0) -> float:
    """From 0 to 1. A case with no score of its own has 1 for a pass and 0 for a failure."""
    if run.status == "error":
        return if_error
    score = run.metrics.get("score") if measure == "score" else None
    return float(run.status == "passed") if score is None else min(max(score, 0), 1)


@dataclass(frozen=True)
class LiveSample:
    """Tasks that the reference judged and the candidate ran, each of equal weight."""

    pairs: Sequence[Pair]
    margin: float
    is_sequential: bool
    measure: Measure = "pass-rate"

    @cached_property
    def change(self) -> Change:
        """An error is never a pass, so it weighs against the candidate; it proves no regression."""
        strict = self._fixed
        if self.is_sequential:
            lower, upper = self._bets(1).bound(), -self._bets(-1).bound()
            seen = strict.difference
            return replace(strict, lower=min(lower, seen), upper=max(upper, seen))
        if strict.upper >= 0:
            return strict
        lenient = Counter(self._tally(p, runs) for p in self.pairs if (runs := judged(p.candidate)))
        upper = Change.of(lenient, self.margin).upper if lenient else 1
        return strict if upper < 0 else replace(strict, upper=upper)

    def shortfall(self) -> Shortfall | None:
        """What would settle it; None if nothing would. Added runs are judged as sequential."""
        difference, bar = self._fixed.difference, self._fixed.bar
        goals = [(1, bar, difference - bar), (-1, 0.0, -difference)]
        needs = [self._rounds_needed(*goal) for goal in goals if goal[2] > 0]
        rounds = min(needs, default=MOST_RUNS_ADVISED)
        if rounds >= MOST_RUNS_ADVISED:
            return None
        before, after = (max(0, rounds - min(map(len, side))) for side in self._undrawn)
        return Shortfall(before, after, rounds + -(-len(self._drawn) // len(self.pairs)))

    def _rounds_needed(self, sign: int, claim: float, gap: float) -> int:
        from ues.evals.sequential import LOG_WEALTH_NEEDED

        held = self._bets(sign)
        usual = [
            each
            for pair in self.pairs
            for each in self._differences(pair.reference, pair.candidate, sign).items()
        ]
        usual = [*_summed(usual).items()]
        noise = fsum(d * d * share for d, share in usual) / len(self.pairs)

        def settles(more: int) -> bool:
            loss = min(gap / 2, _BAD_LUCK * (noise / (more * len(self.pairs))) ** 0.5)
            added = ((max(-1, d - loss), more * share) for d, share in usual)
            grown = replace(held, rounds=_summed([*held.rounds.items(), *added]))
            return grown.log_wealth(claim) >= LOG_WEALTH_NEEDED

        return self._rounds + 1 + bisect_left(range(1, MOST_RUNS_ADVISED), True, key=settles)

    @cached_property
    def _fixed(self) -> Change:
        return Change.of(Counter(self._tally(p, p.candidate) for p in self.pairs), self.margin)

    def _tally(self, pair: Pair, candidate: Sequence[Outcome]) -> Tally:
        before = [value_of(run, self.measure) for run in judged(pair.reference)]
        after = [value_of(run, self.measure) for run in candidate]
        partial = fsum(value * (1 - value) for value in before + after)
        return Tally(fsum(before), len(before), fsum(after), len(after), partial)

    def _bets(self, sign: int) -> "Bets":
        """For the lower bound with a `sign` of 1, and for the upper with -1."""
        from ues.evals.sequential import Bets

        n = self._rounds
        counts = _summed(
            (difference, n * share)
            for before, after in zip(*self._undrawn, strict=True)
            for difference, share in self._differences(before[:n], after[:n], sign).items()
        )
        return Bets(
            [each.draw.lower_stake if sign > 0 else each.draw.upper_stake for each in self._drawn],
            [self._difference(each.reference, each.candidate, sign) for each in self._drawn],
            counts,
        )

    def _difference(self, before: Outcome, after: Outcome, sign: int) -> float:
        [difference] = self._differences([before], [after], sign)
        return difference

    def _differences(
        self, before: Sequence[Outcome], after: Sequence[Outcome], sign: int
    ) -> dict[float, float]:
        """The share of each difference over all ways to pair the runs. An error counts against."""
        ahead, behind = (after, before) if sign > 0 else (before, after)
        ours = Counter(value_of(run, self.measure, if_error=0) for run in ahead)
        theirs = Counter(value_of(run, self.measure, if_error=1) for run in behind)
        return _summed(
            (one - other, count * times / (len(before) * len(after)))
            for one, count in ours.items()
            for other, times in theirs.items()
        )

    @cached_property
    def _drawn(self) -> list[_Drawn]:
        """Stakes even out only over the tasks of their run, so it must have had all of these."""
        by_run: dict[str, list[_Drawn]] = defaultdict(list)
        for each in self._partners():
            by_run[each.draw.run].append(each)
        return [
            each
            for drawn in by_run.values()
            if len({each.candidate.task for each in drawn}) == len(self.pairs)
            for each in drawn
        ]

    def _partners(self) -> Iterator[_Drawn]:
        for pair in self.pairs:
            waiting = {draw: run for run in pair.reference if (draw := Draw.of(run))}
            for run in pair.candidate:
                if (draw := Draw.of(run)) and draw in waiting:
                    yield _Drawn(draw, waiting.pop(draw), run)

    @cached_property
    def _undrawn(self) -> list[list[list[Outcome]]]:
        """For each side and task, the other runs, earliest first."""
        used = {id(run) for each in self._drawn for run in each[1:]}
        sides = [pair.reference for pair in self.pairs], [pair.candidate for pair in self.pairs]
        return [
            [sorted((run for run in runs if id(run) not in used), key=_number) for runs in side]
            for side in sides
        ]

    @cached_property
    def _rounds(self) -> int:
        """Only whole rounds count, or adding runs of chosen tasks could tilt the result."""
        return min(len(runs) for side in self._undrawn for runs in side)


def _summed(amounts: Iterable[tuple[float, float]]) -> dict[float, float]:
    sums: dict[float, float] = defaultdict(float)
    for key, amount in amounts:
        sums[key] += amount
    return sums


def _number(run: Outcome) -> int:
    number = run.evidence.get("trial")
    return number if isinstance(number, int) else 0
