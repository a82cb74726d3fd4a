"""The `cases` settings, in a form that is there without importing pydantic."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from ues.evals.triggers.shapes import Shape
from ues.settings import Project


class CaseOptions(NamedTuple):
    shapes: tuple[Shape, ...] = ()
    ignore: tuple[str, ...] = ()
    splits: tuple[str, ...] = ()
    recall_floors: Mapping[str, float] = MappingProxyType({})

    @classmethod
    def of(cls, project: Project) -> "CaseOptions":
        if not project.has_section("cases"):
            return cls()
        from ues.evals.triggers.section import CasesSection

        section = project.section("cases", CasesSection)
        shapes = tuple(mapping.shape() for mapping in section.shapes)
        return cls(shapes, section.ignore, section.splits, section.recall_floors)
