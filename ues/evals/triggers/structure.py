"""Finds what may be cases in any data: at any depth and under any key."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ues.evals.triggers.fields import Steps
from ues.evals.triggers.vocabulary import PROMPTS, Key, answer, meaning

Pair = tuple[Key, Any]

_WRAPPER = re.compile(r"trajectory|config|inputs?|vars|meta(data)?|labels|routing|expectations?")
_SPLIT = re.compile(r"(train|dev|val|validation|test|holdout|held_out)(_set|_queries)?")
_RETIRED = {"retired", "disabled", "deprecated", "skip", "skipped", "archived"}
_PROMPT_LISTS = {"prompts", "queries", "phrases", "utterances", "examples"}
_PROMPT_HOLDERS = {*_PROMPT_LISTS, "inputs", "vars"}
_LISTS = {*_PROMPT_LISTS, "cases", "evals", "tests"}
_MOST_FIELDS = 50
"""An object with more is an index of something, and no case."""
_CHECK_ANSWERS = ("expected", "value", "mode", "max")


class Context(NamedTuple):
    """What the keys above a case say of it."""

    said: bool | None = None
    is_sure: bool = False
    skill: str = ""
    split: str = ""
    is_retired: bool = False


class Candidate(NamedTuple):
    steps: Steps
    item: Any
    """An object, a prompt, or a list of prompts that have the same labels."""
    prompt: Pair | None
    pairs: list[Pair]
    """Its other fields, with those of inner objects."""
    context: Context


class Search:
    def __init__(self, data: Any, is_skill: Callable[[str], bool], *, by_skill: bool) -> None:
        """With `by_skill`, texts listed under a skill's name are prompts that must fire it."""
        self._by_skill = by_skill
        self._is_skill = is_skill
        self.other_lists: set[Key] = set()
        """These hold nothing that could be a case."""
        self.candidates: list[Candidate] = []
        self._visit(data, (), Context())

    def _visit(self, node: Any, steps: Steps, context: Context) -> None:
        if isinstance(node, list) and context.said is not None and {*map(type, node)} == {str}:
            self.candidates.append(Candidate(steps, node, None, [], context))
        elif isinstance(node, list):
            for index, item in enumerate(node):
                if isinstance(item, dict | list):
                    self._visit(item, (*steps, index), context)
                elif context.said is not None:
                    self.candidates.append(Candidate((*steps, index), item, None, [], context))
        elif isinstance(node, dict):
            is_index = len(node) > _MOST_FIELDS
            (self._visit_children if is_index else self._visit_object)(node, steps, context)

    def _visit_object(self, node: dict[Any, Any], steps: Steps, context: Context) -> None:
        is_listed = bool(steps) and isinstance(steps[-1], int)
        if not (is_listed or any(map(_may_hold_a_prompt, node))):
            self._visit_children(node, steps, context)
            return
        pairs = list(_flatten(node))
        prompts = [pair for pair in pairs if pair[0].role == "prompt"]
        prompt = min(prompts, key=_rank) if prompts else None
        is_dialogue = any(key.role == "turns" for key, _ in pairs)
        labels = [value for key, value in pairs if key.role in ("yes", "no", "either")]
        has_label = not all(map(self._is_list_of_cases, labels))
        others = [pair for pair in pairs if pair is not prompt]
        if any(key.name in _RETIRED and value is True for key, value in pairs):
            context = context._replace(is_retired=True)
        before = len(self.candidates)
        if not ((prompt or is_dialogue) and (is_listed or has_label)):
            for key, texts in node.items():
                is_texts = key in _PROMPT_LISTS and self._is_list_of_cases(texts)
                if is_texts and has_label and isinstance(texts[0], str):
                    self.candidates.append(Candidate((*steps, key), texts, None, others, context))
            self._visit_children(node, steps, context)
        is_worded = context.said is not None or has_label
        if len(self.candidates) == before and (prompt or (is_listed and is_worded)):
            self.candidates.append(Candidate(steps, node, prompt, others, context))

    def _visit_children(self, node: dict[Any, Any], steps: Steps, context: Context) -> None:
        inner = [(meaning(name), name) for name, value in node.items() if _may_hold_cases(value)]
        if inner and steps and (skill := self.subject(node)):
            context = context._replace(skill=skill)
        has_negatives = any(key.role == "no" and _is_polar(key) for key, _ in inner)
        # Positives come first, since a repeated id is numbered in this order.
        for key, name in sorted(inner, key=lambda pair: pair[0].role == "no"):
            child, before = node[name], len(self.candidates)
            # `triggers` may list any cases, unless it stands beside `non_triggers`.
            if _is_polar(key) and (has_negatives or key.is_sure or "positive" in key.name):
                if isinstance(child, dict) or self._is_list_of_cases(child):
                    is_sure = key.is_sure and bool(re.search("should|must|expect", key.name))
                    said = context._replace(said=key.role == "yes", is_sure=is_sure)
                    self._visit(child, (*steps, name), said)
            else:
                within = self._under(key, str(name), context)
                if self._by_skill and within.skill == name and _are_sentences(child):
                    within = within._replace(said=context.said is not False)
                self._visit(child, (*steps, name), within)
            if len(self.candidates) == before and isinstance(child, list):
                self.other_lists.add(key)

    def _under(self, key: Key, name: str, context: Context) -> Context:
        if split := _SPLIT.fullmatch(key.name):
            return context._replace(split=split[1])
        if key.name in _RETIRED:
            return context._replace(is_retired=True)
        if key.name in _LISTS:
            return context
        if not key.role and self._is_skill(name):
            return context._replace(skill=name)
        return context if context.is_sure else context._replace(said=None)

    def subject(self, node: dict[Any, Any]) -> str:
        """The skill that an object says its cases are about."""
        names = {meaning(key): value for key, value in node.items() if isinstance(value, str)}
        for key, name in sorted(names.items(), key=lambda pair: "skill" not in pair[0].name):
            if key.role == "subject" and "skill" in key.name:
                return name
            if (key.role == "subject" or key.name == "name") and self._is_skill(name):
                return name
        return ""

    def _is_list_of_cases(self, value: Any) -> bool:
        """As opposed to a list of names."""
        first = value[0] if isinstance(value, list) and value else None
        return isinstance(first, dict) or (isinstance(first, str) and not self._is_skill(first))


def _may_hold_a_prompt(name: object) -> bool:
    return meaning(name).role in ("prompt", "turns") or name in _PROMPT_HOLDERS


def _are_sentences(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(x, str) and " " in x for x in value)


def _may_hold_cases(value: Any) -> bool:
    if isinstance(value, list):
        return not {dict, list, str}.isdisjoint(map(type, value))
    return isinstance(value, dict)


def _is_polar(key: Key) -> bool:
    is_worded = key.is_about_firing or bool(re.search("positive|negative|near", key.name))
    return key.role in ("yes", "no") and is_worded


def _rank(pair: Pair) -> tuple[bool, int]:
    key, value = pair
    return value is None, next(rank for rank, w in enumerate(PROMPTS) if w in key.name.split("_"))


def _flatten(node: dict[Any, Any], prefix: str = "") -> Iterator[Pair]:
    """`expected: {skill: x}` is `expected_skill: x`."""
    for name, value in node.items():
        key = meaning(f"{prefix}_{name}" if prefix else name)
        if not isinstance(value, dict):
            yield key, value
            # An `assert` list is promptfoo's, and is read through the file that links to it.
            if isinstance(value, list) and name != "assert" and dict in map(type, value):
                yield from (pair for x in value if isinstance(x, dict) for pair in _typed_check(x))
        elif key.role in ("yes", "no"):
            yield from _flatten(value, key.name)
        elif _WRAPPER.fullmatch(key.name):
            yield from _flatten(value)
        elif key.role != "prompt":
            yield key, value


def _typed_check(check: dict[Any, Any]) -> list[Pair]:
    """`{type: skill-invocation, config: {required: [x]}}` is `skill_invocation_required: [x]`."""
    kind = meaning(str(check.get("type")))
    if not (kind.is_about_firing and "skill" in kind.name):
        return []
    body = {key.name: value for key, value in _flatten(check) if key.name not in ("type", "name")}
    is_negated = any(answer(body.get(key)) is False for key in _CHECK_ANSWERS)
    prefix = f"not_{kind.name}" if is_negated else kind.name
    pairs = [(meaning(f"{prefix}_{k}"), v) for k, v in body.items() if answer(v) is None]
    return [pair for pair in pairs if pair[0].role] if pairs else [(meaning(prefix), True)]
