"""The `cases` table of the settings, as users write it."""

import re
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ues.evals.triggers.fields import PATH_PATTERN, WHOLE
from ues.evals.triggers.shapes import Shape, Unlabelled
from ues.records import Record


def _path(text: str) -> str:
    if not re.fullmatch(PATH_PATTERN, text):
        raise ValueError(f"{text!r} is no path; write key, key.inner or list[type=x].inner")
    return text


def _glob(text: str) -> str:
    parts = PurePath(text).parts
    if not parts or PurePath(text).anchor or any("**" in p and p != "**" for p in parts):
        raise ValueError(f"{text!r} is no glob from the project's root, such as evals/**/*.json")
    return text


FieldPath = Annotated[str, AfterValidator(_path)]


class ShapeMapping(Record):
    files: Annotated[str, AfterValidator(_glob)]
    """A glob from the project's root. If it matches nothing, that is an error."""
    no_means: Literal["not-this-skill", "nothing"] = "not-this-skill"
    """Whether a no rules out only the file's skill, or every skill."""
    unlabelled: Unlabelled = "error"
    """What a case with no label is."""
    cases: FieldPath | None = None
    """The path to the list of cases. By default the whole file."""
    positives: FieldPath | None = None
    """In place of `cases`: the path to a list of prompts that must fire the file's skill."""
    negatives: FieldPath | None = None
    """In place of `cases`: the path to a list of prompts that must not."""
    prompt: FieldPath | None = None
    """The path to a case's prompt. By default `prompt`."""
    id: FieldPath | None = None
    """The path to its id. By default `id`."""
    split: FieldPath | None = None
    """The path to its split. By default `split`."""
    include: FieldPath | None = None
    """The path to the names that must fire."""
    exclude: FieldPath | None = None
    """The path to the names that must not fire."""
    either: FieldPath | None = None
    """The path to names that may fire in place of the included ones."""
    winner: FieldPath | None = None
    """The path to one name that must fire, which is empty when nothing may."""
    should_trigger: FieldPath | None = None
    """The path to a yes or a no: `true`, `yes`, `1`, `trigger`, `positive` or their opposites."""
    skill: FieldPath | None = None
    """The path to the skill that the yes or no is about, in the case or at the top of the file. By
    default `skill` or `skill_name`."""
    instead: FieldPath | None = None
    """The path to the skill that must fire after a no."""
    live_if: FieldPath | None = None
    """The path to a key that marks a case as needing an agent."""

    @model_validator(mode="after")
    def _has_a_label(self) -> Self:
        shape = self.shape()
        if not (shape.labels or shape.positives or shape.negatives):
            raise ValueError(
                "says nothing of labels; give one of include, exclude, winner, should_trigger, "
                "positives or negatives"
            )
        return self

    def shape(self) -> Shape:
        given = self.model_dump(by_alias=False, exclude_none=True)
        values = {key: given.pop(key) for key in ("files", "no_means", "unlabelled")}
        is_two_lists = self.positives or self.negatives
        paths: dict[str, Any] = {} if is_two_lists else {"cases": (WHOLE,)}
        paths |= {key: (path,) for key, path in given.items()}
        return Shape(name="mapped in settings", **values, **paths)


class CasesSection(Record):
    shapes: tuple[ShapeMapping, ...] = ()
    """Mappings for case files whose structure UES does not recognise."""
    ignore: tuple[str, ...] = ()
    """Files and folders that hold no cases, as patterns like those of `.gitignore`."""
    splits: tuple[str, ...] = ()
    """Run only the cases whose `split` is one of these."""
    recall_floors: dict[str, Annotated[float, Field(gt=0, le=1)]] = Field(default_factory=dict)
    """The lowest recall to accept, by skill. `*` stands for every other skill."""
