"""Which of the candidates in a file are labelled prompts, and what their labels say."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

from ues.documents import Document
from ues.errors import InputError
from ues.evals.triggers.entries import EntryError, names_in
from ues.evals.triggers.fields import Steps
from ues.evals.triggers.naming import Names
from ues.evals.triggers.shapes import NOTHING
from ues.evals.triggers.structure import Candidate, Search
from ues.evals.triggers.vocabulary import NO_SKILL, PROMPTS, Key, answer, correction, meaning
from ues.skills.skill import Skill

HOW_TO_MAP = (
    "map its fields under [[cases.shapes]] in ues.toml (`ues init` writes an example), "
    "or list it in cases.ignore"
)
ABOUT_TRIGGERS = re.compile(r"trigger|activat|routing|firing|invocation")

_TELLING = re.compile(r"should_(not_)?trigger|expected_skill|skill_(trigger|invocation|used)")
_TAGS = {"type", "kind", "category", "class", "polarity", "label", "expect", "expected"}
_DESCRIPTIVE = {"id", "name", "split", "note", "notes", "description", "reason", "tags"}
_CHOICE = re.compile(r"\s+or\s+|\|")


class Evidence(NamedTuple):
    """What the path of a file suggests."""

    is_usual: bool
    is_about_triggers: bool
    is_set_aside: bool = False
    """It lies among docs or fixtures, so it counts only if it names the project's skills."""


@dataclass
class _Labels:
    said: bool | None
    skill: str
    include: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    either: list[str] = field(default_factory=list)
    instead: list[str] = field(default_factory=list)
    winner_key: Key | None = None
    """Set even if the winner is null."""
    no_means_nothing: bool = False
    fault: str = ""

    def __bool__(self) -> bool:
        named = self.winner_key or self.exclude or self.either or self.fault
        return self.said is not None or bool(named)


class Recognition:
    def __init__(self, document: Document, names: Names, evidence: Evidence) -> None:
        self._document, self._names, self._evidence = document, names, evidence
        self._resolve = cache(lambda name: names.find(name, document.file))
        self._is_table = document.file.suffix.lower() in (".csv", ".tsv")
        data = document.data
        search = Search(data, self._is_skill)
        self._candidates = search.candidates
        self._field = search.subject(data) if isinstance(data, dict) else ""
        top_keys = " ".join(str(each.steps[0]) for each in self._candidates[:1] if each.steps)
        self._is_about_triggers = evidence.is_about_triggers or (
            evidence.is_usual and bool(ABOUT_TRIGGERS.search(top_keys.lower()))
        )
        self._values: dict[Key, list[Any]] = defaultdict(list)
        for candidate in self._candidates:
            for key, value in candidate.pairs:
                self._values[key].append(value)
        self._read: set[Key] = set()
        self._names_skills = cache(self._mostly_names_skills)
        self._labels = [self._labels_of(candidate) for candidate in self._candidates]
        if not any(self._labels):
            self._label_by_subject()
        if document.file.name == "eval.yaml" and self._tie:
            self._label_validator_scenarios()
        keys = (self._values.keys() - self._read) | search.other_lists
        self._unread = {key for key in keys if key.name not in _DESCRIPTIVE}

    @property
    def is_saved_run(self) -> bool:
        return any(key.role == "result" for key in self._values)

    @property
    def unread_keys(self) -> set[str]:
        return {key.name for key in self._unread if key.role != "subject"}

    def holds_cases(self) -> bool:
        """Raises an error if it seems to, and they cannot be read without a guess."""
        labelled = [c for c, labels in zip(self._candidates, self._labels, strict=True) if labels]
        has_prompts = any(each.prompt or not isinstance(each.item, dict) for each in labelled)
        is_cases = (has_prompts or any(map(_is_live, labelled))) and self._is_about_skills(labelled)
        if self._evidence.is_set_aside:
            return is_cases
        for key in sorted(self._unread) if is_cases or self._evidence.is_usual else ():
            if right := correction(key):
                raise self._error(f"unknown key {key.name!r} (did you mean {right!r}?)")
        if not is_cases and (doubt := self._doubt(labelled)):
            raise self._error(f"seems to hold labelled prompts, but {doubt}; {HOW_TO_MAP}")
        return is_cases

    @cached_property
    def skill(self) -> str:
        """The file's own field, or else the one skill that all its yeses name."""
        return self._field or (next(iter(self._affirmed)) if len(self._affirmed) == 1 else "")

    def items(self) -> Iterator[tuple[Steps, Any, bool | None]]:
        """Each case with the keys of `shapes.BY_STRUCTURE`."""
        for candidate, labels in zip(self._candidates, self._labels, strict=True):
            steps, item, prompt, pairs, context = candidate
            if not (pairs or prompt or any(context[2:]) or isinstance(item, dict)):
                yield steps, item, context.said
                continue
            fields = item if isinstance(item, dict) else {}
            is_named = steps[:1] in (("stimuli",), ("scenarios",)) or "trajectory" in fields
            yield (
                steps,
                self._settled(labels)
                | {
                    "prompt": prompt[1] if prompt else None if fields else item,
                    "id": fields.get("name" if is_named else "id"),
                    "split": fields.get("split") or context.split,
                    "live": _is_live(candidate) or (not labels and _is_task(candidate)),
                },
                None,
            )

    def _labels_of(self, candidate: Candidate) -> _Labels:
        labels = _Labels(None, "")
        answers, tags = set(), set()
        for key, value in candidate.pairs:
            if not key.role and key.name not in _TAGS:
                continue
            said = answer(value)
            if said is not None and key.is_about_firing:
                # `should_not_trigger: false` beside `should_trigger` only repeats it.
                answers.add(said == (key.role == "yes"))
                labels.no_means_nothing |= key.name == "skill_should_trigger"
            elif key.name in _TAGS and (tag := self._tag(value)) is not None:
                tags.add(tag)
            elif key.role == "subject" and isinstance(value, str):
                is_skill = "skill" in key.name or self._is_skill(value)
                labels.skill = labels.skill or (value if is_skill else "")
            elif key.role in ("yes", "no", "either", "instead") and self._is_label(key):
                try:
                    self._add_names(labels, key, value)
                except EntryError as error:
                    labels.fault = str(error)
            else:
                continue
            self._read.add(key)
        context = candidate.context
        if context.said is not None and (context.is_sure or not answers):
            answers.add(context.said)
        if len(answers := answers or tags) > 1:
            labels.fault = "is labelled both as a yes and as a no; keep one"
        labels.said = answers.pop() if answers else None
        if labels.said and labels.skill and not labels.either:
            labels.include = [labels.skill]
        labels.skill = labels.skill or context.skill
        return labels

    def _tag(self, value: Any) -> bool | None:
        """`should_trigger` speaks for itself; `positive` does only in a file about triggers."""
        if not isinstance(value, str | int) or len(str(value)) > 40 or self._is_skill(str(value)):
            return None
        if (word := meaning(value)).is_about_firing and word.role != "either":
            is_clear = word.is_sure or word.name == "trigger" or self._is_about_triggers
            return word.role == "yes" if is_clear else None
        if self._is_about_triggers:
            return False if word.role == "no" and "near" in word.name else answer(value)
        return None

    def _add_names(self, labels: _Labels, key: Key, value: Any) -> None:
        if key.role == "yes" and isinstance(value, str) and _CHOICE.search(value):
            if not self._is_table or "|" not in value:
                key, value = key._replace(role="either"), _CHOICE.split(value)
        names = [name for name in names_in(value) if name.lower() not in NO_SKILL]
        if key.role == "yes":
            is_flag = key.is_about_firing and value in (None, "") and "skill" not in key.name
            labels.winner_key = labels.winner_key if is_flag else key
            labels.include += names
        elif key.role == "no":
            labels.exclude += names
        else:  # Skills from elsewhere cannot fire here.
            getattr(labels, key.role).extend(filter(self._is_skill, names))

    def _is_label(self, key: Key) -> bool:
        return key.is_sure or self._names_skills(key)

    def _mostly_names_skills(self, key: Key) -> bool:
        values = [x for each in self._values[key] for x in (each if type(each) is list else [each])]
        names = [str(x) for x in values if str(x).lower() not in NO_SKILL and answer(x) is None]
        if self._is_table:
            names = [name for cell in names for name in names_in(cell)]
        if not names:
            is_null = all(answer(each) is None for each in values)
            return is_null and self._is_about_triggers and key.name.startswith("expect")
        known = sum(self._is_skill(_CHOICE.split(name)[0]) for name in names)
        return known * 3 >= len(names)

    def _label_validator_scenarios(self) -> None:
        """For skill-validator, `expect_activation` is true unless a scenario says otherwise."""
        for candidate, labels in zip(self._candidates, self._labels, strict=True):
            if not labels and candidate.steps[:1] == ("scenarios",) and "rubric" in candidate.item:
                labels.said = True
                self._is_about_triggers = True

    def _label_by_subject(self) -> None:
        """With nothing else to check, a prompt and a skill can only mean that it should fire."""
        for candidate, labels in zip(self._candidates, self._labels, strict=True):
            is_bare = self._evidence.is_usual and not _is_task(candidate)
            for key, value in candidate.pairs if is_bare or self._is_about_triggers else ():
                if key.role == "subject" and self._names_skills(key) and not labels:
                    labels.skill, labels.said = "", None
                    self._add_names(labels, key._replace(role="yes"), value)

    def _is_about_skills(self, labelled: list[Candidate]) -> bool:
        """Alert rules and classifiers are tested with inputs and expectations too."""
        named = (name for each in self._labels for name in (*each.include, *each.exclude))
        subjects = (self._field, *{labels.skill for labels in self._labels})
        if self._evidence.is_set_aside:
            names = [name for name in (*named, *subjects) if name]
            return sum(map(self._is_skill, names)) * 2 > len(names)
        if self._is_about_triggers or any(map(self._is_skill, (*named, *subjects))):
            return True
        keys = [key for key in self._read if key.is_about_firing or key.is_sure]
        keys += {meaning(step) for each in labelled if each.context.is_sure for step in each.steps}
        if self._evidence.is_usual and keys:
            return True
        keys += [meaning(value) for key in self._read - {*keys} for value in self._values[key][:1]
                 if isinstance(value, str)]  # fmt: skip
        is_plain = any(not c.prompt or c.prompt[0].name in PROMPTS[:4] for c in labelled)
        return is_plain and any(_TELLING.search(key.name) for key in keys)

    def _doubt(self, labelled: list[Candidate]) -> str:
        """Why a file that gave no cases may still hold some."""
        unread = sorted(self._unread)
        if labelled and not any(each.prompt for each in labelled):
            is_sure = any(key.is_sure or self._is_about_triggers for key in self._read)
            for key in unread if is_sure and self._is_about_skills(labelled) else ():
                if any(isinstance(text, str) and " " in text for text in self._values.get(key, ())):
                    return f"no key is known as the prompt (is it {key.name!r}?)"
        prompts = [each for each in self._candidates if each.prompt]
        if self._evidence.is_usual and prompts and not all(map(_is_task, prompts)):
            for key in unread:
                if key.name not in _TAGS and key in self._values and self._names_skills(key):
                    return f"{key.name!r} does not say whether its skills must fire"
            if self._evidence.is_about_triggers:
                return "no label says yes or no, or names a skill of the project"
        if self._evidence.is_usual and self._tie and any(c.context.said for c in labelled):
            return "nothing says that its positives are about triggering"
        return ""

    def _settled(self, labels: _Labels) -> dict[str, Any]:
        """What a no and a null are about depends on the rest of the file."""
        said, skill, fault = labels.said, labels.skill, labels.fault
        include, exclude, either = labels.include, labels.exclude, labels.either
        subject = self._resolve(skill or self.skill) if skill or self.skill else self._tie
        has_subject = bool(skill or self.skill or subject)
        if said is False:
            is_sure = bool(labels.winner_key and labels.winner_key.is_sure)
            include = [name for name in include if is_sure or self._is_skill(name)]
            include = [x for x in include + labels.instead if self._resolve(x) != subject or not subject]
            if labels.no_means_nothing:
                said, exclude = None, [NOTHING]
            elif not has_subject and is_sure and include:
                said, include, exclude = None, [], exclude + include
            elif not (has_subject or include) and (exclude or self._winners):
                said, exclude = None, exclude or [NOTHING]
            elif is_sure and not skill and len(self._affirmed) > 1 and self._affirmed & {*include}:
                fault = f"does not say whether {include[0]} must fire or must not; add `skill`"
        elif include or (said and either):
            said = None
        elif said is None and labels.winner_key and not exclude:
            either = []
            said, exclude = (False, []) if self._null_is_a_no(skill) else (None, [NOTHING])
        if said is False and not include:
            either = []
        return {"should_trigger": said, "skill": skill, "fault": fault} | {
            "include": include,
            "exclude": exclude,
            "either": either,
        }

    def _null_is_a_no(self, skill: str) -> bool:
        """In one skill's own file it means "not this one", and in the catalog's "none at all"."""
        name = skill or self._field
        subject = self._resolve(name) if name else self._tie
        if not subject or len(self._names.rivals([subject]).skills) == 1:
            return False
        own = self._winners[subject.name]
        return bool(skill) or self._winners.total() - own <= 2 * own

    @cached_property
    def _winners(self) -> Counter[str]:
        skills = (self._resolve(name) for each in self._labels for name in each.include)
        return Counter(skill.name for skill in skills if skill)

    @cached_property
    def _affirmed(self) -> set[str]:
        return {name for each in self._labels if each.said for name in each.include or [""]}

    @cached_property
    def _tie(self) -> Skill | None:
        tie = self._names.tie(self._document.file)
        return tie[0] if tie else None

    def _is_skill(self, name: str) -> bool:
        return len(name) < 200 and self._resolve(name) is not None

    def _error(self, cause: str) -> InputError:
        return InputError(self._document.file, cause)


def _is_live(candidate: Candidate) -> bool:
    return candidate.context.is_retired or any(
        value and (key.role == "turns" or (key.name == "environment" and type(value) is dict))
        for key, value in candidate.pairs
    )


def _is_task(candidate: Candidate) -> bool:
    """It says what the agent should do or answer, so it needs no label."""
    return any(
        key.name not in _DESCRIPTIVE
        and key.role != "subject"
        and (isinstance(value, dict | list) or key.name.startswith(("expected_", "ground_")))
        for key, value in candidate.pairs
    ) or "trajectory" in candidate.item
