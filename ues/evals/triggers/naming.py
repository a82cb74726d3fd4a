"""Which skills a case file means: by a name, or by where the file lies."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

from ues.errors import UesError, suggestion
from ues.skills.catalog import Catalog, shared_depth
from ues.skills.skill import Skill

_STEM_ENDING = re.compile(r"([._-](triggers?|evals?|tests?|cases|queries|fixtures))+$")
_PLAIN_FOLDERS = {"test", "tests", "testing", "eval", "evals", "docs"}
_WORKSPACE = "-workspace"
_MOST_SUGGESTIONS = 100
"""Each searches the catalog, and a wrong column makes every name unknown."""


class Names:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._roots = {layout.tree.root for layout in catalog.layouts}
        self._joined: dict[frozenset[Path], Catalog] = {}
        self._suggestions: dict[str, str] = {}
        self._has_unique_names = cache(_has_unique_names)
        self.tie = cache(self._tie)

    def find(self, name: str, near: Path) -> Skill | None:
        resolve = self._catalog.resolve
        return resolve(name, near) or resolve(unicodedata.normalize("NFKC", name).lower(), near)

    def skill(self, name: str, near: Path) -> Skill:
        if skill := self.find(name, near):
            return skill
        if name not in self._suggestions and len(self._suggestions) < _MOST_SUGGESTIONS:
            known = (skill.id if ":" in name else skill.name for skill in self._catalog.all_skills)
            self._suggestions[name] = suggestion(name, known)
        raise UesError(f"unknown skill {name!r}{self._suggestions.get(name, '')}")

    def label(self, skill: Skill) -> str:
        """As results show it: `plugin:name` where the name alone would be ambiguous."""
        return skill.id if skill.name in self.repeated else skill.name

    @cached_property
    def repeated(self) -> set[str]:
        names = Counter(name for name, _ in {(s.name, s.plugin) for s in self._catalog.skills})
        return {name for name, count in names.items() if count > 1}

    def _tie(self, file: Path) -> tuple[Skill, str] | None:
        """The skill that a file is about, though it names none, and how that was told."""
        folder = self._enclosing(file)
        if folder and folder not in self._roots:
            return self._real(self._by_folder[folder], file), "the enclosing skill"
        for name, how in _names_in_path(file):
            if skill := self._catalog.resolve(name, file):
                return skill, how
        is_unnamed = _STEM_ENDING.fullmatch(f"-{file.stem}") and file.parent.name in _PLAIN_FOLDERS
        if is_unnamed and folder and folder == file.parent.parent:
            return self._by_folder[folder], "the enclosing skill"
        for above in file.parents:
            if skills := self._skills_under.get(above):
                # A SKILL.md at the root is not the parent of other skills.
                is_alone = len({skill.name for skill in skills}) == 1
                return (self._real(skills[0], file), "the only skill near it") if is_alone else None
            if above.name not in _PLAIN_FOLDERS and (skill := self.find(above.name, file)):
                return skill, "its folder's name"
        return None

    def rivals(self, skills: Sequence[Skill]) -> Catalog:
        """All that ship with any of `skills`. The same groups always give the same object."""
        groups = tuple(dict.fromkeys(map(self._catalog.rivals, skills)))
        if len(groups) == 1 and self._has_unique_names(groups[0]):
            return groups[0]
        # A router knows one skill by a name, and of namesakes it must be the one that was asked.
        by_name = {skill.name: skill for group in reversed(groups) for skill in group.skills}
        by_name |= {skill.name: skill for skill in skills}
        key = frozenset(skill.file for skill in by_name.values())
        if key not in self._joined:
            self._joined[key] = Catalog(sorted(by_name.values(), key=lambda skill: skill.name))
        return self._joined[key]

    def rivals_near(self, file: Path) -> Catalog:
        """For a case that names no skill: the file's own plugin, or else the whole catalog."""
        if tied := self.tie(file):
            return self.rivals([tied[0]])
        skills = self._catalog.skills or self._catalog.all_skills
        if len(self._catalog.groups) == 1:
            return self.rivals(skills[:1])
        depths = [shared_depth(skill.folder, file) for skill in skills]
        deepest = max(depths)
        return self.rivals([s for s, depth in zip(skills, depths, strict=True) if depth == deepest])

    def shipped_near(self, file: Path) -> list[str]:
        return [self.label(skill) for skill in self.rivals_near(file).skills]

    def _enclosing(self, file: Path) -> Path | None:
        return next((folder for folder in file.parents if folder in self._by_folder), None)

    def _real(self, skill: Skill, near: Path) -> Skill:
        """A copy is not routed; the skill of the same name stands for it."""
        return (skill.role == "copy" and self._catalog.resolve(skill.name, near)) or skill

    @cached_property
    def _skills_under(self) -> dict[Path, list[Skill]]:
        """Examples and maintainers' tools are not counted beside the repository's own skill."""
        under: dict[Path, list[Skill]] = {}
        for skill in self._by_folder.values():
            for folder in (skill.folder, *skill.folder.parents):
                under.setdefault(folder, []).append(skill)
                is_aside = folder.name == "examples" or folder.name.startswith(".")
                if folder in self._roots or (is_aside and folder.parent in self._by_folder):
                    break
        return under

    @cached_property
    def _by_folder(self) -> dict[Path, Skill]:
        skills = self._catalog.all_skills
        return {skill.folder: skill for skill in skills if skill.role != "fragment"}


def _has_unique_names(group: Catalog) -> bool:
    return len({skill.name for skill in group.skills}) == len(group.skills)


def _names_in_path(file: Path) -> Iterator[tuple[str, str]]:
    yield file.stem, "the file's name"
    yield _STEM_ENDING.sub("", file.stem), "the file's name"
    yield file.parent.name, "its folder's name"
    for folder in file.parent.parts:
        if folder.endswith(_WORKSPACE):
            yield folder.removesuffix(_WORKSPACE), "its folder's name"
