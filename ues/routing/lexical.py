"""Matching by shared words, and the rule by which scores fire skills."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ues.routing.clauses import clauses
from ues.routing.route import Scores
from ues.routing.word_index import Floats, Hits, Weights, WordIndex
from ues.skills.hosts import HostName
from ues.skills.skill import INSTALL_PREFIX, Skill

_BATCH_SIZE = 96
"""Few enough for their scores to stay in the processor's cache."""


@dataclass(frozen=True)
class Rule:
    threshold: float
    """The raw score that a skill needs. Scores are given as multiples of it."""
    margin: float
    """The share of the best score that a skill needs, unless it has words of its own."""

    def needed(self, best: Floats, shared: Floats) -> Floats:
        """A skill fires if it is near the best, or would fire without the best one's words."""
        easier = np.minimum(self.margin * best, self.threshold + shared)
        needed: Floats = np.maximum(easier, self.threshold)
        return needed


class RawScores(NamedTuple):
    totals: Floats
    """Prompts by skills."""
    shared: Floats
    """The part of each total that does not come from words which the best skill lacks."""
    hits: Hits


RULE = Rule(threshold=2.3, margin=0.78)
WEIGHTS = Weights()


class LexicalMatcher:
    synthetic = False

    def __init__(
        self, skills: Sequence[Skill], host: HostName, rule: Rule = RULE, weights: Weights = WEIGHTS
    ) -> None:
        names = [skill.name for skill in skills]
        bare_names = [name.removeprefix(INSTALL_PREFIX) for name in names]
        known = set(names)
        self._rule = rule
        self._parts = [clauses(skill, host, known) for skill in skills]
        self._index = WordIndex(bare_names, self._parts, weights)

    def match(self, prompts: Sequence[str], limit: int) -> list[list[int]]:
        matched: list[list[int]] = []
        for start in range(0, len(prompts), _BATCH_SIZE):
            matched += self._match(prompts[start : start + _BATCH_SIZE], limit)
        return matched

    def scores(self, prompt: str) -> Scores:
        raw = self.raw_scores([prompt])
        needed = self._rule.needed(raw.totals.max(axis=1), raw.shared[0])
        return _Scores(
            np.maximum(raw.totals[0], 0) / self._rule.threshold,
            needed / self._rule.threshold,
            lambda skill: self._index.by_word(prompt, raw.hits, skill),
        )

    def raw_scores(self, prompts: Sequence[str]) -> RawScores:
        hits = self._index.hits(prompts)
        totals = hits.totals()
        return RawScores(totals, hits.shared_with(totals.argmax(axis=1)), hits)

    def _match(self, prompts: Sequence[str], limit: int) -> list[list[int]]:
        totals, shared, _ = self.raw_scores(prompts)
        best = totals.max(axis=1)
        rows, skills = np.divmod(np.flatnonzero(totals >= self._rule.threshold), totals.shape[1])
        fires = totals[rows, skills] >= self._rule.needed(best[rows], shared[rows, skills])
        rows, skills = rows[fires], skills[fires]
        best_first = skills[np.lexsort((-totals[rows, skills], rows))].tolist()
        ends = np.bincount(rows, minlength=len(prompts)).cumsum().tolist()
        return [best_first[start : min(end, start + limit)] for start, end in pairwise([0, *ends])]


@dataclass(frozen=True)
class _Scores:
    _values: Floats
    _needed: Floats
    _words: Callable[[int], dict[str, float]]

    def best(self, count: int) -> list[int]:
        # Asked once for each failing case, and much cheaper than sorting.
        order = [self._values.argmax()] if count == 1 else np.argsort(-self._values, kind="stable")
        return [int(skill) for skill in order[:count] if self._values[skill] > 0]

    def rank(self, skill: int) -> int | None:
        value = self._values[skill]
        ahead = np.count_nonzero(self._values > value)
        tied = np.count_nonzero(self._values[:skill] == value)
        return int(1 + ahead + tied) if value > 0 else None

    def value(self, skill: int) -> float:
        return float(self._values[skill])

    def needed(self, skill: int) -> float:
        return float(self._needed[skill])

    def words(self, skill: int) -> dict[str, float]:
        return self._words(skill)
