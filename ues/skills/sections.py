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
    """The folders that hold the skills. By default the whole project is searched."""
    exclude: tuple[str, ...] | None = None
    """What to leave out, as patterns like those of `.gitignore`."""
    join: tuple[tuple[str, ...], ...] | None = None
    """Lists of plugins that are installed together, and so compete. `[["*"]]` joins all."""
    unpublished: bool | None = None
    """Whether to route the skills that no manifest lists. By default true."""
    nested: bool | None = None
    """Whether to route skills inside other skills, as OpenCode and Codex do. By default false."""


class LintSection(_Section):
    hosts: Annotated[tuple[HostName, ...], Field(min_length=1)] | None = None
    """The clients to lint for. By default all three."""
    ignore: Codes | None = None
    """Codes that are not reported."""
    ignore_in: dict[str, Codes] | None = None
    """Codes that are not reported for some skills, by a pattern of their names or paths."""
    errors: Codes | None = None
    """Codes that count as errors."""
    max_tokens: PositiveInt | None = None
    """The size from which `large-entrypoint` is reported. By default 5000."""
    collision_threshold: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of common words from which two descriptions collide. By default 0.58."""
    listing_chars: PositiveInt | None = None
    """The room for your skills in a client's listing. By default the client's own."""
