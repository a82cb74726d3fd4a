"""The sections of the likeliest files, by value per character, each with its reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ues.context.repository.file_ranking import FileRanking
from ues.context.repository.outline import Section
from ues.context.repository.scoring import Signals, weighed
from ues.context.repository.section_signals import Candidate, in_tests
from ues.context.repository.weights import FILE_WEIGHTS, SECTION_WEIGHTS, TEST_WEIGHTS

_NOTABLE_LOG_ODDS = 0.3
_BEST_TEST_SCORE = 0.25
_TRACED_LOG_ODDS = 0.5
_SECTION_REASONS = {
    "traced definition": "the task or its stack trace points into this definition",
    "symbol": "defines a name in the task",
    "symbol words": "its name has words of the task",
    "names": "uses a name in the task",
    "phrases": "has a phrase of the task",
    "words": "has words of the task",
    "called": "the best matching code uses it",
    "exercises": "tests the best matching code",
    "definition": "is part of a definition that matches the task",
    "nearby": "lies next to a match",
    "top level": "is among the file's imports, constants or other top-level lines",
}
_FILE_REASONS = {
    "named": "the file is named in the task or plan",
    "file name": "the file's path has words of the task",
    "folder": "the file's path has words of the task",
    "definitions": "the file's definitions have words of the task",
    "imported": "a matching file imports this one",
    "imports": "the file imports a matching one",
    "tested": "the file and a matching one are code and its test",
    "like commits": "commits with like messages changed the file",
}


@dataclass(frozen=True)
class Ranked:
    candidate: Candidate
    section: Section
    size: int
    score: float
    place: int
    """Its index in the arrays of section signals."""


def rank_sections(candidates: Sequence[Candidate], signals: Signals) -> list[Ranked]:
    sections = [(each, section) for each in candidates for section in each.source.sections]
    sizes = np.concatenate([candidate.source.sizes for candidate in candidates])
    values = weighed(signals, SECTION_WEIGHTS) - np.log(sizes)
    tests = in_tests(candidates) > 0
    for group, best in ((~tests, 1), (tests, 1 if tests.all() else _BEST_TEST_SCORE)):
        values[group] += np.log(best) - values[group].max(initial=-np.inf)
    # A line of a stack trace comes first, whatever its words.
    traced = np.concatenate(
        [np.isin(range(len(each.source.sections)), each.traced) for each in candidates]
    )
    values = np.where(traced, _TRACED_LOG_ODDS + values / 100, values)
    values = (values - values.max()).round(5)
    scores = np.exp(values)
    return [
        Ranked(
            sections[place][0], sections[place][1], int(sizes[place]), float(scores[place]), place
        )
        for place in np.argsort(-values, kind="stable").tolist()
    ]


def reasons(run: Sequence[Ranked], signals: Signals, files: FileRanking) -> tuple[str, ...]:
    """The signals that did most for some neighbouring sections, then those for their file."""
    places, file = [each.place for each in run], run[0].candidate.file
    own = {name: SECTION_WEIGHTS[name] * signals[name][places].max() for name in _SECTION_REASONS}
    weights = TEST_WEIGHTS if run[0].candidate.bucket == "tests" else FILE_WEIGHTS
    shared = {
        name: weights[name] * files.signals[name][file]
        for name in _FILE_REASONS
        if name in files.signals
    }
    if signals["traced definition"][places].any():
        own["traced definition"] = np.inf
    found = _strongest(own, _SECTION_REASONS) + _strongest(shared, _FILE_REASONS)
    return tuple(found) or ("the file has words of the task",)


def _strongest(gains: Mapping[str, float], wording: Mapping[str, str]) -> list[str]:
    names = sorted(gains, key=lambda name: -round(gains[name], 5))
    notable = (wording[name] for name in names if gains[name] > _NOTABLE_LOG_ODDS)
    return list(dict.fromkeys(notable))[:2]
