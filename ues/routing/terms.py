"""Splits text into words, and reduces words to the terms that are compared."""

import math
import re
import unicodedata
from functools import cache
from pathlib import Path

import Stemmer

COMMON_TERMS = Path(__file__).with_name("common_terms.txt")

# Cutting stems short joins "transcribe" to "transcription", and stands in for a stemmer in
# languages other than English.
TERM_CHARS = 7
FOREIGN_TERM_CHARS = 5

_STEMMER = Stemmer.Stemmer("english", 0)
_SYMBOL_NAMES = (("c#", "csharp"), ("f#", "fsharp"), ("c++", "cpp"), (".net ", " dotnet "))
_ASCII_GAPS = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256))

_HAN = "\u3005\u3400-\u9fff\U00020000-\U0003134f"
_HANGUL = "\uac00-\ud7a3"
_KATAKANA = "\u30a1-\u30ff"
_SOUTH_EAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_HIRAGANA = range(0x3041, 0x30A0)
_FIRST_UNSPACED = "\u0e00"
_VOWELS = frozenset("aeiouy")
# What is left of "aren't" or "lorsqu'il" once split is no word, or another one: "won", "haven".
_APOSTROPHE = re.compile("['’‘ʼ`´＇]")
_CONTRACTION = re.compile(
    r"\b(?:[a-z]+n't\b|let's\b|(?:[a-z]*qu|[cjn]|(?:da|de|ne|su|que)ll)'(?=[aeéèêhiouy]))", re.I
)

_ENGLISH = """
a about after again all also am an and any are as at be because been before being both but by can
could d did do does doing don e each eg either else etc for from g had has have having he her here
him his how i if in into is it its itself just ll m may me might more most much must my no nor not
of on once only onto or other our ours out over own please re s same shall she should so some such
t than that the their them then there these they this those through to too until up us ve very via
was we were what when whenever where whether which while who whom why will with would you your yours
aint arent cannot cant couldnt didnt doesnt dont hadnt hasnt havent im isnt ive shouldnt thats
theyre wasnt werent whats wont wouldnt youre
"""
_IN_EVERY_DESCRIPTION = """
ask asks help mention mentions need needs say says use used user users using want wants
"""
# None of these is a word or a usual abbreviation in English text about software.
_OTHER_LANGUAGES = """
aber auch auf aus bei bitte das dem den der die diese diesem diesen dieser dieses ein eine einem
einen einer es für ich im ist mein meine meinem meinen mir mit nicht oder sie und verwenden vom von
wenn werden wie wird zu zum zur
à au aux avec ce ces cette dans de des du en est et je l la le les ma mes moi mon ou par pas pour qu
quand que qui sur un une utiliser utilisez
al como con cuando del el esta este las lo los mi mis para por se su sus una usa usar y
ao da do dos em meu minha na não o quando um uma
che dei della di gli il nel non questo
dat dit een het ik mijn naar niet van voor
а без бы в вы да для до если же за и из или используй используйте к как когда ли мне мой мы на не но
о об от по пожалуйста при с со то у что это этот я
إلى أن أو على عن عند في ما مع من هذا هذه و
और का कि की के को पर में यह लिए से है हैं
一下 一个 这个 那个 我们 我的 你的 帮我 请帮 给我 我想 我要 可以 如何 怎么 什么 是否 以及
或者 进行 使用 用于 用户 当用 需要 时使 适用 场景 技能 場合
사용 니다 합니 해줘 주세 세요 에서 으로 하는 하고 때
"""

STOP_WORDS = frozenset(f"{_ENGLISH}{_IN_EVERY_DESCRIPTION}{_OTHER_LANGUAGES}".split())


def words(text: str) -> list[str]:
    """In lower case. A script without spaces gives overlapping pieces."""
    if _APOSTROPHE.search(text):
        text = _CONTRACTION.sub(" ", _APOSTROPHE.sub("'", text))
    if text.isascii():
        return _spell_out_symbols(text.lower()).encode().translate(_ASCII_GAPS).decode().split()
    folded = _spell_out_symbols(unicodedata.normalize("NFKC", text).casefold()).translate(_GAPS)
    if max(folded) >= _FIRST_UNSPACED:
        folded = _unspaced_runs().sub(_in_pieces, folded)
    return folded.split()


def term(word: str) -> str:
    """What the forms of a word have in common; empty for a stop word."""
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


def _spell_out_symbols(text: str) -> str:
    text += " "
    for symbols, letters in _SYMBOL_NAMES:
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
