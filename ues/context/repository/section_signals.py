"""Signals that a task needs a section. Each array covers the sections of all files, end to end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ues.context.repository.evidence import Bucket
from ues.context.repository.query import Query
from ues.context.repository.scoring import Signals, rarity, saturated, share_of_best, summed, tally
from ues.context.repository.source import Source
from ues.context.repository.terms import Scores, locate

_TYPICAL_SECTION = 350
_TYPICAL_DEFINITION = 1000
_NEARBY = (1, 2, 4, 0, 4, 2, 1)
_REGION = (1,) * 21


@dataclass(frozen=True)
class Candidate:
    """A file that was read, with what the first stage knows of it."""

    file: int
    source: Source
    bucket: Bucket
    traced: list[int]
    """The sections that hold a line which the task points at."""


def in_tests(candidates: Sequence[Candidate]) -> Scores:
    """1 for each section in the tests bucket."""
    return _for_each_section(candidates, [each.bucket == "tests" for each in candidates])


def _for_each_section(candidates: Sequence[Candidate], values: Sequence[float]) -> Scores:
    return np.repeat(np.array(values, float), [len(each.source.sections) for each in candidates])


def text_signals(candidates: Sequence[Candidate], query: Query, rare: Scores) -> Signals:
    each = [_signals_within(candidate.source, query, rare) for candidate in candidates]
    signals = {name: np.concatenate([one[name] for one in each]) for name in each[0]}
    code = in_tests(candidates) == 0
    for name in ("words", "phrases", "names", "definition", "region", "symbol words", "symbol"):
        signals[name] = share_of_best(signals[name], among=code, at_least=3)
    signals["words"] = np.sqrt(signals["words"])
    signals["top level"] = np.where(code, signals["top level"], -signals["top level"])
    return signals


def _signals_within(source: Source, query: Query, rare: Scores) -> Signals:
    sizes, owners = source.sizes, source.owners
    places, which = locate(source.terms, query.terms)
    holders = source.term_sections[places]
    counts = tally(holders, which, (len(sizes), len(query.terms)))
    strengths = saturated(counts, sizes[:, None] / _TYPICAL_SECTION, 0.5)
    # A word that is all over a file says nothing about where in it to look.
    telling = rare * rarity((counts > 0).sum(axis=0), len(sizes)) / np.log(2 * len(sizes) + 2)
    weights = query.weights * telling
    owner_sizes = np.bincount(owners, sizes)
    owner_counts = tally(owners[holders], which, (len(owner_sizes), len(query.terms)))
    by_owner = saturated(owner_counts, owner_sizes[:, None] / _TYPICAL_DEFINITION, 0.5)
    own = strengths @ weights
    in_name, name_terms = locate(source.name_terms, query.terms)
    named, whole_names = locate(source.whole_names, query.terms)
    return {
        "words": strengths @ (query.words * telling),
        "phrases": strengths @ (query.phrases * telling),
        "names": strengths @ (query.names * telling),
        "definition": (by_owner @ weights)[owners],
        "nearby": share_of_best(_smoothed(own, _NEARBY)),
        "region": _smoothed(own, _REGION),
        "symbol words": summed(source.name_sections[in_name], weights[name_terms], len(sizes)),
        "symbol": summed(named, (query.weights * rare)[whole_names], len(sizes)),
        "comment": source.comment_shares,
        "comment wanted": source.comment_shares * query.about_comments,
        "top level": np.array([section.owner is None for section in source.sections]) * 1.0,
        "lines": np.log([section.end - section.start for section in source.sections]),
        "file size": np.full(len(sizes), np.log(sizes.sum())),
    }


def _smoothed(scores: Scores, window: tuple[int, ...]) -> Scores:
    reach = len(window) // 2
    return np.convolve(scores, window)[reach:-reach]


def place_signals(candidates: Sequence[Candidate], file_shares: Scores) -> Signals:
    """What sections get from their file's rank, and from line numbers in the task."""
    in_definition = [
        np.isin(each.source.owners, each.source.owners[each.traced]) for each in candidates
    ]
    return {
        "file": _for_each_section(candidates, [file_shares[each.file] for each in candidates]),
        "traced definition": np.concatenate(in_definition) * 1.0,
    }


def use_signals(candidates: Sequence[Candidate], scores: Scores) -> Signals:
    """The definitions that the best code uses, and the tests that use the best code."""
    tests = in_tests(candidates)
    odds = np.exp(scores - scores.max()) * (1 - tests)
    shares = odds / max(float(odds.sum()), 1e-12)
    sources = [candidate.source for candidate in candidates]
    starts = np.cumsum([0, *(len(source.sections) for source in sources)])
    sections = np.concatenate([each.term_sections + starts[n] for n, each in enumerate(sources)])
    names, own = np.unique(
        np.concatenate([each.whole_names for each in sources]), return_inverse=True
    )
    places, used = locate(np.concatenate([each.terms for each in sources]), names)
    uses = np.unique(sections[places] * len(names) + used, return_counts=True)[0]
    users, used = np.divmod(uses, len(names))
    # A name such as `get` is everywhere, and one use of it says little.
    strengths = (used != own[users]) / np.sqrt(np.bincount(used, minlength=len(names))[used])
    called = summed(used, shares[users] * strengths, len(names))[own]
    calling = summed(users, summed(own, shares, len(names))[used] * strengths, len(scores))
    calling = calling * (names[own] != 0)  # a test file's imports name the code and test nothing
    return {"called": np.sqrt(called), "exercises": share_of_best(calling * tests, at_least=0.02)}
