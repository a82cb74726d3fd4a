"""Evidence from a prompt's words that a description lacks, but has a near synonym of."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from ues.routing.embeddings import Embedder, Vectors
from ues.routing.terms import rarities, term, words
from ues.routing.word_index import Floats, Integers, WordIndex

_NEIGHBOURS = 8
_UNRELATED_BELOW = 0.2
_MAX_PROMPT_WORDS = 16
"""The opening words only: a long prompt resembles every description in some word."""


class RelatedWords:
    def __init__(
        self,
        index: WordIndex,
        skill_count: int,
        described: Iterable[str],
        embedder: Embedder,
        unrelated: Iterable[str],
    ) -> None:
        """Lone words all embed somewhat alike; those of `unrelated` show in what way."""
        self._index = index
        self._skill_count = skill_count
        self._embedder = embedder
        self._centre = embedder.embed(_content_words(unrelated)).mean(axis=0)
        self._vocabulary = _content_words(described)
        self._vectors = self._centred(self._vocabulary) if self._vocabulary else None

    def totals(self, prompts: Sequence[str]) -> Floats:
        """Prompts by skills."""
        split = [_content_words([prompt])[:_MAX_PROMPT_WORDS] for prompt in prompts]
        rows = {word: row for row, word in enumerate(dict.fromkeys(chain.from_iterable(split)))}
        totals = np.zeros((len(prompts), self._skill_count))
        if rows and self._vectors is not None:
            by_word = self._by_word(list(rows), self._vectors)
            for total, own in zip(totals, split, strict=True):
                total += by_word[[rows[word] for word in own]].sum(axis=0)
        return totals

    def _by_word(self, asked: list[str], vectors: Vectors) -> Floats:
        """For each word and skill, the best that one of the word's neighbours counts."""
        similarity = self._centred(asked) @ vectors.T
        count = min(_NEIGHBOURS, len(vectors))
        nearest: Integers = np.argpartition(similarity, -count, axis=1)[:, -count:]
        nearness = np.take_along_axis(similarity, nearest, axis=1).ravel()
        nearness = (nearness - _UNRELATED_BELOW) / (1 - _UNRELATED_BELOW)
        neighbours = [self._vocabulary[position] for position in nearest.ravel().tolist()]
        pairs, skills, weights = self._index.weights_of(neighbours)
        by_word = np.zeros((len(asked), self._skill_count))
        counted = np.maximum(weights, 0) * nearness[pairs]
        np.maximum.at(by_word.ravel(), pairs // count * self._skill_count + skills, counted)
        # Where a skill has the very word, the index has counted it.
        rows, skills, _ = self._index.weights_of(asked)
        by_word[rows, skills] = 0
        by_word *= np.array([[rarities().get(term(word), 1)] for word in asked])
        return by_word

    def _centred(self, lone_words: list[str]) -> Vectors:
        vectors = self._embedder.embed(lone_words) - self._centre
        centred: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return centred


def _content_words(texts: Iterable[str]) -> list[str]:
    """One spelling of each term."""
    distinct = dict.fromkeys(chain.from_iterable(map(words, texts)))
    by_term = {term(word): word for word in distinct}
    return [word for found, word in by_term.items() if found]
