"""Whether a file holds labelled prompts, only seems to, or is other data."""

import re
from collections.abc import Iterator
from typing import Any

from ues.documents import Document
from ues.errors import InputError
from ues.evals.triggers.fields import Steps
from ues.evals.triggers.labelling import TAGS, FileLabels, PathHints, is_task
from ues.evals.triggers.naming import Names
from ues.evals.triggers.structure import Candidate
from ues.evals.triggers.vocabulary import PROMPTS, correction, meaning

HOW_TO_MAP = (
    "map its fields under [[cases.shapes]] in ues.toml (`ues init` writes an example), "
    "or list it in cases.ignore"
)
_TELLING = re.compile(r"(^|should_|not?_)trigger|expected_skill|skill_(trigger|invocation|used)")


class Recognition:
    def __init__(self, document: Document, names: Names, path_hints: PathHints) -> None:
        self._file = FileLabels(document, names, path_hints)
        self.skill = self._file.skill

    @property
    def is_saved_run(self) -> bool:
        folder = self._file.document.file.parent.name
        is_output = folder in ("reports", "results", "runs") and not self._file.is_skill(folder)
        results = (len(values) for key, values in self._file.values.items() if key.role == "result")
        return is_output or any(count * 2 > len(self._file.labelled) for count in results)

    @property
    def unread_keys(self) -> set[str]:
        return {key.name for key in self._file.unread if key.role != "subject"}

    def holds_cases(self) -> bool:
        """Raises an error if it seems to, and they cannot be read without a guess."""
        labelled = self._file.labelled
        has_prompts = any(each.prompt or not isinstance(each.item, dict) for each in labelled)
        is_cases = (has_prompts or any(map(_is_live, labelled))) and self._is_about_skills(labelled)
        if self._file.path_hints.is_set_aside:
            return is_cases
        is_checked = is_cases or (self._file.path_hints.is_usual and bool(self._file.candidates))
        for key in sorted(self._file.unread) if is_checked else ():
            if right := correction(key):
                raise self._error(f"unknown key {key.name!r} (did you mean {right!r}?)")
        if not is_cases and (doubt := self._why_suspect(labelled)):
            raise self._error(f"seems to hold labelled prompts, but {doubt}; {HOW_TO_MAP}")
        return is_cases

    def items(self) -> Iterator[tuple[Steps, Any, bool | None]]:
        """Each case with the keys of `shapes.BY_STRUCTURE`."""
        labelled_lists = {each.steps[:-1] for each in self._file.labelled}
        for candidate, labels in zip(self._file.candidates, self._file.labels, strict=True):
            steps, item, prompt, pairs, context = candidate
            if isinstance(item, list) and not (pairs or any(context[2:])):
                yield from (((*steps, i), text, context.said) for i, text in enumerate(item))
                continue
            fields = item if isinstance(item, dict) else {}
            is_named = steps[:1] in (("stimuli",), ("scenarios",)) or "trajectory" in fields
            is_labelled = bool(labels)
            case = self._file.settled(labels) | {
                "prompt": prompt[1] if prompt else None if fields else item,
                "id": fields.get("name" if is_named else "id"),
                "split": fields.get("split") or context.split,
                "live": _is_live(candidate),
            }
            if not is_labelled:
                case["fault"] = "has no label; give it one, as the cases beside it have"
                is_apart = steps[:-1] not in labelled_lists
                case["live"] = case["live"] or is_apart or is_task(candidate)
            if isinstance(item, list):
                yield from (((*steps, i), case | {"prompt": x}, None) for i, x in enumerate(item))
            else:
                yield steps, case, None

    def _is_about_skills(self, labelled: list[Candidate]) -> bool:
        """Alert rules and classifiers are tested with inputs and expectations too."""
        named = (name for each in self._file.labels for name in (*each.include, *each.exclude))
        subjects = (self._file.field, *{labels.skill for labels in self._file.labels})
        if self._file.path_hints.is_set_aside:
            names = [name for name in (*named, *subjects) if name]
            return sum(map(self._file.is_skill, names)) * 2 > len(names)
        if self._file.is_about_triggers:
            return True
        # A manifest lists keywords under `triggers` and `anti_triggers`.
        if not (
            self._file.path_hints.is_usual
            or self._file.read
            or any(c.context.is_sure for c in labelled)
        ):
            return False
        if any(map(self._file.is_skill, (*named, *subjects))):
            return True
        keys = [key for key in self._file.read if key.is_about_firing or key.is_sure]
        lists = {
            each.steps[:-1] if each.prompt else each.steps
            for each in labelled
            if each.context.is_sure
        }
        keys += [meaning(step) for steps in lists for step in steps]
        tags = {
            str(x) for key in self._file.read if key.name in TAGS for x in self._file.values[key]
        }
        keys += [tag for tag in map(meaning, tags) if tag.is_about_firing]
        if self._file.path_hints.is_usual and keys:
            return True
        is_plain = any(not c.prompt or c.prompt[0].name in PROMPTS[:4] for c in labelled)
        return is_plain and any(_TELLING.search(key.name) for key in keys)

    def _why_suspect(self, labelled: list[Candidate]) -> str:
        """Why a file that gave no cases may still hold some."""
        unread = sorted(self._file.unread)
        if labelled and not any(each.prompt for each in labelled):
            is_sure = any(key.is_sure or self._file.is_about_triggers for key in self._file.read)
            for key in unread if is_sure and self._is_about_skills(labelled) else ():
                if any(
                    isinstance(text, str) and " " in text for text in self._file.values.get(key, ())
                ):
                    return f"no key is known as the prompt (is it {key.name!r}?)"
        prompts = [each for each in self._file.candidates if each.prompt]
        if self._file.path_hints.is_usual and prompts and not all(map(is_task, prompts)):
            for key in unread:
                if (
                    key.name not in TAGS
                    and key in self._file.values
                    and self._file.names_skills(key)
                ):
                    return f"{key.name!r} does not say whether its skills must fire"
            if self._file.path_hints.is_about_triggers:
                return "no label says yes or no, or names a skill of the project"
        if (
            self._file.path_hints.is_usual
            and self._file.subject()
            and any(c.context.said for c in labelled)
        ):
            return "nothing says that its positives are about triggering"
        return ""

    def _error(self, cause: str) -> InputError:
        return InputError(self._file.document.file, cause)


def _is_live(candidate: Candidate) -> bool:
    return candidate.context.is_retired or any(
        value and (key.role == "turns" or (key.name == "environment" and type(value) is dict))
        for key, value in candidate.pairs
    )
