"""Tells a text that was copied from one that was written."""

import re
from functools import lru_cache

from ues.routing.terms import term, words

_BORROWED_SHARE = 0.75
_SAME_SHARE = 0.8
_QUOTED_WORDS = 6


def repeats(prompt: str, description: str) -> bool:
    """Whether a prompt says little beyond the description, and so would prove nothing."""
    own = _terms(prompt)
    borrowed = len(own & _terms(description))
    return borrowed >= _BORROWED_SHARE * len(own) or quotes(prompt, description)


def quotes(text: str, source: str) -> bool:
    """Whether several words in a row are the source's."""
    return not _phrases(text).isdisjoint(_phrases(source))


def is_same_request(one: str, other: str) -> bool:
    left, right = _terms(one), _terms(other)
    return one == other or len(left & right) > _SAME_SHARE * len(left | right)


@lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[str]:
    return frozenset(map(term, words(text))) - {""}


def _phrases(text: str) -> set[tuple[str, ...]]:
    found = re.findall(r"\w+", text.casefold())
    return set(zip(*(found[start:] for start in range(_QUOTED_WORDS)), strict=False))
