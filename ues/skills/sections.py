"""The `skills` and `lint` tables of the settings, as users write them. `options` has defaults."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, PositiveInt

from ues.errors import suggestion
from ues.records import Record
from ues.skills.hosts import HostName
from ues.skills.lint.rules import NO_SKILLS, RULES


def _known_code(code: str) -> str:
    if code == NO_SKILLS:
        raise ValueError(f"{code} cannot be changed: a lint of nothing is never valid")
    if code not in RULES:
        raise ValueError(f"unknown code {code!r}{suggestion(code, RULES)}")
    return code


Codes = tuple[Annotated[str, AfterValidator(_known_code)], ...]


class _Section(Record):
    def given(self) -> dict[str, Any]:
        return self.model_dump(by_alias=False, exclude_none=True)


class SkillsSection(_Section):
    paths: tuple[str, ...] | None = None
    exclude: tuple[str, ...] | None = None
    join: tuple[tuple[str, ...], ...] | None = None
    unpublished: bool | None = None
    nested: bool | None = None


class LintSection(_Section):
    hosts: Annotated[tuple[HostName, ...], Field(min_length=1)] | None = None
    ignore: Codes | None = None
    ignore_in: dict[str, Codes] | None = None
    errors: Codes | None = None
    max_tokens: PositiveInt | None = None
    collision_threshold: Annotated[float, Field(gt=0, le=1)] | None = None
    listing_chars: PositiveInt | None = None
