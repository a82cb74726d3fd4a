"""How likely it is that a task needs each file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ues.context.repository.file_signals import Links, Matches, link_signals, text_signals
from ues.context.repository.indexing import Row
from ues.context.repository.roles import Role
from ues.context.repository.scoring import Signals, log_shares, weighed
from ues.context.repository.terms import Scores
from ues.context.repository.weights import (
    FILE_WEIGHTS,
    HANDICAPS_IF_ABOUT_TEXT,
    LEAST_SHARE_OF_A_NAMED_FILE,
    ROLE_HANDICAPS,
    TEST_WEIGHTS,
)

_FAINTEST_LINK = 0.1


@dataclass(frozen=True)
class FileRanking:
    signals: Signals
    log_shares: Scores
    """Tests share one whole, and all other files another."""
    plausible: NDArray[np.bool_]
    """Whether a file matches the task at all, or is linked to one that does."""


def rank_files(matches: Matches, named: Sequence[int], history: Signals) -> FileRanking:
    index = matches.index
    is_test = index.roles == Role.TEST
    signals = text_signals(matches)
    matched = np.any([signals[name] > 0 for name in signals if name != "size"], axis=0)
    is_named = np.isin(range(len(index.paths)), named)
    signals["named"] = is_named * 1.0
    matched |= is_named
    by_role = HANDICAPS_IF_ABOUT_TEXT if matches.query.about_text else ROLE_HANDICAPS
    handicaps = np.select([index.roles == role for role in by_role], list(by_role.values()))
    handicaps = handicaps * (1 - signals["named"])

    def shares() -> Scores:
        as_code = weighed(signals, FILE_WEIGHTS) - handicaps
        scores = np.where(is_test, weighed(signals, TEST_WEIGHTS), as_code)
        for group in (is_test, ~is_test):
            if group.any():
                scores[group] = log_shares(scores[group])
        return np.where(is_named, scores.clip(np.log(LEAST_SHARE_OF_A_NAMED_FILE)), scores)

    by_text = np.exp(shares()) * matched
    links = link_signals(Links(index), by_text * ~is_test, by_text * is_test)
    linked = np.max([links[name] for name in links if name != "siblings"], axis=0) > _FAINTEST_LINK
    signals |= links | history
    has_text = matches.sizes(Row.PASSAGE) > 1
    return FileRanking(signals, shares(), ((matched | linked) & has_text) | is_named)
