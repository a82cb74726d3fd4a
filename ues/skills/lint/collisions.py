"""Descriptions that share most of their words, found without comparing each pair."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

MAX_COLLISIONS_EACH = 10
"""A thousand skills from one template would otherwise make half a million pairs."""

_WORD = re.compile(r"[\w-]{3,}")
_ROUNDING = 1e-9


class Pair(NamedTuple):
    first: int
    second: int
    score: float


def similar_pairs(descriptions: Sequence[str], threshold: float) -> Iterator[Pair]:
    """Indexes of descriptions whose sets of words have a Jaccard similarity of `threshold` or more.

    An integer serves as a set of descriptions, one bit for each. Adding up the sets of a
    description's words, digit by binary digit, counts what it shares with all earlier ones at once.
    """
    words = [set(_WORD.findall(text.lower().replace("_", " "))) for text in descriptions]
    with_word: dict[str, int] = {}
    with_size: dict[int, int] = {}
    for index, own in enumerate(words):
        if not own:
            continue
        bit = 1 << index
        digits = [0] * len(own).bit_length()
        for word in own:
            carry = with_word.get(word, 0)
            with_word[word] = carry | bit
            place = 0
            while carry:
                digits[place], carry = digits[place] ^ carry, digits[place] & carry
                place += 1
        similar = _similar(digits, len(own), with_size, threshold)
        for other in islice(_members(similar), MAX_COLLISIONS_EACH):
            yield Pair(other, index, len(own & words[other]) / len(own | words[other]))
        with_size[len(own)] = with_size.get(len(own), 0) | bit


def _similar(digits: list[int], size: int, with_size: dict[int, int], threshold: float) -> int:
    near = _at_least(digits, threshold * size)
    similar = 0
    for other_size, members in with_size.items() if near else ():
        if members & near:
            needed = threshold * (size + other_size) / (1 + threshold)
            similar |= members & _at_least(digits, needed)
    return similar


def _at_least(digits: list[int], count: float) -> int:
    """The set of those whose count, held in `digits`, is `count` or more."""
    wanted = max(1, math.ceil(count - _ROUNDING))
    if wanted.bit_length() > len(digits):
        return 0
    enough = -1
    for place, digit in enumerate(digits):
        enough = enough & digit if wanted >> place & 1 else enough | digit
    return enough


def _members(bits: int) -> Iterator[int]:
    while bits:
        index = bits.bit_length() - 1
        yield index
        bits ^= 1 << index
