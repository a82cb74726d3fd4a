"""What every kind of router offers: the matching step, before any policy."""

from collections.abc import Sequence
from typing import Protocol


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
    """Skills go by their position in the list that the matcher was built from."""

    synthetic: bool
    """Whether a scripted endpoint gave any of its answers so far."""

    def match(self, prompts: Sequence[str], limit: int) -> list[list[int]]:
        """For each prompt, at most `limit` skills that fire, best first."""

    def scores(self, prompt: str) -> Scores | None:
        """None if this matcher only picks, and gives no scores."""
