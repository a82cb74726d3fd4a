"""The settings of catalogs and lint, in a form that is there without importing pydantic."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from ues.settings import Project
from ues.skills.hosts import HOSTS, HostName


class CatalogOptions(NamedTuple):
    paths: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    join: tuple[tuple[str, ...], ...] = ()
    """Plugins that are installed together, so that their skills compete; `*` is all of them."""
    unpublished: bool = True
    nested: bool = False

    @classmethod
    def of(cls, project: Project) -> "CatalogOptions":
        if not project.has_section("skills"):
            return cls()
        from ues.skills.sections import SkillsSection

        return cls(**project.section("skills", SkillsSection).given())


class LintOptions(NamedTuple):
    hosts: tuple[HostName, ...] = tuple(HOSTS)
    ignore: tuple[str, ...] = ()
    ignore_in: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    """Codes to ignore, by a pattern for the skill."""
    errors: tuple[str, ...] = ()
    max_tokens: int | None = None
    """By default the specification's limit."""
    collision_threshold: float = 0.58
    listing_chars: int | None = None

    @classmethod
    def of(cls, project: Project) -> "LintOptions":
        if not project.has_section("lint"):
            return cls()
        from ues.skills.sections import LintSection

        return cls(**project.section("lint", LintSection).given())
