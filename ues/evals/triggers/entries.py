"""One entry of a case file as a labelled prompt. Names are still as the author wrote them."""

import os
import re
import unicodedata
import zlib
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ues.errors import suggestion
from ues.evals.triggers.fields import Steps, getter, keys_of
from ues.evals.triggers.shapes import NOTHING, Shape
from ues.evals.triggers.vocabulary import NO_SKILL, answer
from ues.text import encodable

MAX_PROMPT_CHARS = 100_000

_NAME_SEPARATORS = re.compile(r"[,;|\n]")
_WORDS = re.compile(r"[^\W_]+")
_ONE_WORD = re.compile(r"[A-Za-z][a-z]{0,13}")
_MAY_BE_SECRET = re.compile(r"""[\d=:_"']|--|[a-z][A-Z]|[A-Z]{3}""")
_ASCII_WORDS = bytes(
    ord(chr(n).lower() if n < 128 and chr(n).isalnum() else " ") for n in range(256)
)


class Entry(NamedTuple):
    id: str
    steps: Steps
    prompt: str = ""
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    should_trigger: bool | None = None
    """About a skill that the entry has yet to be tied to."""
    skill: str = ""
    split: str = ""
    fault: str = ""
    """Why the entry cannot be judged."""
    either: tuple[str, ...] = ()
    """One of these may fire in place of the included skills."""


class EntryError(Exception):
    """Something is wrong with one entry."""


class EntryReader:
    def __init__(self, shape: Shape, spare_columns: frozenset[str]) -> None:
        self._shape = shape
        self._allowed = shape.own_keys | spare_columns
        self._prompt, self._id = getter(shape.prompt), getter(shape.id)
        self._skill, self._split = getter(shape.skill), getter(shape.split)
        self._include, self._exclude = getter(shape.include), getter(shape.exclude)
        self._winner, self._instead = getter(shape.winner), getter(shape.instead)
        self._should_trigger, self._live = getter(shape.should_trigger), getter(shape.live_if)
        self._either, self._fault = getter(shape.either), getter(shape.fault)
        self._id_of = id_maker()

    def entry(self, item: Any, steps: Steps, said: bool | None) -> Entry | None:
        """None for a case that only an agent can run."""
        shape = self._shape
        if isinstance(item, str) and said is not None:
            prompt = _checked_prompt(item)
            if not said and shape.no_means == "nothing":
                return Entry(self._id_of(prompt), steps, prompt, (), (NOTHING,))
            return Entry(self._id_of(prompt), steps, prompt, (), (), said)
        if shape.own_keys:
            _check_keys(item, self._allowed)
        if self._live(item):
            return None
        include, exclude = self._named(item)
        either = names_in(self._either(item))
        include, either = (include, either) if include else (either[:1], either[1:])
        said = _yes_or_no(self._should_trigger(item)) if said is None else said
        if said is None and not include and not exclude and shape.unlabelled == "should-trigger":
            said = True
        skill = next(iter(names_in(self._skill(item))), "") if said is not None else ""
        if said is False and (instead := names_in(self._instead(item))):
            include += tuple(name for name in instead if name.lower() not in NO_SKILL)
            skill = "" if skill in instead else skill
        if said is False and shape.no_means == "nothing":
            said, exclude = None, (NOTHING,)
        fault = self._fault(item) or ""
        if said is None and not (include or exclude or fault):
            if shape.unlabelled == "live-only":
                return None
            keys = " or ".join(repr(keys_of(path)[-1]) for path in shape.labels)
            fault = f"expects nothing, so it could never fail; give it {keys}"
        prompt = _checked_prompt(self._prompt(item))
        case_id, split = self.id(item, prompt), str(self._split(item) or "")
        return Entry(case_id, steps, prompt, include, exclude, said, skill, split, fault, either)

    def id(self, item: Any, prompt: str) -> str:
        given = self._id(item)
        if isinstance(given, str | int | float) and (name := " ".join(str(given).split())):
            return encodable(name)
        return self._id_of(prompt)

    def _named(self, item: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The skills that must fire, and those that must not."""
        include, exclude = names_in(self._include(item)), names_in(self._exclude(item))
        if not (self._shape.winner and self._has_winner(item)):
            return include, exclude
        winners = [name for name in names_in(self._winner(item)) if name.lower() not in NO_SKILL]
        return (*include, *winners), exclude if winners else (NOTHING,)

    def _has_winner(self, item: Any) -> bool:
        """A null winner is a label too: nothing may fire."""
        present = isinstance(item, dict) and not item.keys().isdisjoint(self._shape.winner)
        return present or self._winner(item) is not None


def id_maker() -> Callable[[str], str]:
    """Ids are made from the prompt, and not its position, so that other cases do not move them."""
    return partial(_id_of, _credentials(tuple(os.environ.items())))


@lru_cache(maxsize=1)
def _credentials(environment: tuple[tuple[str, str], ...]) -> list[str]:
    """Not a word such as `postgres`: a password in CI must not rename the cases that say it."""
    from ues.redaction.credentials import credentials_in

    return [value for value in credentials_in(dict(environment)) if not _ONE_WORD.fullmatch(value)]


def _id_of(credentials: list[str], prompt: str) -> str:
    start = prompt
    for value in credentials:
        if value in prompt:
            start = start[: prompt.index(value)]
    start = unicodedata.normalize("NFKC", start)[:40]
    prompt = unicodedata.normalize("NFKC", prompt)
    if _MAY_BE_SECRET.search(start):
        from ues.redaction.detection import candidates

        # Ids are never masked, so they stop before a secret.
        start = start[: min((secret.start for secret in candidates(prompt[:1000])), default=40)]
    if start.isascii():  # the same words, several times faster
        words = start.encode().translate(_ASCII_WORDS).decode().split(maxsplit=5)
    else:
        words = _WORDS.findall(start.lower())
    words[5:] = ["%06x" % (zlib.crc32(prompt.encode(errors="replace")) & 0xFFFFFF)]
    return "-".join(words)


def _check_keys(item: Any, allowed: frozenset[str]) -> None:
    if not isinstance(item, dict):
        raise EntryError(f"should be an object with keys, not {item!r:.60}")
    if not allowed.issuperset(item):
        key = next(key for key in item if key not in allowed)
        hint = suggestion(str(key), allowed) or f"; the keys are {', '.join(sorted(allowed))}"
        raise EntryError(f"unknown key {key!r}{hint}")


def _checked_prompt(prompt: Any) -> str:
    if prompt is None:
        raise EntryError("has no prompt")
    if not isinstance(prompt, str):
        raise EntryError(f"the prompt should be text, not {prompt!r:.60}; quote it")
    if len(prompt) > MAX_PROMPT_CHARS:
        raise EntryError(f"the prompt is past the limit of {MAX_PROMPT_CHARS:,} characters")
    if not (prompt := prompt.strip()):
        raise EntryError("the prompt is empty")
    if prompt.isascii() and "\r" not in prompt:
        return prompt
    # A prompt from a text file has the line ends of the checkout, which must not change its digest.
    return encodable(prompt.replace("\r\n", "\n"))


def names_in(value: Any) -> tuple[str, ...]:
    """A list of names, or one text with separators, as a table's cell has."""
    if value is None:
        return ()
    if isinstance(value, str):
        value = _NAME_SEPARATORS.split(value)
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        raise EntryError(f"should name skills, not {value!r:.60}")
    return tuple(filter(None, map(str.strip, value)))


def _yes_or_no(value: Any) -> bool | None:
    if (said := answer(value)) is None and value is not None:
        raise EntryError(f"the label should be true or false, not {value!r:.60}")
    return said
