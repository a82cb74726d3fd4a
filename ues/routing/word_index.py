"""What each word, and each pair of neighbouring words, counts for each skill.

A variant of BM25. All prompts of a batch are scored at once, in numpy.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ues.routing.clauses import Clauses
from ues.routing.terms import is_piece, rarities, share_of_word, term, words

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

MAX_SKILLS_PER_WORD = 256
"""A word counts only for the skills that stress it most, so that a prompt's cost is bounded."""

_USUAL_SKILLS = 20
_FEWEST_SKILLS, _MOST_SKILLS = 4, 64
_USUAL_DESCRIPTION_TERMS = 40
_FEWEST_DESCRIPTION_TERMS, _SHORT_DESCRIPTION_TERMS = 5, 12
_UNSEEN_SKILLS = 3
_HEAD_WORDS, _MIDDLE_WORDS, _TAIL_WORDS = 12, 4, 6
_ID_BITS = 31
_NO_TERM = 0
_OPENING_WORD = re.compile(r"^[A-Z][a-z]+\b", re.MULTILINE)


@dataclass(frozen=True)
class Weights:
    name: float = 2.0
    """A word of the name counts as this many mentions."""
    opening: float = 0.5
    """Added for a mention in the first sentence."""
    product: float = 1.0
    """Added for a word of the name that the description spells as a proper noun."""
    pair: float = 0.7
    refused: float = 0.3
    saturation: float = 1.2
    """BM25's k1."""
    length: float = 0.3
    """This and the next three are exponents: of a description's length,"""
    catalog_rarity: float = 0.5
    english_rarity: float = 0.6
    catalog_size: float = 0.1


class Hits(NamedTuple):
    """One entry for each term of a prompt and each skill that has that term."""

    shape: tuple[int, int]
    """Prompts by skills."""
    cells: Integers
    """Flat positions in that shape."""
    weights: Floats
    keys: Integers
    """The prompts' terms; entries of one term lie together."""
    counts: Integers
    """The number of entries of each of `keys`."""

    def totals(self) -> Floats:
        return self._summed(self.cells, self.weights)

    def shared_with(self, winners: Integers) -> Floats:
        """The part of each total that comes from terms which count for the prompt's winner too."""
        won = np.zeros(self.shape, dtype=bool)
        won[np.arange(len(winners)), winners] = True
        entries = np.flatnonzero(won.ravel()[self.cells])
        ends = self.counts.cumsum()
        claimed = np.zeros(len(ends), dtype=bool)
        claimed[np.searchsorted(ends, entries[self.weights[entries] > 0], side="right")] = True
        return self._summed(self.cells, self.weights * claimed.repeat(self.counts))

    def _summed(self, cells: Integers, weights: Floats) -> Floats:
        sums = np.bincount(cells, weights, minlength=math.prod(self.shape))
        return sums.astype(np.float64, copy=False).reshape(self.shape)


class WordIndex:
    def __init__(self, names: Sequence[str], parts: Sequence[Clauses], weights: Weights) -> None:
        self._skill_count = len(names)
        self._ids = _TermIds()
        keys, skills, values = self._weigh(names, parts, weights)
        order = np.lexsort((-values, keys))
        self._skills, self._values = skills[order], values[order]
        starts = np.flatnonzero(_starts_of_runs(keys[order]))
        known, counts = keys[order][starts], np.diff(starts, append=len(keys))
        # A last key that no term reaches keeps every search inside the arrays.
        self._keys = np.append(known, np.iinfo(np.int64).max)
        self._starts = np.append(starts, 0)
        self._counts = np.append(np.minimum(counts, MAX_SKILLS_PER_WORD), 0)

    def hits(self, prompts: Sequence[str]) -> Hits:
        rows, ids = self._words(prompts)
        sources, keys = self._with_pairs(rows, ids)
        attention = _attention(rows, self._sizes(ids))[sources]
        rows = rows[sources]
        slots = np.searchsorted(self._keys, keys)
        known = np.flatnonzero(self._keys[slots] == keys)
        # Each known term once, where it has most attention.
        kept = known[np.lexsort((-attention[known], slots[known], rows[known]))]
        kept = kept[_starts_of_runs(rows[kept], slots[kept])]
        entries, counts = self._entries(slots[kept])
        cells = self._skills[entries] + (rows[kept] * self._skill_count).repeat(counts)
        weights = self._values[entries] * attention[kept].repeat(counts)
        return Hits((len(prompts), self._skill_count), cells, weights, keys[kept], counts)

    def by_word(self, prompt: str, hits: Hits, skill: int) -> dict[str, float]:
        """What each word adds in the `hits` of one prompt; a pair's two words share its weight."""
        spelling = {self._ids[word]: word for word in reversed(words(prompt))}
        own = hits.cells == skill
        keys = hits.keys.repeat(hits.counts)[own]
        added: dict[str, float] = {}
        for key, weight in zip(keys.tolist(), hits.weights[own].tolist(), strict=True):
            ids = [part for part in divmod(key, 1 << _ID_BITS) if part != _NO_TERM]
            for part in ids:
                added[spelling[part]] = added.get(spelling[part], 0) + weight / len(ids)
        return added

    def weights_of(self, vocabulary: Sequence[str]) -> tuple[Integers, Integers, Floats]:
        """Three columns: a position in `vocabulary`, a skill, and what that word counts for it."""
        keys = np.array([self._ids[word] for word in vocabulary], dtype=np.int64)
        slots = np.searchsorted(self._keys, keys)
        known = np.flatnonzero(self._keys[slots] == keys)
        entries, counts = self._entries(slots[known])
        return known.repeat(counts), self._skills[entries], self._values[entries]

    def _entries(self, slots: Integers) -> tuple[Integers, Integers]:
        """The entries of each of these keys, one key after another, and how many each has."""
        counts = self._counts[slots]
        entries = (self._starts[slots] - counts.cumsum() + counts).repeat(counts)
        return entries + np.arange(len(entries)), counts

    def _words(self, texts: Iterable[str]) -> tuple[Integers, Integers]:
        """For each word that says something, the position of its text, and its id."""
        split = [words(text) for text in texts]
        ids = np.fromiter(map(self._ids.__getitem__, chain.from_iterable(split)), np.int64)
        rows = np.arange(len(split)).repeat([len(text) for text in split])
        return rows[ids != _NO_TERM], ids[ids != _NO_TERM]

    def _with_pairs(self, rows: Integers, ids: Integers) -> tuple[Integers, Integers]:
        """For each word and pair, where in `ids` it starts, and its key. A pair's has both ids."""
        left, right = ids[:-1], ids[1:]
        # Pieces overlap, so they already tell what stands together.
        whole = self._sizes(ids) == 1
        paired = np.flatnonzero(
            (rows[:-1] == rows[1:]) & (left != right) & (whole[:-1] | whole[1:])
        )
        pairs = np.minimum(left, right) << _ID_BITS | np.maximum(left, right)
        return np.concatenate((np.arange(len(ids)), paired)), np.concatenate((ids, pairs[paired]))

    def _sizes(self, ids: Integers) -> Floats:
        """In words. Every other piece of an unspaced script straddles two."""
        if not self._ids.pieces:
            return np.ones(len(ids))
        return np.where(np.fromiter(map(self._ids.pieces.__contains__, ids.tolist()), bool), 0.5, 1)

    def _weigh(
        self, names: Sequence[str], parts: Sequence[Clauses], weights: Weights
    ) -> tuple[Integers, Integers, Floats]:
        """Keys, skills, and what the key counts for the skill."""
        keys, skills, mentions = self._mentions(names, parts, weights)
        wanted, is_word = mentions > 0, _is_word(keys)
        is_product = np.zeros(len(keys), dtype=bool)
        cells = keys[is_word] * len(names) + skills[is_word]
        is_product[np.searchsorted(cells, self._products(names, parts))] = True

        slots = _starts_of_runs(keys).cumsum() - 1
        holders = np.maximum(np.bincount(slots, wanted), 1)[slots]
        size = len(names) + _UNSEEN_SKILLS + 1
        in_catalog = (np.log(size / holders) / np.log(size)) ** weights.catalog_rarity
        in_english = self._in_english(weights.english_rarity)[np.where(is_word, keys, _NO_TERM)]
        worth = in_catalog * np.where(is_word, np.where(is_product, 1, in_english), weights.pair)

        counted = wanted & is_word
        terms = np.bincount(skills[counted], self._sizes(keys[counted]), minlength=len(names))
        terms = np.maximum(terms, _FEWEST_DESCRIPTION_TERMS)
        # A very short description offers no second word to match, so its brevity counts twice.
        length = terms / _USUAL_DESCRIPTION_TERMS * np.minimum(terms / _SHORT_DESCRIPTION_TERMS, 1)
        stress = mentions * (1 + weights.saturation) / (mentions + weights.saturation)
        stress = (stress + weights.product * is_product) / length[skills] ** weights.length
        # With few rivals to lose to, a skill needs more evidence of its own.
        rivalry = (
            np.clip(len(names), _FEWEST_SKILLS, _MOST_SKILLS) / _USUAL_SKILLS
        ) ** weights.catalog_size
        return keys, skills, rivalry * worth * np.where(wanted, stress, -weights.refused)

    def _mentions(
        self, names: Sequence[str], parts: Sequence[Clauses], weights: Weights
    ) -> tuple[Integers, Integers, Floats]:
        """Sorted by key. A term that a skill only refuses has no mentions."""
        texts, owners, worth = [], [], []
        for skill, (name, (wanted, refused)) in enumerate(zip(names, parts, strict=True)):
            texts += [name, *wanted, *refused]
            owners += [skill] * (1 + len(wanted) + len(refused))
            worth += [weights.name, *(1 + weights.opening * (n == 0) for n in range(len(wanted)))]
            worth += [0] * len(refused)
        rows, ids = self._words(texts)
        sources, keys = self._with_pairs(rows, ids)
        rows = rows[sources]
        skills = np.array(owners, dtype=np.int64)[rows]
        order = np.lexsort((skills, keys))
        first = _starts_of_runs(keys[order], skills[order])
        mentions = np.bincount(first.cumsum() - 1, np.array(worth)[rows[order]])
        return keys[order][first], skills[order][first], mentions.astype(np.float64)

    def _products(self, names: Sequence[str], parts: Sequence[Clauses]) -> list[int]:
        """The cells of words such as Flutter or PDF, which name a skill's subject on their own."""
        return [
            self._ids[word] * len(names) + skill
            for skill, (name, part) in enumerate(zip(names, parts, strict=True))
            for word in _proper_nouns(name, part.wanted)
            if self._ids[word] != _NO_TERM
        ]

    def _in_english(self, exponent: float) -> Floats:
        rarity = rarities()
        terms = self._ids.terms
        return np.array([rarity.get(term, 1) ** exponent * share_of_word(term) for term in terms])


class _TermIds(dict[str, int]):
    """A number for each word, the same for the words of one term."""

    def __init__(self) -> None:
        self.terms = {"": _NO_TERM}
        self.pieces: set[int] = set()

    def __missing__(self, word: str) -> int:
        found = term(word)
        if found not in self.terms and is_piece(found):
            self.pieces.add(len(self.terms))
        return self.setdefault(word, self.terms.setdefault(found, len(self.terms)))


def _proper_nouns(name: str, sentences: list[str]) -> list[str]:
    """Words of the name that have a capital inside a sentence, and are never in lower case."""
    inside = _OPENING_WORD.sub("", "\n".join(sentences))
    lowered = inside.lower()
    proper = [word for word in words(name) if word in lowered and not _starts_a_word(word, inside)]
    present = words(inside) if proper else []
    return [word for word in proper if word in present]


def _starts_a_word(word: str, text: str) -> bool:
    """Whether some word of the text starts with this one, in the same letter case."""
    before = text.split(word)[:-1]
    return any(not piece[-1:].isalpha() for piece in before)


def _attention(rows: Integers, sizes: Floats) -> Floats:
    """A request stands at the start or the end. What is pasted between meets words by chance."""
    lengths = np.bincount(rows, sizes)
    position = sizes.cumsum() - (lengths.cumsum() - lengths)[rows]
    length = lengths[rows]
    in_middle = (position > _HEAD_WORDS) & (position <= length - _TAIL_WORDS)
    shared = _MIDDLE_WORDS / np.maximum(length - _HEAD_WORDS - _TAIL_WORDS, _MIDDLE_WORDS)
    # A prompt of one word can meet no second.
    return np.where(length <= 1, 2, np.where(in_middle, shared, 1))


def _is_word(keys: Integers) -> NDArray[np.bool_]:
    return keys < 1 << _ID_BITS


def _starts_of_runs(*columns: Integers) -> NDArray[np.bool_]:
    starts = np.zeros(len(columns[0]), dtype=bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts
