"""Signs that a task needs a section, read from the files as they are now."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ues.context.repository.outline import Definition, Section, outline, split_lines
from ues.context.repository.query import Query
from ues.context.repository.scoring import Signals, rarity, saturated, share_of_best, tally
from ues.context.repository.terms import Integers, Scores, Terms, Vocabulary, locate

_TYPICAL_SECTION = 350
_TYPICAL_DEFINITION = 1000
_COMMENT = re.compile(r'^[ \t]*(?:(?://|/\*|\*[ /\r\n]|#[ \r\n]).*|r?"""(?s:.*?)""")', re.MULTILINE)
_IMPORT = re.compile(
    r"""^(?:(?:import|from|use|pub use|\} from) |\t"[\w./-]+"$|const .*\brequire\()""", re.MULTILINE
)


@dataclass(frozen=True)
class Source:
    """A file that was read and cut into sections. Each array has an item for each section."""

    path: str
    lines: list[str]
    sections: list[Section]
    sizes: Integers
    comment_shares: Scores
    import_lines: Scores
    owners: Integers
    """Sections of one definition have one number. Each section outside any has its own."""
    terms: Terms
    term_sections: Integers

    @classmethod
    def cut(cls, path: str, text: str, vocabulary: Vocabulary) -> "Source":
        lines = split_lines(text)
        sections = outline(path, lines)
        texts = ["".join(lines[section.start : section.end]) for section in sections]
        sizes = np.array([len(each) for each in texts])
        numbers: dict[Definition | Section, int] = {}
        owners = [numbers.setdefault(each.owner or each, len(numbers)) for each in sections]
        terms, term_lines = vocabulary.terms(text.encode())
        ends = np.cumsum(sizes)
        in_comment = np.zeros(len(text))
        for comment in _COMMENT.finditer(text):
            in_comment[comment.start() : comment.end()] = 1
        imports = np.searchsorted(ends, [each.start() for each in _IMPORT.finditer(text)], "right")
        return cls(
            path,
            lines,
            sections,
            sizes,
            np.add.reduceat(in_comment, ends - sizes) / sizes,
            np.bincount(imports, minlength=len(sections)) * 1.0,
            np.array(owners),
            terms,
            np.searchsorted([section.end for section in sections], term_lines, "right"),
        )


def section_signals(
    sources: Sequence[Source], query: Query, rare: Scores, vocabulary: Vocabulary
) -> Signals:
    """For the sections of all `sources`, end to end."""
    each = [_signals_within(source, query, rare, vocabulary) for source in sources]
    signals = {name: np.concatenate([one[name] for one in each]) for name in each[0]}
    for name in ("words", "definition", "nearby"):
        signals[name] = share_of_best(signals[name])
    for name in ("phrases", "names", "symbol words", "symbol"):
        signals[name] = share_of_best(signals[name], at_least=3)
    return signals


def _signals_within(source: Source, query: Query, rare: Scores, vocabulary: Vocabulary) -> Signals:
    sizes, owners = source.sizes, source.owners
    places, which = locate(source.terms, query.terms)
    holders = source.term_sections[places]
    counts = tally(holders, which, (len(sizes), len(query.terms)))
    strengths = saturated(counts, sizes[:, None] / _TYPICAL_SECTION, 0.5)
    # A word that is all over a file says nothing about where in it to look.
    local = rarity((counts > 0).sum(axis=0), len(sizes)) / np.log(2 * len(sizes) + 2)
    telling = rare * local
    owner_sizes = np.bincount(owners, sizes)
    owner_counts = tally(owners[holders], which, (len(owner_sizes), len(query.terms)))
    by_owner = saturated(owner_counts, owner_sizes[:, None] / _TYPICAL_DEFINITION, 0.5)
    own = strengths @ (query.weights * telling)
    symbol_words, symbol = _symbol_scores(source, query, telling, rare, vocabulary)
    return {
        "words": strengths @ (query.words * telling),
        "phrases": strengths @ (query.phrases * telling),
        "names": strengths @ (query.names * telling),
        "best in file": share_of_best(own),
        "definition": (by_owner @ (query.weights * telling))[owners],
        "nearby": np.convolve(own, [1, 2, 4, 0, 4, 2, 1])[3:-3],
        "symbol words": symbol_words,
        "symbol": symbol,
        "comment": source.comment_shares,
        "import block": np.minimum(source.import_lines, 2) / 2,
        "size": np.log(sizes),
        "file size": np.full(len(sizes), np.log(sizes.sum())),
    }


def _symbol_scores(
    source: Source, query: Query, telling: Scores, rare: Scores, vocabulary: Vocabulary
) -> tuple[Scores, Scores]:
    """How well the name of each section's definition matches: word by word, and as a whole."""
    names = [section.owner.names[-1] if section.owner else "" for section in source.sections]
    terms, sections = vocabulary.terms("\n".join(names).encode())
    places, which = locate(terms, query.terms)
    words = np.bincount(sections[places], (query.weights * telling)[which], len(names)) * 1.0
    is_whole = np.append(sections[1:] != sections[:-1], True)[places]
    wholes = np.bincount(sections[places], is_whole * (query.weights * rare)[which], len(names))
    return words, wholes * 1.0
