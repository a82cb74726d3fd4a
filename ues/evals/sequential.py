"""The sequential design: bounds on a change that hold however often they are looked at.

A pair is one trial of a task on each side, and its difference is from -1 to 1. To refute "the mean
difference per task is at most m", each pair multiplies a wealth of 1 by

    1 + stake * (difference - m) / (1 + m)

A task is drawn at random, and its stake is inversely proportional to its chance. So if the claim is
true the wealth is not expected to grow, whichever tasks hold the damage, and by Ville's inequality
it ever reaches 20 with a chance of at most 5%. A round of every task at one stake is not expected
to grow it either, since a product of n numbers is at most their mean to the power of n.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

LOG_WEALTH_NEEDED = math.log(20)
LAG = 8
"""A draw ignores this many pairs before it, which other workers may still be running."""
LEAD = 2 / 3
"""A candidate that has passed goes on while it leads by this share of the margin."""

# These were tuned by simulation. They decide how soon a verdict comes, not how often it is wrong.
FIRST_STAKE = 0.5
_MAX_STAKE = 0.78
_CAUTION = 0.85
_PRIOR_RUNS = 0.4
_PRIOR_PAIRS, _PRIOR_DISAGREEMENT = 20, 0.15
_LEAST_NOISE = 0.01
# No stake was chosen for a fixed number of runs, so the wealth is split over several.
ROUND_STAKES = np.array([0.02, 0.07, 0.2, 0.45, 0.8])
ROUND_SHARES = np.array([0.05, 0.1, 0.25, 0.3, 0.3])


class Allocation(NamedTuple):
    """For each task: its chance of being drawn next, and its stake for each bound if it is."""

    chances: Floats
    lower_stakes: Floats
    upper_stakes: Floats


def tally(reference: ArrayLike, candidate: ArrayLike) -> Floats:
    """What a pair adds to its task's counts: pairs, passed trials, pairs won and pairs lost."""
    before, after = np.asarray(reference, float), np.asarray(candidate, float)
    return np.stack([np.ones_like(before), before + after, after > before, after < before])


def allocate(counts: Floats, margin: float) -> Allocation:
    """Favour the tasks whose outcomes vary. `counts` are sums of `tally`, tasks on the last axis.

    Chances go with each task's standard deviation (Neyman's allocation), and stakes are near those
    that make the wealth grow fastest (Kelly's).
    """
    pairs, passes, won, lost = counts
    trials = 2 * (pairs + _PRIOR_RUNS)
    rate = (passes + _PRIOR_RUNS) / trials
    noise = rate * (1 - rate) * trials / (trials + 1)
    total = pairs.sum(-1, keepdims=True)
    trust = total / (total + _PRIOR_PAIRS)
    disagreement = trust * _mean((won + lost) / pairs) + (1 - trust) * _PRIOR_DISAGREEMENT
    squares = noise * disagreement / _mean(noise) + margin**2
    spread = np.sqrt(squares + _LEAST_NOISE)
    weights = _mean(spread) / spread
    change, doubt = trust * _mean((won - lost) / pairs), np.sqrt(disagreement / total)

    def stakes(gap: Floats) -> Floats:
        best = _CAUTION * gap / _mean(weights * squares)
        each: Floats = weights * np.minimum(best, _MAX_STAKE / weights.max(-1, keepdims=True))
        return each

    return Allocation(
        chances=1 / (weights * pairs.shape[-1]),
        lower_stakes=stakes((1 - margin) * (margin + np.maximum(0, change - doubt))),
        upper_stakes=stakes(np.maximum(margin, -change - doubt)),
    )


def log_gain(stakes: ArrayLike, differences: ArrayLike, claim: float) -> Floats:
    """The logarithm of what pairs multiply the wealth by, against a mean of at most `claim`."""
    gains: Floats = np.log1p(np.multiply(stakes, np.subtract(differences, claim)) / (1 + claim))
    return gains


@dataclass(frozen=True)
class Bets:
    """The evidence for one bound. For the upper one, differences have their sign reversed."""

    stakes: Sequence[float]
    differences: Sequence[float]
    """Of the pairs that were drawn, each with its stake."""
    rounds: Mapping[float, float]
    """Of whole rounds of every task: how many pairs had each difference."""

    def log_wealth(self, claim: float) -> float:
        drawn = log_gain(self.stakes, self.differences, claim).sum()
        gains = log_gain(ROUND_STAKES[:, None], [*self.rounds], claim) @ [*self.rounds.values()]
        return float(drawn + np.logaddexp.reduce(gains + np.log(ROUND_SHARES)))

    def bound(self) -> float:
        """The highest mean difference that is refuted. The wealth falls as the claim rises."""
        refuted, stands = -1.0, 1.0
        for _ in range(30):
            claim = (refuted + stands) / 2
            if self.log_wealth(claim) >= LOG_WEALTH_NEEDED:
                refuted = claim
            else:
                stands = claim
        return refuted


def _mean(values: Floats) -> Floats:
    mean: Floats = values.mean(-1, keepdims=True)
    return mean
