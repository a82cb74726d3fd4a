"""Whole words and phrases in a task's text: "author" is not "auth", nor "export" "Expo"."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property

_WORD = re.compile(r"[^\W_]+")


def _split(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFC", text).casefold())


class Words:
    """A text without its case and punctuation, so `high-risk` reads as `High risk`."""

    def __init__(self, text: str) -> None:
        in_order = _split(text)
        self.distinct = frozenset(in_order)
        self.spaced = f" {' '.join(in_order)} "


class Vocabulary:
    """Phrases parted by commas. `a|b` is either word, and a final `+` adds -s, -ed and -ing."""

    def __init__(self, phrases: str) -> None:
        self._phrases = phrases

    def occurs_in(self, words: Words) -> bool:
        return next(self._found(words), None) is not None

    def removed_from(self, words: Words) -> Words:
        """The text without these phrases, for those in which a word has another sense."""
        spaced = words.spaced
        for phrase in self._found(words):
            # Twice, since two in a row share the space between them.
            spaced = spaced.replace(phrase, " 0 ").replace(phrase, " 0 ")
        return words if spaced is words.spaced else Words(spaced)

    def _found(self, words: Words) -> Iterator[str]:
        for first in sorted(words.distinct & self._endings.keys()):
            for rest in self._endings[first]:
                yield from _spellings(f" {first} ", rest, words)

    @cached_property
    def _endings(self) -> dict[str, list[list[frozenset[str]]]]:
        """For each word that starts a phrase, the choices for each word after it."""
        endings: dict[str, list[list[frozenset[str]]]] = {}
        for phrase in self._phrases.split(","):
            first, *rest = map(_choices, phrase.split())
            for word in first:
                endings.setdefault(word, []).append(rest)
        return endings


def _spellings(start: str, rest: list[frozenset[str]], words: Words) -> Iterator[str]:
    """Each way in which the text goes on from `start` through one choice of each of `rest`."""
    if not rest:
        yield start
        return
    for word in sorted(rest[0] & words.distinct):
        if (longer := f"{start}{word} ") in words.spaced:
            yield from _spellings(longer, rest[1:], words)


def _choices(slot: str) -> frozenset[str]:
    return frozenset(form for choice in slot.split("|") for form in _forms(choice))


def _forms(choice: str) -> list[str]:
    """Some forms are not English, and so never met."""
    if not choice.endswith("+"):
        return [choice]
    word = choice[:-1]
    stems = {word.removesuffix("e"), word + word[-1], re.sub("y$", "i", word)}
    endings = ("es", "ed", "ing")
    return [word, f"{word}s", f"{word}ing", *(stem + end for stem in stems for end in endings)]
