"""Which skills a prompt fires, and why. The reasons are worked out only when asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

RANKED = 10
WORDS_SHOWN = 5
CLOSE = 0.15
"""A score within this share of the score needed is a close call."""

_UNLISTED = "no prompt can match it: it has no description, or only people may call it"


class Scores(Protocol):
    """How one prompt scored against each skill."""

    def best(self, count: int) -> list[int]:
        """The best skills, of those that scored at all."""

    def rank(self, skill: int) -> int | None:
        """From 1; None for a skill that did not score."""

    def value(self, skill: int) -> float: ...

    def needed(self, skill: int) -> float:
        """The score from which a skill fires: 1, or more beside a strong rival."""

    def words(self, skill: int) -> dict[str, float]:
        """The prompt's words that count for a skill (above 0) or against it (below 0)."""


class Matcher(Protocol):
    """The matching step. A skill is identified by its position in the matcher's list."""

    synthetic: bool
    """Whether a scripted endpoint gave any of its answers so far."""

    def match(self, prompts: Sequence[str], limit: int) -> list[list[int]]:
        """For each prompt, at most `limit` skills that fire, best first."""

    def scores(self, prompt: str) -> Scores | None:
        """None if this matcher only picks, and gives no scores."""


@dataclass(frozen=True)
class Ranked:
    name: str
    score: float | None
    fired: bool


@dataclass(frozen=True)
class Explanation:
    """Why one skill fired, or did not. A model gives no scores, so they are None for it."""

    skill: str
    fired: bool
    rank: int | None = None
    score: float | None = None
    needed: float | None = None
    close: bool = False
    words: Sequence[str] = ()
    words_against: Sequence[str] = ()
    rival: str | None = None
    """The best match, if that is another skill and it fired."""
    rival_score: float | None = None
    rival_words: Sequence[str] = ()
    """The words that put the rival ahead."""
    reason: str | None = None
    """What decided, if the score did not."""

    def __str__(self) -> str:
        verdict = "fired" if self.fired else "did not fire"
        close = " (close call)" if self.close else ""
        parts = (self.reason, self._score_text(), self._rival_text())
        details = "; ".join(part for part in parts if part)
        return f"{self.skill} {verdict}{close}{': ' if details else ''}{details}"

    def _score_text(self) -> str:
        rank = f"rank {self.rank}" if self.rank else "unranked"
        if self.score is None:
            return rank if self.rank else ""
        shared = f"matched {_quoted(self.words)}" if self.words else "no word in common"
        against = f", but rules out {_quoted(self.words_against)}" if self.words_against else ""
        return f"{rank}, scored {self.score:.2f} and needed {self.needed:.2f}; {shared}{against}"

    def _rival_text(self) -> str:
        if self.rival is None:
            return ""
        score = "" if self.rival_score is None else f" with {self.rival_score:.2f}"
        words = f" on {_quoted(self.rival_words)}" if self.rival_words else ""
        return f"{self.rival} won{score}{words}"


class _Router(Protocol):
    """What a route needs from its router in order to explain itself."""

    names: list[str]
    positions: dict[str, int]

    @property
    def matcher(self) -> Matcher: ...

    def resolve(self, name: str) -> str: ...


class Route:
    """`skills` holds the names that fire, best first, and may be empty."""

    def __init__(
        self, router: _Router, request: str, skills: list[str], reasons: Mapping[str, str]
    ) -> None:
        self.skills = skills
        self._router = router
        self._request = request
        self._reasons = reasons

    def __repr__(self) -> str:
        return f"Route(skills={self.skills})"

    @cached_property
    def ranked(self) -> list[Ranked]:
        """The ten best matches that scored at all, and any other skill that fired."""
        scores = self._scores()
        best = [self._router.names[skill] for skill in scores.best(RANKED)] if scores else []
        return [
            Ranked(name, self._score(name, scores), name in self.skills)
            for name in dict.fromkeys([*best, *self.skills])
        ]

    def explain(self, skill: str) -> Explanation:
        name = self._router.resolve(skill)
        fired = name in self.skills
        reason = self._reasons.get(name)
        position = self._router.positions.get(name)
        if position is None:
            return Explanation(name, fired, reason=reason or _UNLISTED)
        scores = self._scores()
        if scores is None:
            rank = self.skills.index(name) + 1 if fired else None
            rival = self.skills[0] if self.skills and not fired else None
            return Explanation(name, fired, rank=rank, rival=rival, reason=reason)
        return self._explain_score(name, position, scores)

    def _explain_score(self, name: str, position: int, scores: Scores) -> Explanation:
        fired, reason = name in self.skills, self._reasons.get(name)
        score, needed = scores.value(position), scores.needed(position)
        if score >= needed and not fired:
            reason = reason or f"the limit of {len(self.skills)} was reached"
        own = scores.words(position)
        explanation = Explanation(
            name,
            fired,
            rank=scores.rank(position),
            score=round(score, 3),
            needed=round(needed, 3),
            close=reason is None and abs(score - needed) <= CLOSE * needed,
            words=_strongest(own),
            words_against=_strongest({word: -weight for word, weight in own.items()}),
            reason=reason,
        )
        [winner] = scores.best(1) or [position]
        rival = self._router.names[winner]
        if winner == position or rival not in self.skills:
            return explanation
        ahead = {word: won - max(own.get(word, 0), 0) for word, won in scores.words(winner).items()}
        return replace(
            explanation,
            rival=rival,
            rival_score=self._score(rival, scores),
            rival_words=_strongest(ahead),
        )

    def _scores(self) -> Scores | None:
        """Not kept: thousands of routes would each hold a score for every skill."""
        return self._router.matcher.scores(self._request) if self._router.names else None

    def _score(self, name: str, scores: Scores | None) -> float | None:
        position = self._router.positions.get(name)
        return None if scores is None or position is None else round(scores.value(position), 3)


def _strongest(weights: dict[str, float]) -> list[str]:
    counting = [word for word, weight in weights.items() if weight > 0]
    return sorted(counting, key=weights.__getitem__, reverse=True)[:WORDS_SHOWN]


def _quoted(words: Sequence[str]) -> str:
    return ", ".join(f'"{word}"' for word in words)
