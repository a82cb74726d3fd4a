"""The skills of a project, and which of them compete."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path
from typing import get_args

from ues.errors import InputError, UesError, counted, suggestion
from ues.settings import Project
from ues.skills.layout import Layout, classify
from ues.skills.options import CatalogOptions
from ues.skills.skill import ENTRYPOINT, INSTALL_PREFIX, Role, Skill
from ues.skills.walk import LeftOut, walk

BUNDLED = Path(__file__).resolve().parent / "bundled" / "skills"

_RANK = {role: rank for rank, role in enumerate(get_args(Role))}
_ROLE_TITLES: dict[Role, str] = {
    "unpublished": "unpublished",
    "maintainer": "maintainers' own",
    "staged": "staged",
    "nested": "inside another skill",
    "copy": "repeating a name",
    "fragment": "without frontmatter",
}


class Catalog:
    def __init__(
        self,
        skills: Iterable[Skill],
        *,
        aside: Iterable[Skill] = (),
        layouts: Sequence[Layout] = (),
    ) -> None:
        self.skills = tuple(skills)
        """Those that are routed: one for each name in a group."""
        self.aside = tuple(aside)
        """Those that are linted but do not compete with shipped skills; `role` says why."""
        self.layouts = tuple(layouts)
        self._wider_groups: dict[tuple[str, Role], Catalog] = {}

    @classmethod
    def load(cls, *folders: str | os.PathLike[str]) -> "Catalog":
        """Each folder is a repository, a folder of skills or one skill. No settings apply."""
        return cls._read([Path(folder) for folder in folders], CatalogOptions(), None)

    @classmethod
    def find(cls, project: Project, *folders: str | os.PathLike[str]) -> "Catalog":
        """The project's skills under its settings, or those in `folders`. It may be empty."""
        options = CatalogOptions.of(project)
        named = [Path(folder) for folder in folders] or [project.root / p for p in options.paths]
        return cls._read(named or [project.root], options, project.root)

    @classmethod
    def bundled(cls) -> "Catalog":
        return cls.load(BUNDLED)

    @classmethod
    def _read(cls, folders: list[Path], options: CatalogOptions, base: Path | None) -> "Catalog":
        layouts = [classify(walk(_as_folder(path), options.exclude, base=base)) for path in folders]
        by_file = {skill.file: skill for layout in reversed(layouts) for skill in layout.skills}
        files = dict.fromkeys(skill.file for layout in layouts for skill in layout.skills)
        skills = _join([by_file[file] for file in files], layouts, options.join)
        skills = _mark_copies(skills)
        routed = {"shipped": True, "unpublished": options.unpublished, "nested": options.nested}
        return cls(
            (skill for skill in skills if routed.get(skill.role)),
            aside=(skill for skill in skills if not routed.get(skill.role)),
            layouts=layouts,
        )

    @property
    def all_skills(self) -> tuple[Skill, ...]:
        """All that are linted."""
        return self.skills + self.aside

    @property
    def left_out(self) -> list[LeftOut]:
        return list(dict.fromkeys(entry for layout in self.layouts for entry in layout.left_out))

    def files(self, *suffixes: str) -> list[Path]:
        """Files of these suffixes in the searched folders, except fixtures and vendored code."""
        found = (file for layout in self.layouts for file in layout.tree.files(*suffixes))
        return list(dict.fromkeys(found))

    def describe(self) -> str:
        """One line for a header: what was found, what was left out, and why."""
        text = counted(len(self.all_skills), "skill")
        if len(self.groups) > 1:
            text += f" in {len(self.groups)} groups"
        roles = Counter(skill.role for skill in self.all_skills)
        parts = [f"{roles[role]} {title}" for role, title in _ROLE_TITLES.items() if roles[role]]
        if parts:
            text += f" ({', '.join(parts)})"
        reasons = Counter(entry.reason for entry in self.left_out)
        if reasons:
            text += "; left out: " + ", ".join(f"{why} ({n})" for why, n in reasons.most_common())
        return text

    @cached_property
    def groups(self) -> "dict[str, Catalog]":
        """The routed skills by the plugin that ships them; skills of no plugin are under ``""``."""
        members: dict[str, list[Skill]] = {}
        for skill in self.skills:
            members.setdefault(group_of(skill), []).append(skill)
        if len(members) == 1 and not self.aside:
            return dict.fromkeys(members, self)
        return {group: Catalog(skills) for group, skills in members.items()}

    def rivals(self, skill: Skill) -> "Catalog":
        """The skills that compete with one, itself included. A group is always the same object."""
        group = group_of(skill)
        if skill.role in ("copy", "fragment") or skill.file not in self._aside_files:
            return self.groups.get(group, self)
        if (group, skill.role) not in self._wider_groups:
            peers = [s for s in self.aside if s.role == skill.role and group_of(s) == group]
            # Whoever asks about a skill that is not routed means a host that loads it.
            if skill.role in ("nested", "unpublished") and group in self.groups:
                peers = [*self.groups[group].skills, *peers]
            self._wider_groups[group, skill.role] = Catalog(peers)
        return self._wider_groups[group, skill.role]

    def resolve(self, name: str, near: Path | None = None) -> Skill | None:
        """The skill called `name`, `ues-name` or `plugin:name`; of several, the nearest one."""
        plugin, _, bare = name.strip().rpartition(":")
        for spelling in (name, bare, bare.removeprefix(INSTALL_PREFIX), INSTALL_PREFIX + bare):
            found = self._by_name.get(spelling, [])
            if plugin and spelling != name:
                found = [skill for skill in found if self._ships_in(skill, plugin)]
            if len(found) > 1 and near:
                near = near.resolve()
                best_role = min(_RANK[skill.role] for skill in found)
                return max(found, key=partial(_proximity, near, best_role))
            if found:
                return found[0]
        return None

    def _ships_in(self, skill: Skill, plugin: str) -> bool:
        """With no manifest in the walk, a skill answers to any plugin's name."""
        groups = self._group_of_plugin
        return not groups or (plugin in groups and groups[plugin] == group_of(skill))

    @cached_property
    def _group_of_plugin(self) -> dict[str, str]:
        groups = {skill.plugin: group_of(skill) for skill in self.all_skills if skill.plugin}
        for layout in self.layouts:
            for names in layout.plugin_names.values():
                # A bundle whose skills all came in an earlier one has no skill under its name.
                known = [groups[name] for name in names if name in groups]
                groups.update(dict.fromkeys(names, known[0]) if known else {})
        return groups

    @cached_property
    def _aside_files(self) -> set[Path]:
        return {skill.file for skill in self.aside}

    @cached_property
    def _by_name(self) -> dict[str, list[Skill]]:
        named: dict[str, list[Skill]] = {}
        for skill in sorted(self.all_skills, key=lambda skill: _RANK[skill.role]):
            if skill.role not in ("copy", "fragment"):
                named.setdefault(skill.name, []).append(skill)
        return named


def group_of(skill: Skill) -> str:
    return skill.group or skill.plugin or ""


def _as_folder(path: Path) -> Path:
    if path.name.lower() == ENTRYPOINT.lower() and path.is_file():
        return path.parent
    if not path.exists():
        raise InputError(path, "no such folder of skills")
    return path


def shared_depth(left: Path, right: Path) -> int:
    """Unlike `os.path.commonpath`, it takes paths on different drives."""
    return sum(takewhile(bool, map(str.__eq__, left.parts, right.parts)))


def _proximity(near: Path, best_role: int, skill: Skill) -> tuple[bool, int]:
    """A preview copy never wins by being near, unless the path is inside it."""
    shared = shared_depth(skill.folder, near)
    is_inside = shared == len(skill.folder.parts)
    return is_inside or bool(skill.plugin) or _RANK[skill.role] == best_role, shared


def _join(
    skills: list[Skill], layouts: list[Layout], joins: Sequence[Sequence[str]]
) -> list[Skill]:
    groups = {
        name: group
        for layout in layouts
        for group, names in layout.plugin_names.items()
        for name in names
    }
    for names in joins:
        # A folder that was named on the command line may hold none of the plugins.
        for name in set(names) - {"*", *groups} if len(set(groups.values())) > 1 else ():
            raise UesError(f"skills.join: unknown plugin {name!r}{suggestion(name, groups)}")
        joined = {group for name, group in groups.items() if name in names}
        title = "all plugins" if "*" in names else "+".join(sorted(joined))
        groups = {name: title if group in joined else group for name, group in groups.items()}
        skills = [
            replace(skill, group=title) if "*" in names or group_of(skill) in joined else skill
            for skill in skills
        ]
    return skills


def _mark_copies(skills: list[Skill]) -> list[Skill]:
    """Keep one skill for each name in a group, and a real skill before a stub that points to it."""
    taken: set[tuple[str, str, bool]] = set()
    products = {skill.name for skill in skills if skill.role in ("shipped", "unpublished")}
    copies = set()
    for skill in sorted(skills, key=lambda skill: _RANK[skill.role]):
        if skill.role != "fragment":
            key = (group_of(skill), skill.name, skill.role == "staged")
            is_stub = skill.role == "maintainer" and skill.name in products
            if (key in taken or is_stub) and skill.role != "nested":
                copies.add(skill.file)
            taken.add(key)
    return [replace(skill, role="copy") if skill.file in copies else skill for skill in skills]
