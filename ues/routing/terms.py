"""Text as words, and words as the terms that are compared."""

import math
import re
import unicodedata
from functools import cache
from pathlib import Path

import Stemmer

from ues.routing.stop_words import STOP_WORDS

COMMON_TERMS = Path(__file__).with_name("common_terms.txt")

# Cutting stems short joins "transcribe" to "transcription", and stands in for a stemmer in
# languages other than English.
TERM_CHARS = 7
FOREIGN_TERM_CHARS = 5

_STEMMER = Stemmer.Stemmer("english", 0)
_SPELT_OUT = (("c#", "csharp"), ("f#", "fsharp"), ("c++", "cpp"), (".net ", " dotnet "))
_ASCII_GAPS = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256))

_HAN = "\u3005\u3400-\u9fff\U00020000-\U0003134f"
_HANGUL = "\uac00-\ud7a3"
_KATAKANA = "\u30a1-\u30ff"
_SOUTH_EAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_HIRAGANA = range(0x3041, 0x30A0)
_FIRST_UNSPACED = "\u0e00"
_VOWELS = frozenset("aeiouy")


def words(text: str) -> list[str]:
    """In lower case. A script that does not set words apart gives overlapping pieces."""
    if text.isascii():
        return _spelt_out(text.lower()).encode().translate(_ASCII_GAPS).decode().split()
    folded = _spelt_out(unicodedata.normalize("NFKC", text).casefold()).translate(_GAPS)
    if max(folded) >= _FIRST_UNSPACED:
        folded = _unspaced_runs().sub(_in_pieces, folded)
    return folded.split()


def term(word: str) -> str:
    """What the forms of a word have in common; empty for a word that says nothing."""
    if word in STOP_WORDS or word.isdigit():
        return ""
    if not word.isascii():
        word = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
        if not word.isascii():
            return unicodedata.normalize("NFC", word)[:FOREIGN_TERM_CHARS]
    if len(word) > 2 and word[-2] != "s" and _VOWELS.isdisjoint(word):
        return word.removesuffix("s")  # the stemmer leaves PDFs and PRs alone
    stem: str = _STEMMER.stemWord(word)
    return stem[:TERM_CHARS] if stem.isalpha() else stem


def is_piece(term: str) -> bool:
    return not term.isascii() and _unspaced_runs().match(term) is not None


def share_of_word(term: str) -> float:
    """Two Han or Hangul characters make about a word; a word in an alphabet has several."""
    return 0.5 if is_piece(term) and len(term) > 2 else 1.0


@cache
def rarities() -> dict[str, float]:
    """From about 0.3 to 1, for terms that are common in descriptions of software."""
    lines = COMMON_TERMS.read_text(encoding="utf-8").splitlines()
    ranked = " ".join(line for line in lines if not line.startswith("#")).split()
    rarest = math.log(len(ranked) + 10)
    return {term: math.log(rank) / rarest for rank, term in enumerate(ranked, 10)}


def _spelt_out(text: str) -> str:
    text += " "
    for symbols, letters in _SPELT_OUT:
        text = text.replace(symbols, letters)
    return text


@cache
def _unspaced_runs() -> re.Pattern[str]:
    return re.compile(f"([{_HAN}]+|[{_HANGUL}]+)|[{_KATAKANA}]+|[{_SOUTH_EAST_ASIAN}]+")


def _in_pieces(run: re.Match[str]) -> str:
    text, size = run[0], 2 if run[1] else 3
    pieces = (text[start : start + size] for start in range(max(len(text) - size, 0) + 1))
    return f" {' '.join(pieces)} "


class _Gaps(dict[int, int]):
    """A table for `str.translate`. Unlike `\\w`, it keeps the vowel marks of Indic scripts."""

    def __missing__(self, code: int) -> int:
        # Hiragana writes the grammar of Japanese, between the words that carry its meaning.
        in_word = unicodedata.category(chr(code))[0] in "LMN" and code not in _HIRAGANA
        return self.setdefault(code, code if in_word else ord(" "))


_GAPS = _Gaps()
