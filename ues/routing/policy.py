"""The router's second step: applies the rules that skills declare under `metadata`."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from ues.errors import InputError, suggestion
from ues.models import subjects
from ues.models.subjects import REPLACES, declared_names, declared_topic
from ues.models.wording import Topic, Words
from ues.routing.task_classes import CLASSES, UNMATCHED, task_classes
from ues.skills.skill import INSTALL_PREFIX, Skill

COMPANIONS = "ues-companions"
TASK_CLASSES = "ues-task-classes"
PRIORITY = "ues-priority"
KEYS = (
    *(COMPANIONS, TASK_CLASSES, REPLACES, PRIORITY),
    *(subjects.KEYWORDS, subjects.AMBIGUOUS_WORDS, subjects.DOMAIN, subjects.TAG),
)
_TYPO_SIMILARITY = 0.8

MatchedWords = Callable[[str], Sequence[str]]
"""Gives the prompt's words that matched a skill's description; none if a model matched it."""


@dataclass(frozen=True)
class Pick:
    name: str
    reason: str | None = None
    """Why the policy added the skill; None if it simply matched."""


@dataclass(frozen=True)
class Decision:
    picks: list[Pick]
    dropped: dict[str, str]
    """Skills that would have fired, each with why it did not."""


@dataclass(frozen=True)
class _Declared:
    companions: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()
    priority: int = 0
    topic: Topic | None = None


_NOTHING = _Declared()


class Policy:
    """False when no skill declares any, so that the step can be skipped."""

    def __init__(self, skills: Sequence[Skill]) -> None:
        names = {skill.name for skill in skills}
        self._declared = {skill.name: _read(skill, names) for skill in skills if _own_keys(skill)}
        self._topics = {name: own.topic for name, own in self._declared.items() if own.topic}
        self._callable = {name: own.classes for name, own in self._declared.items() if own.classes}

    def __bool__(self) -> bool:
        return bool(self._declared)

    def decide(
        self,
        prompt: str,
        matched: Sequence[str],
        limit: int,
        matched_words: MatchedWords = lambda _: (),
    ) -> Decision:
        """`matched` is best first. It may be longer than `limit`, since some may be dropped."""
        words = Words(prompt)
        found = {name: topic.found_in(words) for name, topic in self._topics.items()}
        weak = {
            name: f'"{word}" is ambiguous, and is not enough by itself'
            for name in matched
            if not found.get(name) and (word := self._lone_word(name, words, matched_words))
        }
        picks = {name: Pick(name) for name in matched if name not in weak}
        for name, phrases in found.items():
            if phrases:
                quoted = ", ".join(f'"{phrase}"' for phrase in phrases)
                picks.setdefault(name, Pick(name, f"it declares {quoted}"))
        for pick in self._called(prompt, matched=bool(picks)):
            picks.setdefault(pick.name, pick)
        dropped = self._replaced(picks)
        for name in [name for name in picks if name not in dropped]:
            for companion in self._of(name).companions:
                picks.setdefault(companion, Pick(companion, f"it is a companion of {name}"))
        dropped = self._replaced(picks)
        staying = [pick for pick in picks.values() if pick.name not in dropped]
        staying.sort(key=self._priority, reverse=True)
        for pick in staying[limit:]:
            dropped[pick.name] = f"the limit of {limit} was reached"
        dropped |= {name: reason for name, reason in weak.items() if name not in picks}
        return Decision(staying[:limit], dropped)

    def _lone_word(self, name: str, words: Words, matched_words: MatchedWords) -> str | None:
        """The ambiguous word that a skill's match rests on, if it rests on nothing else."""
        topic = self._topics.get(name)
        ambiguous = topic.ambiguous.found_in(words) if topic else []
        return ambiguous[0] if ambiguous and list(matched_words(name)) == ambiguous else None

    def _of(self, name: str) -> _Declared:
        return self._declared.get(name, _NOTHING)

    def _priority(self, pick: Pick) -> int:
        """A low priority does not count against a skill that the prompt itself asked for."""
        declared = self._of(pick.name).priority
        return declared if pick.reason else max(declared, 0)

    def _called(self, prompt: str, *, matched: bool) -> list[Pick]:
        if not self._callable:
            return []
        classes = task_classes(prompt, matched=matched)
        return self._called_by(classes - {UNMATCHED}) or self._called_by(classes & {UNMATCHED})

    def _called_by(self, classes: frozenset[str]) -> list[Pick]:
        return [
            Pick(name, f"the task class {next(filter(classes.__contains__, own))!r} calls for it")
            for name, own in self._callable.items()
            if not classes.isdisjoint(own)
        ]

    def _replaced(self, names: Iterable[str]) -> dict[str, str]:
        """A replaced skill replaces no other, so of two that replace each other the first stays."""
        present = dict.fromkeys(names)
        replaced: dict[str, str] = {}
        for name in present:
            if name not in replaced:
                for general in self._of(name).replaces:
                    if general in present:
                        replaced.setdefault(general, f"{name} replaces it")
        return replaced


def _own_keys(skill: Skill) -> list[str]:
    return [key for key in map(str, skill.metadata) if key.startswith(INSTALL_PREFIX)]


def _read(skill: Skill, names: set[str]) -> _Declared:
    for key in _own_keys(skill):
        if key not in KEYS:
            raise _error(skill, key, f"unknown key{suggestion(key, KEYS)}")
    classes = declared_names(skill, TASK_CLASSES)
    # Any other name than a class is a subject, such as "payment", and serves as a keyword.
    keywords = [name for name in classes if name not in CLASSES]
    for name in keywords:
        if close := get_close_matches(name, CLASSES, 1, _TYPO_SIMILARITY):
            cause = f"unknown task class {name!r}{suggestion(name, close)}"
            raise _error(skill, TASK_CLASSES, cause)
    priority = str(skill.metadata.get(PRIORITY, 0)).strip()
    if not re.fullmatch(r"[-+]?[0-9]{1,9}", priority):
        raise _error(skill, PRIORITY, f"should be a whole number, not {priority!r:.60}")
    has_words = subjects.KEYWORDS in skill.metadata or subjects.AMBIGUOUS_WORDS in skill.metadata
    return _Declared(
        companions=_others(skill, COMPANIONS, names),
        classes=tuple(name for name in classes if name in CLASSES),
        replaces=_others(skill, REPLACES, names),
        priority=int(priority),
        topic=declared_topic(skill, *keywords) if keywords or has_words else None,
    )


def _others(skill: Skill, key: str, names: set[str]) -> tuple[str, ...]:
    """An absent skill is ignored, since users may install only part of a catalog."""
    bare = (given.removeprefix(INSTALL_PREFIX) for given in declared_names(skill, key))
    spellings = (spelling for name in bare for spelling in (name, INSTALL_PREFIX + name))
    return tuple(name for name in spellings if name in names and name != skill.name)


def _error(skill: Skill, key: str, cause: str) -> InputError:
    return InputError(skill.file, cause, place=f"metadata.{key}")
