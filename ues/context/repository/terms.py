"""Text as terms: the stemmed parts of each identifier, their pairs, and the whole, all hashed."""

import re
import sys
from itertools import pairwise
from typing import Any
from zlib import crc32

import numpy as np
import Stemmer
from numpy.typing import NDArray

Terms = NDArray[np.uint32]
Integers = NDArray[np.intp]
Scores = NDArray[np.floating[Any]]

_LONGEST_WORD = 80
_LINE_END = b"\x01"
_WORD_BYTES = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte in b"_\n" else 32 for byte in range(256)
)
# Scripts with no spaces give single characters, whose pairs then stand in for words.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_PART = re.compile(rf"[A-Z]+s?(?![a-z])|[A-Z]?[^\W\d_A-Z{_UNSPACED}]+|\d+|[{_UNSPACED}]")


def term_of(*stems: str) -> int:
    """Never 0, which marks the end of a line."""
    return crc32("".join(stems).encode()) or 1


class Vocabulary(dict[bytes, bytes]):
    """Each word's terms as packed integers, worked out once, so that a file takes one `join`."""

    def __init__(self) -> None:
        super().__init__({_LINE_END: bytes(4)})
        self._stemmer = Stemmer.Stemmer("english", 0)
        self._stems: dict[str, str] = {}

    def __missing__(self, word: bytes) -> bytes:
        stems = self.stems(word.decode(errors="ignore")) if len(word) <= _LONGEST_WORD else []
        spellings = [*stems, *map("".join, pairwise(stems))]
        if len(stems) > 2:
            spellings.append("".join(stems))
        packed = self[word] = b"".join(
            [term_of(spelling).to_bytes(4, sys.byteorder) for spelling in spellings]
        )
        return packed

    def stems(self, word: str) -> list[str]:
        return [self._stems.get(part) or self._stem(part) for part in _PART.findall(word)]

    def _stem(self, part: str) -> str:
        stem: str = self._stemmer.stemWord(part.lower())
        self._stems[part] = stem
        return stem

    def terms(self, text: bytes) -> tuple[Terms, Integers]:
        """Every term in order, and the line that each is on, counted from 0."""
        words = text.translate(_WORD_BYTES).replace(b"\n", b" " + _LINE_END + b" ").split()
        stream = np.frombuffer(b"".join(map(self.__getitem__, words)), np.uint32)
        places = np.flatnonzero(stream)
        return stream[places], places - np.arange(len(places))

    def whole(self, name: str) -> int:
        """The one term that stands for all of a name."""
        return term_of(*self.stems(name))


def locate(terms: Terms, wanted: Terms) -> tuple[Integers, Integers]:
    """The places in `terms` that hold one of the sorted `wanted`, and which one each holds."""
    sieve = np.zeros(1 << 16, bool)
    sieve[wanted.astype(np.uint16)] = True
    places = np.flatnonzero(sieve[terms.astype(np.uint16)])
    which = np.minimum(np.searchsorted(wanted, terms[places]), len(wanted) - 1)
    exact = wanted[which] == terms[places]
    return places[exact], which[exact]
