"""The arithmetic that file and section ranking share."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ues.context.repository.terms import Integers, Scores

Signals = dict[str, Scores]
"""Each signal's strength in each file or section."""

_SATURATION = 1.2


def summed(groups: Integers, amounts: Scores, size: int) -> Scores:
    """The total amount in each of `size` groups."""
    return np.bincount(groups, amounts, size).astype(np.float64)


def tally(rows: Integers, terms: Integers, shape: tuple[int, int]) -> Scores:
    """A table of how often each row holds each term."""
    cells = np.bincount(rows * shape[1] + terms, minlength=shape[0] * shape[1])
    return cells.reshape(shape).astype(np.float64)


def rarity(holders: Scores | Integers, total: int) -> Scores:
    """BM25's inverse document frequency."""
    return np.log1p((total - holders + 0.5) / (holders + 0.5))


def saturated(counts: Scores, relative_sizes: Scores | float, size_effect: float = 0.75) -> Scores:
    """BM25's term frequency, from 0 to 1."""
    return counts / (counts + _SATURATION * (1 - size_effect + size_effect * relative_sizes))


def share_of_best(
    scores: Scores, *, among: NDArray[np.bool_] | None = None, at_least: float = 1e-9
) -> Scores:
    """From 0 to about 1. With `at_least`, a weak best stays weak.

    `among` picks the code, so that a change log or test that quotes the task flattens nothing.
    """
    best = float(scores.max(initial=0))
    if among is not None:
        best = max(float(scores[among].max(initial=0)), best / 2)
    return (scores / max(best, at_least)).clip(max=1.2)


def weighed(signals: Signals, weights: Mapping[str, float]) -> Scores:
    """Rounded, so that the last bit of a logarithm cannot order two machines' results apart."""
    total: Scores = np.sum([weights[name] * signals[name] for name in signals], axis=0)
    return total.round(6)


def log_shares(scores: Scores) -> Scores:
    """Log odds as the logarithms of shares that sum to 1."""
    shifted = scores - float(scores.max())
    return shifted - float(np.log(np.exp(shifted).sum()))
