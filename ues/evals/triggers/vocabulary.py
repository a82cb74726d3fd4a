"""What a key of a case file means, told by its words: `shouldNotFire` is `should_not_fire`."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple, cast

from ues.errors import misspells

Role = Literal["", "prompt", "turns", "subject", "yes", "no", "either", "instead", "result"]

PROMPTS = (
    *("prompt", "query", "q", "question"),
    *("utterance", "request", "input", "task", "message", "text", "phrase"),
)
"""Of several in a case, the first is its prompt. The first four seldom mean anything else."""

_ROLES: dict[Role, str] = {
    "prompt": rf"((user|test|input|example)_)?({'|'.join(PROMPTS)})(_text)?",
    "turns": r"turns|messages|conversation|initial_prompt",
    "subject": r"(target_)?skills?(_name|_id|_under_test)?|target|owner",
    "instead": r"near_miss_of|(use_)?instead|belongs_to",
    "result": r"(actual|observed|predicted|got)(_(skills?|owner|route|trigger(ed)?))?"
    r"|passed|triggered|fired|trigger_rate|run_?\d(_fired|_verdict)?",
}
_ROLE = re.compile("|".join(f"(?P<{role}>{pattern})" for role, pattern in _ROLES.items()))
_FIRE = re.compile(r"trigger(s|ed|ing)?|activat(es?|ed|ions?)|fire[sd]?|invo(ke[sd]?|cations?)")
_USE = re.compile(r"use[sd]?|load(ed)?|select(ed)?|call(ed)?|rout(e[sd]?|ing)")
_SHOULD = re.compile(r"should|shouldnt|must|expect(s|ed)?|want(ed)?")
_WANTED = re.compile(r"require[sd]?|include[sd]?|correct|gold|intended|winner|primary|label|route")
_NOT = re.compile(
    r"not?|non|never|anti|shouldnt|dont|negatives?|near|forbid(den)?|disallow(ed)?"
    r"|exclude[sd]?|unexpected|avoid|reject(ed)?"
)
_EITHER = re.compile(r"accept(able)?|alternat(e|ive)s?|any|one")
_FILLER = re.compile(
    r"skills?|owner|to|be|is|of|do|also|names?|ids?|value|first|top|miss(es)?|neighbou?rs?"
    r"|positives?|prompts|queries|cases|examples|tests|phrases|evals"
)
_KINDS = (_FIRE, _USE, _SHOULD, _WANTED, _NOT, _EITHER)
_KNOWN = re.compile("|".join(kind.pattern for kind in (*_KINDS, _FILLER)))
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W_]+")
_COMMON_WORDS = ("should", "trigger", "expected", "skill", "include", "exclude", "prompts")

_YES = {"true", "yes", "y", "1", "trigger", "should_trigger", "positive"}
_NO = {"false", "no", "n", "0", "no-trigger", "no_trigger", "should_not_trigger", "negative"}
_YES |= {"✅", "✓", "✔", "✔️"}
_NO |= {"❌", "✗", "✘"}
NO_SKILL = {"", "none", "null", "neither", "nothing", "n/a", "-"}
NO_SKILL |= {f"no{gap}{word}" for gap in "_- " for word in ("skill", "route", "match", "trigger")}


class Key(NamedTuple):
    name: str
    role: Role = ""
    is_about_firing: bool = False
    """So that a yes or a no under it is a label."""
    is_sure: bool = False
    """It is a label whatever its value, unlike `expected`, which has to name skills."""


@lru_cache(maxsize=4096, typed=True)
def meaning(key: object) -> Key:
    words = [word.lower() for word in _WORD.findall(str(key).replace("'", ""))]
    name = "_".join(words)
    if match := _ROLE.fullmatch(name):
        return Key(name, cast(Role, match.lastgroup))
    if not all(map(_KNOWN.fullmatch, words)):
        return Key(name)
    fire, use, should, wanted, no, either = (any(map(kind.fullmatch, words)) for kind in _KINDS)
    skill = "skill" in name
    fire |= use and (should or (skill and "ed_" in f"{name}_"))
    if not (fire or should or wanted or no or either or "positive" in name):
        return Key(name)
    is_sure = skill or (fire and (should or no) and "rout" not in name)
    return Key(name, "no" if no else "either" if either else "yes", fire, is_sure)


def answer(value: object) -> bool | None:
    """A yes or a no, or None for any other value."""
    word = str(value).strip().lower() if isinstance(value, str | int) else ""
    return word in _YES if word in _YES or word in _NO else None


def correction(key: Key) -> str:
    """The label that `key` misspells, if any."""
    words = key.name.split("_")
    unknown = [word for word in words if not _KNOWN.fullmatch(word)]
    for right in _COMMON_WORDS if len(unknown) == 1 else ():
        is_alike = right[0] == unknown[0][:1] and abs(len(right) - len(unknown[0])) < 2
        if is_alike and misspells(unknown[0], [right]):
            corrected = meaning(key.name.replace(unknown[0], right))
            return corrected.name if corrected.is_sure or corrected.name.endswith("clude") else ""
    return ""
