"""What the labels of a file's candidates say, each in the light of the others."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import compress
from typing import Any, NamedTuple

from ues.documents import Document
from ues.errors import InputError
from ues.evals.triggers.entries import EntryError, names_in
from ues.evals.triggers.naming import Names
from ues.evals.triggers.shapes import NOTHING
from ues.evals.triggers.structure import Candidate, Search
from ues.evals.triggers.vocabulary import NO_SKILL, Key, answer, meaning
from ues.skills.skill import Skill

ABOUT_TRIGGERS = re.compile(r"trigger|activat|routing|firing|invocation")

TAGS = {"type", "kind", "category", "class", "polarity", "label", "expect", "expected"}
_DESCRIPTIVE = {"id", "name", "split", "note", "notes", "description", "reason", "tags"}
_NAMING = ("yes", "no", "either", "instead")
_CHOICE = re.compile(r"\s+or\s+|\|")


class PathHints(NamedTuple):
    """What the path of a file suggests."""

    is_usual: bool
    is_about_triggers: bool
    is_set_aside: bool = False
    """It lies among docs or fixtures, so it counts only if it names the project's skills."""


@dataclass
class _Labels:
    said: bool | None = None
    skill: str = ""
    answers: set[bool] = field(default_factory=set)
    tags: set[bool] = field(default_factory=set)
    """Such as `type: negative`, which yields to `should_trigger` and to a named winner."""
    include: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    either: list[str] = field(default_factory=list)
    instead: list[str] = field(default_factory=list)
    winner_key: Key | None = None
    """Set even if the winner is null."""
    negated_by: str = ""
    """A field that was not read, and may turn a name into its opposite."""
    no_means_nothing: bool = False
    fault: str = ""

    def __bool__(self) -> bool:
        named = self.winner_key or self.exclude or self.either or self.fault
        return self.said is not None or bool(named)


class FileLabels:
    def __init__(self, document: Document, names: Names, path_hints: PathHints) -> None:
        self.document, self._names, self.path_hints = document, names, path_hints
        self._skills: dict[str, Skill | None] = {}
        self._is_table = document.file.suffix.lower() in (".csv", ".tsv")
        data = document.data
        try:
            search = Search(
                data, self.is_skill, by_skill=path_hints.is_usual and path_hints.is_about_triggers
            )
        except RecursionError:
            raise InputError(document.file, "is nested too deeply") from None
        self.candidates = search.candidates
        self.field = search.subject(data) if isinstance(data, dict) else ""
        top_keys = " ".join(str(each.steps[0]) for each in self.candidates[:1] if each.steps)
        self.is_about_triggers = path_hints.is_about_triggers or (
            path_hints.is_usual and bool(ABOUT_TRIGGERS.search(top_keys.lower()))
        )
        self.values: dict[Key, list[Any]] = defaultdict(list)
        for candidate in self.candidates:
            for key, value in candidate.pairs:
                self.values[key].append(value)
        self.read: set[Key] = set()
        if self.values:  # lists of bare prompts, the commonest files, need neither
            self.names_skills = cache(self._mostly_names_skills)
            self._has_a_no = cache(self._find_a_no)
        self.labels = [self._labels_of(candidate) for candidate in self.candidates]
        if self.values and not any(labels.winner_key for labels in self.labels):
            self._label_by_the_only_names()
        if document.file.name == "eval.yaml" and self.subject():
            self._label_validator_scenarios()
        winners = (self._resolve(name) for each in self.labels for name in each.include)
        self._winners = [skill.name for skill in winners if skill]
        self._affirmed = {name for x in self.labels if x.said for name in x.include or [""]}
        self.skill = self.field or (min(self._affirmed) if len(self._affirmed) == 1 else "")
        """The file's own field, or else the one skill that all its yeses name."""
        self.labelled = list(compress(self.candidates, self.labels))
        keys = (self.values.keys() - self.read) | search.other_lists
        self.unread = {key for key in keys if key.name not in _DESCRIPTIVE}

    def _labels_of(self, candidate: Candidate) -> _Labels:
        labels, context = _Labels(), candidate.context
        for key, value in candidate.pairs:
            if (key.role or key.name in TAGS) and self._take(labels, key, value):
                self.read.add(key)
            elif value == "negative" or (isinstance(value, bool) and _negates(key, value)):
                labels.negated_by = key.name
        if context.said is not None and (context.is_sure or not labels.answers):
            labels.answers.add(context.said)
        if len(answers := labels.answers or labels.tags) > 1:
            labels.fault = "is labelled both as a yes and as a no; keep one"
        labels.said = min(answers, default=None)
        if labels.said and not labels.answers and labels.winner_key and not labels.include:
            labels.said = None  # `type: trigger` beside a null says what is tested
        elif labels.said and labels.skill and (labels.answers or not labels.include):
            labels.include = [labels.skill]
        elif labels.said and labels.answers and labels.winner_key and not labels.winner_key.is_sure:
            # With a skill to be about, the yes is its own, and `route` is where it then leads.
            labels.include = [] if self.subject(context.skill or self.field) else labels.include
        labels.skill = labels.skill or context.skill
        return labels

    def _take(self, labels: _Labels, key: Key, value: Any) -> bool:
        """Adds a field to the labels, if it is one."""
        if key.is_about_firing and (said := answer(value)) is not None:
            labels.answers.add(said == (key.role == "yes"))
            labels.no_means_nothing |= key.name == "skill_should_trigger"
        elif key.name in TAGS and (tag := self._tag(key, value)) is not None:
            (labels.answers if meaning(value).is_sure else labels.tags).add(tag)
        elif key.role == "subject" and isinstance(value, str):
            is_skill = "skill" in key.name or self.is_skill(value)
            labels.skill = labels.skill or (value if is_skill else "")
        elif key.role in _NAMING and (key.is_sure or self.names_skills(key)):
            self._add_names(labels, key, value)
        else:
            return False
        return True

    def _tag(self, key: Key, value: Any) -> bool | None:
        """`should_trigger` speaks for itself; `positive` does only in a file about triggers."""
        if not isinstance(value, str | int) or len(str(value)) > 40 or self.is_skill(str(value)):
            return None
        word = meaning(value)
        if word.is_about_firing and word.role == "yes" and not word.is_sure:
            # `type: activation` may be the kind of test, whatever is expected of it.
            return True if key.role == "yes" or self._has_a_no(key) else None
        if word.is_about_firing and word.role in ("yes", "no"):
            return word.role == "yes"
        if self.is_about_triggers:
            return False if word.role == "no" and "near" in word.name else answer(value)
        return None

    def _add_names(self, labels: _Labels, key: Key, value: Any) -> None:
        is_choice = isinstance(value, str) and _CHOICE.search(value)
        if key.role == "yes" and is_choice and not (self._is_table and "|" in value):
            key, value = key._replace(role="either"), _CHOICE.split(value)
        try:
            names = [name for name in names_in(value) if name.lower() not in NO_SKILL]
        except EntryError as error:
            labels.fault, names = f"{key.name!r} {error}", []
        if key.role == "yes":
            is_flag = key.is_about_firing and value in (None, "") and "skill" not in key.name
            labels.winner_key = labels.winner_key if is_flag else key
            labels.include += names
        elif key.role == "no":
            labels.exclude += names
        else:  # Skills from elsewhere cannot fire here.
            getattr(labels, key.role).extend(filter(self.is_skill, names))

    def _find_a_no(self, key: Key) -> bool:
        return any(meaning(str(value)[:40]).role == "no" for value in self.values[key])

    def _mostly_names_skills(self, key: Key) -> bool:
        values = [x for each in self.values[key] for x in (each if type(each) is list else [each])]
        names = [str(x) for x in values if str(x).lower() not in NO_SKILL and answer(x) is None]
        if self._is_table:
            names = [name for cell in names for name in names_in(cell)]
        if not names:
            is_null = all(answer(each) is None for each in values)
            return is_null and self.is_about_triggers and key.name.startswith("expect")
        known = sum(self.is_skill(_CHOICE.split(name)[0]) for name in names)
        return known * 3 >= len(names)

    def _label_validator_scenarios(self) -> None:
        """For skill-validator, `expect_activation` is true unless a scenario says otherwise."""
        for candidate, labels in zip(self.candidates, self.labels, strict=True):
            if not labels and candidate.steps[:1] == ("scenarios",) and "rubric" in candidate.item:
                labels.said = True
                self.is_about_triggers = True

    def _label_by_the_only_names(self) -> None:
        """`expected_agent`, or a bare `skill`, is the label if nothing else could be."""
        if any(labels.answers for labels in self.labels):
            return
        keys = [key for key in self.values if key.name.startswith("expect") and not key.role]
        is_bare = self.path_hints.is_usual and not any(map(is_task, self.candidates))
        if not any(self.labels) and (is_bare or self.is_about_triggers):
            keys += [key for key in self.values if key.role == "subject"]
        if len(keys := [k for k in keys if any(self.values[k]) and self.names_skills(k)]) == 1:
            for candidate, labels in zip(self.candidates, self.labels, strict=True):
                for key, value in (pair for pair in candidate.pairs if pair[0] in keys):
                    labels.skill = "" if key.role else labels.skill
                    self._add_names(labels, key._replace(role="yes"), value)
            self.read.update(keys)

    def settled(self, labels: _Labels) -> dict[str, Any]:
        """What a no and a null are about depends on the rest of the file."""
        if labels.said is False:
            self._settle_no(labels)
        elif labels.include or (labels.said and labels.either):
            self._settle_names(labels)
        elif labels.said is None and labels.winner_key:
            labels.either = []
            if self._null_is_a_no(labels.skill):
                labels.said = False
            elif not labels.exclude:
                labels.exclude = [NOTHING]
        return vars(labels) | {"should_trigger": labels.said}

    def _settle_names(self, labels: _Labels) -> None:
        if labels.said is None and labels.negated_by:
            subject = self.subject(labels.skill or self.field)
            if not subject or subject in map(self._resolve, labels.include):
                labels.fault = f"{labels.negated_by!r} may negate its label; add `should_trigger`"
        labels.said = None

    def _settle_no(self, labels: _Labels) -> None:
        """A skill named beside a no is the one that it is about, or the one that should win."""
        name = labels.skill or self.skill
        subject = self.subject(name)
        is_sure = bool(labels.winner_key and labels.winner_key.is_sure)
        named = [each for each in labels.include if is_sure or self.is_skill(each)]
        named = [x for x in named + labels.instead if not subject or self._resolve(x) != subject]
        labels.include, labels.either = named, labels.either if named else []
        is_also_affirmed = len(self._affirmed) > 1 and not self._affirmed.isdisjoint(named)
        if labels.no_means_nothing:
            labels.said, labels.exclude = None, [NOTHING]
        elif is_sure and named and labels.answers and not (name or subject):
            labels.said, labels.include, labels.exclude = None, [], labels.exclude + named
        elif is_sure and named and not name and (is_also_affirmed or not subject):
            labels.fault = f"does not say whether {named[0]} must fire or must not; add `skill`"
        elif not (name or subject) and (labels.exclude or self._winners):
            labels.said, labels.exclude = None, labels.exclude or ([] if named else [NOTHING])

    def _null_is_a_no(self, skill: str) -> bool:
        """In one skill's own file it means "not this one", and in the catalog's "none at all"."""
        subject = self.subject(skill or self.field)
        if not subject or len(self._names.rivals([subject]).skills) == 1:
            return False
        return bool(skill) or self._wins.total() <= 3 * self._wins[subject.name]

    @cached_property
    def _wins(self) -> Counter[str]:
        return Counter(self._winners)

    def subject(self, name: str = "") -> Skill | None:
        """The skill of that name, or else the one that the file's place ties it to."""
        if name:
            return self._resolve(name)
        tie = self._names.tie(self.document.file)
        return tie[0] if tie else None

    def _resolve(self, name: str) -> Skill | None:
        if name not in self._skills:
            self._skills[name] = self._names.find(name, self.document.file)
        return self._skills[name]

    def is_skill(self, name: str) -> bool:
        return len(name) < 200 and name.count(" ") < 4 and self._resolve(name) is not None


def _negates(key: Key, value: bool) -> bool:
    if key.role == "no":
        return value
    return not value and (key.role == "yes" or key.name.endswith("match"))


def is_task(candidate: Candidate) -> bool:
    """It says what the agent should do or answer, so it needs no label."""
    return any(
        key.name not in _DESCRIPTIVE
        and key.role != "subject"
        and (isinstance(value, dict | list) or key.name.startswith(("expected_", "ground_")))
        for key, value in candidate.pairs
    ) or bool(candidate.prompt and candidate.prompt[0].name == "task")
