"""Finds whole words and phrases in a task's text: "author" does not match "auth"."""

import re
import unicodedata
from functools import cached_property

# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u4e00-\u9fff"
_WORD = re.compile(r"[^\W_]+(?:\+\+|#)?")
_ALTERNATIVES = re.compile(rf"{_WORD.pattern}\+?(?:\|{_WORD.pattern}\+?)*")

_Phrase = list[frozenset[str]]
"""The accepted spellings of each word, in order."""


class Words:
    """A text without its case and punctuation, so `high-risk` equals `High risk`."""

    def __init__(self, text: str) -> None:
        self.in_order = _WORD.findall(_normalized(text))
        self.positions: dict[str, list[int]] = {}
        for position, word in enumerate(self.in_order):
            self.positions.setdefault(word, []).append(position)


class Vocabulary:
    """Comma-separated phrases. `a|b` is either word, and a final `+` allows -s, -ed and -ing."""

    def __init__(self, phrases: str, *, inflect: bool = False) -> None:
        """With `inflect`, every word allows those endings."""
        self._phrases = phrases
        self._inflect = inflect

    def found_in(self, words: Words) -> list[str]:
        """The phrases that occur, as the text spells them; each once, however often it occurs."""
        if not (firsts := words.positions.keys() & self._by_first_word.keys()):
            return []
        found: dict[int, str] = {}
        for first in sorted(firsts):
            for number, phrase in self._by_first_word[first]:
                for start in words.positions[first]:
                    span = words.in_order[start : start + len(phrase)]
                    if len(span) == len(phrase) and all(map(frozenset.__contains__, phrase, span)):
                        found.setdefault(number, " ".join(span))
                        break
        return list(dict.fromkeys(found.values()))

    def occurs_in(self, words: Words) -> bool:
        return bool(self.found_in(words))

    @cached_property
    def _by_first_word(self) -> dict[str, list[tuple[int, _Phrase]]]:
        index: dict[str, list[tuple[int, _Phrase]]] = {}
        for number, text in enumerate(_normalized(self._phrases).split(",")):
            if phrase := [self._spellings(word) for word in _ALTERNATIVES.findall(text)]:
                for first in phrase[0]:
                    index.setdefault(first, []).append((number, phrase))
        return index

    def _spellings(self, alternatives: str) -> frozenset[str]:
        spellings = set()
        for word in alternatives.split("|"):
            if not word.endswith("++") and (self._inflect or word.endswith("+")):
                spellings.update(_inflections(word.removesuffix("+")))
            else:
                spellings.add(word)
        return frozenset(spellings)


class Topic:
    """Recognised by one keyword, or by two words that each have other meanings too."""

    def __init__(self, keywords: str, ambiguous: str = "", *, inflect: bool = False) -> None:
        self.keywords = Vocabulary(keywords, inflect=inflect)
        self.ambiguous = Vocabulary(ambiguous, inflect=inflect)

    def found_in(self, words: Words) -> list[str]:
        """The words that show the topic; empty if there are too few."""
        if keywords := self.keywords.found_in(words):
            return keywords
        ambiguous = self.ambiguous.found_in(words)
        return ambiguous if len(ambiguous) > 1 else []

    def occurs_in(self, words: Words) -> bool:
        return bool(self.found_in(words))


def _normalized(text: str) -> str:
    if text.isascii():
        return text.lower()
    return re.sub(f"[{_UNSPACED}]", r" \g<0> ", unicodedata.normalize("NFKC", text).casefold())


def _inflections(word: str) -> list[str]:
    """Some of these forms are not English, which does no harm: no text contains them."""
    stems = {word.removesuffix("e"), word + word[-1], re.sub("y$", "i", word)}
    endings = ("es", "ed", "ing")
    return [word, f"{word}s", f"{word}ing", *(stem + end for stem in stems for end in endings)]
