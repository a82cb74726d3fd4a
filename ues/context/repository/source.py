"""A file cut into sections, with all that can be known of them before a task is."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ues.context.repository.outline import Definition, Section, outline, split_lines
from ues.context.repository.terms import Integers, Scores, Terms, Vocabulary

_COMMENT = re.compile(r'^[ \t]*(?:(?://|/\*|\*[ /\r\n]|#[ \r\n]).*|r?"""(?s:.*?)""")', re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """A file that was read and cut into sections. The first arrays have an item for each."""

    path: str
    lines: list[str]
    sections: list[Section]
    sizes: Integers
    comment_shares: Scores
    owners: Integers
    """Sections of one definition have one number. Each section outside any has its own."""
    terms: Terms
    term_sections: Integers
    name_terms: Terms
    """The terms in the name of each section's definition, the whole name last."""
    name_sections: Integers

    @property
    def whole_names(self) -> Terms:
        """0 for a section outside any definition."""
        names = np.zeros(len(self.sections), np.uint32)
        last = np.diff(self.name_sections, append=-1) != 0
        names[self.name_sections[last]] = self.name_terms[last]
        return names

    def sections_at(self, lines: Iterable[int]) -> list[int]:
        """Lines count from 1. One past the end of the file is from another version of it."""
        ends = [section.end for section in self.sections]
        return [bisect_left(ends, line) for line in lines if line <= len(self.lines)]

    @classmethod
    def cut(cls, path: str, text: str, vocabulary: Vocabulary) -> "Source":
        lines = split_lines(text)
        sections = outline(path, lines)
        texts = ["".join(lines[section.start : section.end]) for section in sections]
        sizes = np.array([len(each) for each in texts])
        numbers: dict[Definition | Section, int] = {}
        owners = [numbers.setdefault(each.owner or each, len(numbers)) for each in sections]
        names = [each.owner.names[-1] if each.owner else "" for each in sections]
        terms, term_lines = vocabulary.terms(text.encode())
        ends = np.cumsum(sizes)
        in_comment = np.zeros(len(text))
        for comment in _COMMENT.finditer(text):
            in_comment[comment.start() : comment.end()] = 1
        return cls(
            path,
            lines,
            sections,
            sizes,
            np.add.reduceat(in_comment, ends - sizes) / sizes,
            np.array(owners),
            terms,
            np.searchsorted([section.end for section in sections], term_lines, "right"),
            *vocabulary.terms("\n".join(names).encode()),
        )
