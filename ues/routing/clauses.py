"""Splits a description into what a skill is for and what it says it is not for."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from ues.skills.hosts import HOSTS, HostName
from ues.skills.listing import listed_description
from ues.skills.skill import Skill

_SENTENCE_END = re.compile(r"[.!?] (?=[^a-z])|[。！？]| (?=(?<!NOT )(?:USE FOR|USE WHEN|WHEN):)")
_REFUSAL = re.compile(
    r"\b(?:(?:do not|don['’]t|never|should not|must not)(?: be)? (?:use|trigger|invoke|activate)\w*"
    r"|not (?:for|when|intended|meant|suitable)\b)"
    r"|^(?:skip(?: for| when| if|:)|does not|avoid (?:for|when|using))"
    r"|不要用于|不适用于|不用于",
    re.IGNORECASE,
)
_HINTS_OF_REFUSAL = ("not ", "n't ", "n’t ", "never ", "skip", "avoid ", "不")
_RESUMED = re.compile(r"[;,] (?:but |only )?(?:use (?:it |this )?(?:only )?(?:when|for))\b", re.I)
_POINTER = re.compile(r"(?:(→|->)|\b(?:use|see|prefer)(?: the)?) ?[`/]?([\w-]+)$", re.IGNORECASE)
_NAME = re.compile(r"\w(?:[\w-]*\w)?")
_CONDITION = re.compile(r" ?(?:for|if|to) ", re.IGNORECASE)


class Clauses(NamedTuple):
    wanted: list[str]
    """Sentences, or what is left of them."""
    refused: list[str]


def clauses(skill: Skill, host: HostName, names: Container[str]) -> Clauses:
    """`names` are those of the catalog's skills, which a description may point to."""
    result = Clauses([], [])
    shown = listed_description(skill, host)[: HOSTS[host].description_chars]
    for sentence in _SENTENCE_END.split(shown):
        # A name of one word cannot be told from that word, so only hyphenated ones count.
        hyphenated = " ".join([token for token in sentence.split() if "-" in token])
        others = {
            word
            for word in _NAME.findall(hyphenated)
            if "-" in word and word in names and word != skill.name
        }
        wanted, refused = _split_at_refusal(sentence)
        if others:
            pieces = list(_split_at_pointers(wanted, others))
            wanted = ";".join(kept for kept, _ in pieces)
            refused = " ".join((refused, *(pointed for _, pointed in pieces)))
            for name in sorted(others, key=len, reverse=True):
                wanted, refused = wanted.replace(name, " "), refused.replace(name, " ")
        if wanted.strip(" ;"):
            result.wanted.append(wanted.strip(" ;"))
        if refused.strip():
            result.refused.append(refused.strip())
    return result


def _split_at_refusal(sentence: str) -> tuple[str, str]:
    """A refusal, such as "do not use for", lasts to the end of its sentence or its brackets."""
    lowered = sentence.lower()
    found = any(hint in lowered for hint in _HINTS_OF_REFUSAL) and _REFUSAL.search(sentence)
    if not found:
        return sentence, ""
    before, after = sentence[: found.start()], sentence[found.end() :]
    if before.count("(") > before.count(")"):
        refused, _, resumed = after.partition(")")
    else:
        refused, resumed, *_ = *_RESUMED.split(after, maxsplit=1), ""
    return f"{before} {resumed}", refused


def _split_at_pointers(sentence: str, others: set[str]) -> Iterator[tuple[str, str]]:
    """Both "for X, use other-skill" and "use other-skill for X" assign X to the other skill."""
    for piece in sentence.split(";"):
        pointers = (
            _POINTER.search(piece, max(word.start() - 16, 0), word.end())
            for word in _NAME.finditer(piece)
            if word[0] in others
        )
        pointer = next(filter(None, pointers), None)
        if pointer is None:
            yield piece, ""
        elif pointer[1] or _CONDITION.match(piece):
            yield "", piece
        else:
            yield piece[: pointer.start()], piece[pointer.start() :]
