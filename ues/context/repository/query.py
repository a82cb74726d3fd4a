"""What a task says: its weighted terms, the names that it spells out, and the places it names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ues.context.repository.terms import Scores, Terms, Vocabulary, term_of

MAX_TASK_CHARACTERS = 50_000
_MAX_TERMS = 400
_BODY_WEIGHT = 0.45
_MOST_NAMESAKES = 3
_FAINT = 0.15
_SHORTENED = 0.2
_ABBREVIATION_LENGTHS = range(3, 7)
_WORDS, _PHRASES, _NAMES = range(3)

_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after also an and any are as at be because been before being but by can could
        did do does doesn don e for from g had has have how i if in instead into is isn it its just
        may more must my no not now of on only or our please s should since so some such t than that
        the their them then there these they this those to too us was we were what when where which
        while who why will with would you your fix fixes fixed feat chore refactor closes""",
    )
)
# Any request may say these, though now and then one names the code.
_REQUEST_WORDS = frozenset(
    re.findall(
        r"\w+",
        """add added adds all allow avoid better bug case cases change changed changes commit
        correctly currently ensure improve issue like make makes minor new one other out perf pr
        previously properly remove removed support up update updated use used uses using without""",
    )
)
_NOISE = re.compile(r"https?://\S+|^[\w-]+-[Bb]y: .*|#\d+", re.MULTILINE)
_ABOUT_COMMENTS = re.compile(
    r"(?i)\b(?:(?:java|rust|js|go)?doc|docstring|documentation|comment|typo)s?\b"
)
_ABOUT_TESTS = re.compile(r"(?i)\b(?:tests?|flaky|coverage)\b")
_ABOUT_TEXT = re.compile(
    r"(?i)\b(?:docs(?![:(])|documentation|readme|changelog|guide|tutorial|ci(?![:(])|ya?ml|dockerfile)\b"
)
_WORD = re.compile(r"\w+")
_SPELLED_AS_CODE = re.compile(r"`[^`\n]{1,80}`|\b\w+(?=\()|(?:(?<=\w[.#])|(?<=::))\w+")
_PLACE = re.compile(
    r"(?<![\w./\\@-])([\w./\\@-]++)(?:(?:\", line |:|\(|#L| line )(\d{1,7})\b)?", re.ASCII
)


@dataclass(frozen=True)
class Query:
    """Each array has a weight for each term, which is 0 for a term of another kind."""

    terms: Terms
    words: Scores
    phrases: Scores
    """Neighbouring words, as an identifier would join them."""
    names: Scores
    """Whole identifiers, and words that are written as code."""
    scope: Scores
    """1 for the terms before the colon in a title such as `fix(parser): ...`."""
    about_comments: bool
    about_tests: bool
    about_text: bool
    """About documents or settings rather than code."""

    @property
    def weights(self) -> Scores:
        return self.words + np.maximum(self.phrases / 2, self.names)


def parse_task(task: str, vocabulary: Vocabulary) -> Query:
    """The first line says what the task is about, so it counts for more than the rest."""
    title, _, body = _NOISE.sub(" ", task).strip().partition("\n")
    found: defaultdict[int, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
    for text, weight in ((title, 1.0), (body, _BODY_WEIGHT)):
        for kind, term, strength in _mentions(text, vocabulary):
            found[term][kind] += weight * strength
    terms = sorted(sorted(found, key=lambda term: -sum(found[term]))[:_MAX_TERMS])
    counts = np.array([found[term] for term in terms]).reshape(-1, 3).T
    words, phrases, names = 2 * counts / (counts + 1)
    scope = [term for _, term, _ in _mentions(title[: title.find(":") + 1], vocabulary)]
    return Query(
        np.array(terms, np.uint32),
        words,
        phrases,
        names,
        np.isin(terms, scope) * 1.0,
        about_comments=bool(_ABOUT_COMMENTS.search(title)),
        about_tests=bool(_ABOUT_TESTS.search(title)),
        about_text=bool(_ABOUT_TEXT.search(title)),
    )


def _mentions(text: str, vocabulary: Vocabulary) -> Iterator[tuple[int, int, float]]:
    """Each term with its kind before it and its strength after it."""
    as_code = set(_WORD.findall(" ".join(_SPELLED_AS_CODE.findall(text))))
    sequence: list[str] = []
    for word in _WORD.findall(text):
        stems = vocabulary.stems(word)
        sequence += stems
        if len(stems) > 1 or word in as_code:
            yield _NAMES, term_of(*stems), 1
            yield from ((_WORDS, term_of(stem), 1) for stem in stems)
        elif word.lower() in _REQUEST_WORDS:
            yield _WORDS, term_of(*stems), _FAINT
        elif stems and word.lower() not in _STOP_WORDS:
            yield _WORDS, term_of(*stems), 1
            # Code says `config` and `env` where a task says "configuration" and "environment".
            for length in _ABBREVIATION_LENGTHS:
                if length < len(stems[0]) - 1:
                    yield _WORDS, term_of(stems[0][:length]), _SHORTENED
    triples = zip(sequence, sequence[1:], sequence[2:], strict=False)
    yield from ((_PHRASES, term_of(*run), 1) for run in (*pairwise(sequence), *triples))


def named_places(task: str, paths: Sequence[str]) -> dict[int, list[int]]:
    """The files that a task or its stack trace names, each with the lines that it gives."""
    by_name = defaultdict(list)
    for file, path in enumerate(paths):
        by_name[path.rpartition("/")[2]].append(file)
    places: dict[int, list[int]] = {}
    for spelling, line in _PLACE.findall(task):
        steps = spelling.replace("\\", "/").rstrip(".").split("/")
        if steps[-1].islower() and not {".", "/"} & set(spelling.rstrip(".")):
            continue  # an ordinary word, even if a script has that name
        shared = {file: _shared_steps(steps, paths[file]) for file in by_name.get(steps[-1], ())}
        longest = max(shared.values(), default=0)
        best = [file for file, count in shared.items() if count == longest > 0]
        for file in best if len(best) <= _MOST_NAMESAKES else ():
            places.setdefault(file, []).extend([int(line)] if line else [])
    return places


def _shared_steps(steps: list[str], path: str) -> int:
    """How far two paths agree from the end: a trace may come from another machine."""
    own = path.split("/")
    pairs = enumerate(zip(reversed(steps), reversed(own), strict=False))
    shared = next((count for count, (one, other) in pairs if one != other), None)
    if shared is None:
        return min(len(steps), len(own)) + (steps == own and len(own) > 1)
    # A library's frame has only the file's name in common with ours.
    return 0 if shared == 1 and {"site-packages", "node_modules"} & set(steps) else shared
