"""The router's second step: what skills declare about each other under `metadata`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ues.errors import InputError, suggestion
from ues.routing.intent import CLASSES, UNMATCHED, task_classes
from ues.skills.skill import INSTALL_PREFIX, Skill

PREFIX = "ues-"
COMPANIONS = "ues-companions"
TASK_CLASSES = "ues-task-classes"
REPLACES = "ues-replaces"
PRIORITY = "ues-priority"
KEYS = (COMPANIONS, TASK_CLASSES, REPLACES, PRIORITY)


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


_NOTHING = _Declared()


class Policy:
    """False when no skill declares any, so that the step can be skipped."""

    def __init__(self, skills: Sequence[Skill]) -> None:
        names = {skill.name for skill in skills}
        self._declared = {skill.name: _read(skill, names) for skill in skills if _own_keys(skill)}
        self._callable = {name: own.classes for name, own in self._declared.items() if own.classes}

    def __bool__(self) -> bool:
        return bool(self._declared)

    def decide(self, prompt: str, matched: Sequence[str], limit: int) -> Decision:
        """`matched` is best first. It may be longer than `limit`, since some may be replaced."""
        picks = {name: Pick(name) for name in matched}
        for pick in self._called(prompt, matched=bool(matched)):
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
        return Decision(staying[:limit], dropped)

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
    return [key for key in map(str, skill.metadata) if key.startswith(PREFIX)]


def _read(skill: Skill, names: set[str]) -> _Declared:
    for key in _own_keys(skill):
        if key not in KEYS:
            raise _fault(skill, key, f"unknown key{suggestion(key, KEYS)}")
    classes = _listed(skill, TASK_CLASSES)
    for name in classes:
        if name not in CLASSES:
            hint = suggestion(name, CLASSES) or f"; the classes are {', '.join(CLASSES)}"
            raise _fault(skill, TASK_CLASSES, f"unknown task class {name!r}{hint}")
    priority = str(skill.metadata.get(PRIORITY, 0)).strip()
    if not re.fullmatch(r"[-+]?[0-9]{1,9}", priority):
        raise _fault(skill, PRIORITY, f"should be a whole number, not {priority!r:.60}")
    return _Declared(
        companions=_others(skill, COMPANIONS, names),
        classes=classes,
        replaces=_others(skill, REPLACES, names),
        priority=int(priority),
    )


def _listed(skill: Skill, key: str) -> tuple[str, ...]:
    value = skill.metadata.get(key) or []
    entries = value if isinstance(value, list) else [value]
    if not all(isinstance(entry, str) for entry in entries):
        raise _fault(skill, key, f"should be names parted by commas, not {value!r:.60}")
    return tuple(" ".join(entries).replace(",", " ").lower().split())


def _others(skill: Skill, key: str, names: set[str]) -> tuple[str, ...]:
    """An absent skill is passed over, since users install parts of a catalog, with a prefix."""
    bare = (given.removeprefix(INSTALL_PREFIX) for given in _listed(skill, key))
    spellings = (spelling for name in bare for spelling in (name, INSTALL_PREFIX + name))
    return tuple(name for name in spellings if name in names and name != skill.name)


def _fault(skill: Skill, key: str, cause: str) -> InputError:
    return InputError(skill.file, cause, place=f"metadata.{key}")
