"""The project that a command works in, and its settings."""

import re
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import getitem
from pathlib import Path

from ues.documents import Document, Model
from ues.errors import InputError, suggestion
from ues.files import read_bytes, read_text

SECTIONS = (
    "agents",
    "browser",
    "cases",
    "context",
    "endpoint",
    "lint",
    "perception",
    "prices",
    "release",
    "router",
    "skills",
    "visual",
    "workflow",
)
_ROOT_MARKS = ("ues.toml", "pyproject.toml", ".git")


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def find(cls, start: Path | None = None) -> "Project":
        """The nearest folder, from `start` upward, that holds settings or is a repository."""
        start = (start or Path.cwd()).resolve()
        for folder in (start, *start.parents):
            if any((folder / mark).exists() for mark in _ROOT_MARKS):
                return cls(folder)
        return cls(start)

    def section(self, name: str, model: type[Model]) -> Model:
        """One table of the settings, or the model's defaults when the user wrote none."""
        document, steps, sections = self._settings
        return document.validate(model, *steps, name) if name in sections else model()

    def has_section(self, name: str) -> bool:
        """Whether the user wrote this section. If not, a command need not import pydantic."""
        return name in self._settings[2]

    def section_is(self, name: str, table: dict[str, str]) -> bool:
        """Whether the user wrote exactly this table, which then needs no validation."""
        document, steps, sections = self._settings
        return name in sections and reduce(getitem, (*steps, name), document.data) == table

    @cached_property
    def _settings(self) -> tuple[Document, tuple[str, ...], list[str]]:
        """The settings file, the keys that lead to our table in it, and that table's sections."""
        own = _read_toml(self.root / "ues.toml")
        pyproject = _read_toml(self.root / "pyproject.toml", if_it_has=rb"\bues\b")
        if own.data and _has_tool_table(pyproject):
            raise own.error("pyproject.toml has [tool.ues] too; keep the settings in one of them")
        for document in (own, pyproject):
            if _has_tool_table(document):
                steps = ("tool", "ues")
                return document, steps, _sections(document, steps, document.data["tool"]["ues"])
        return own, (), _sections(own, (), own.data)


def _has_tool_table(document: Document) -> bool:
    return isinstance(document.data.get("tool"), dict) and "ues" in document.data["tool"]


def _read_toml(file: Path, if_it_has: bytes = b"") -> Document:
    """Parse a settings file. One shared with other tools is parsed only if it mentions UES."""
    if not file.is_file() or not re.search(if_it_has, read_bytes(file)):
        return Document(file, {})
    import tomllib

    try:
        return Document(file, tomllib.loads(read_text(file)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(file, f"not valid TOML: {error}") from error


def _sections(document: Document, steps: tuple[str, ...], table: object) -> list[str]:
    if not isinstance(table, dict):
        raise document.error("should be a table of settings", *steps)
    for name in table:
        if name not in SECTIONS:
            raise document.error(f"unknown section{suggestion(name, SECTIONS)}", *steps, name)
    return list(table)
