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
    no_means: Literal["not-this-skill", "nothing"] = "not-this-skill"
    unlabelled: Unlabelled = "error"
    cases: FieldPath | None = None
    positives: FieldPath | None = None
    negatives: FieldPath | None = None
    prompt: FieldPath | None = None
    id: FieldPath | None = None
    split: FieldPath | None = None
    include: FieldPath | None = None
    exclude: FieldPath | None = None
    either: FieldPath | None = None
    winner: FieldPath | None = None
    should_trigger: FieldPath | None = None
    skill: FieldPath | None = None
    instead: FieldPath | None = None
    live_if: FieldPath | None = None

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
    ignore: tuple[str, ...] = ()
    splits: tuple[str, ...] = ()
    recall_floors: dict[str, Annotated[float, Field(gt=0, le=1)]] = Field(default_factory=dict)
