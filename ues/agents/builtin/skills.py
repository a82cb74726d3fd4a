"""The skills under test, shown a level at a time: description, instructions, then other files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ues.agents.builtin.files import Files
from ues.agents.builtin.tool import ToolError
from ues.agents.skill_folders import placed
from ues.errors import InputError, suggestion
from ues.skills.catalog import Catalog
from ues.skills.skill import ENTRYPOINT, Skill

VARIABLE = "UES_SKILLS_DIR"
PREFIX = f"${VARIABLE}/"
"""Starts the path of a skill's file, for `read` and the shell alike."""


class Skills:
    """The copies lie outside the workspace, where retrieval cannot quote a skill unasked."""

    def __init__(self, folder: Path, catalog: Catalog) -> None:
        self.files = Files(folder)
        self.catalog = catalog

    @classmethod
    @contextmanager
    def copied(cls, sources: Mapping[str, Path], private: Path) -> Iterator["Skills"]:
        folder = private / "skills"
        with placed(sources, private, folder.name):
            skills = [_skill(folder / name, source) for name, source in sources.items()]
            yield cls(folder, Catalog(skills))

    def find(self, name: str) -> Skill:
        if (skill := self.catalog.resolve(name)) and skill.invocable:
            return skill
        known = [skill.name for skill in self.catalog.skills if skill.invocable]
        raise ToolError(f"no skill {name!r:.80}{suggestion(name, known)}")

    def load(self, name: str) -> str:
        return self.find(name).body

    def listing(self) -> list[str]:
        invocable = (skill for skill in self.catalog.skills if skill.invocable)
        return [f"{skill.name}: {skill.description}" for skill in invocable]

    def note_on_files(self, skill: Skill) -> str | None:
        files = (file for file in skill.folder.rglob("*") if file != skill.file and file.is_file())
        if not any(files):
            return None
        return (
            f"The files that the skill {skill.name} names are in {PREFIX}{skill.name}/. "
            "Write that before their paths, in read and in the shell."
        )


def _skill(copy: Path, source: Path) -> Skill:
    for skill in Catalog.load(copy).all_skills:
        if skill.folder == copy:
            return replace(skill, name=copy.name, plugin=None, role="shipped")
    raise InputError(source, f"has no {ENTRYPOINT}")
