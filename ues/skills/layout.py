"""What each SKILL.md is to its repository: shipped, a maintainer's own, a copy, and so on."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ues.skills.manifests import Manifests, Plugin, read_manifests
from ues.skills.reader import read_skill
from ues.skills.skill import Role, Skill
from ues.skills.walk import FIXTURE, SKILL_FOLDERS, LeftOut, Tree, ancestors

ORIGINAL_FOLDER = "/global-config/skills"

_HOST_FOLDER = re.compile(r"/(\.[\w-]+/skills?)/(.+)")
_STAGING_FOLDERS = {"preview", "staging", "draft", "drafts", "examples", "archive", "deprecated"}
_TEST_FOLDERS = ("tests", "test", "__tests__")


@dataclass(frozen=True)
class Place:
    """Where a skill lies, which decides how much its problems matter."""

    path: str
    """Its folder, from the root of the walk; empty for the root itself."""
    container: str
    """The folder of skills that holds it."""
    host_paths: tuple[tuple[str, str], ...]
    """Each host's folder that reaches it, such as `.claude/skills`, with the path from there."""
    plugin_depth: int | None
    """How many folders it lies below a path that its plugin lists."""
    loaded: bool
    """A host loads it from here, as opposed to an installer that may copy it."""


@dataclass
class Layout:
    tree: Tree
    manifests: Manifests
    is_repository: bool
    skills: list[Skill] = field(default_factory=list)
    places: dict[Path, Place] = field(default_factory=dict)
    left_out: list[LeftOut] = field(default_factory=list)
    plugin_names: dict[str, set[str]] = field(default_factory=dict)
    """For each group, the plugins in it: bundles that share a skill make one group."""


def classify(tree: Tree) -> Layout:
    return _Classifier(tree).run()


def host_paths(tree: Tree, folder: str) -> tuple[tuple[str, str], ...]:
    """See `Place.host_paths`."""
    # The root may itself be a host's folder, or a skill in one.
    start = "/".join(("", *tree.root.parts[-3:]))
    paths = (f"{start}/{path}".rstrip("/") for path in _paths_to(tree, folder))
    return tuple((match[1], match[2]) for match in map(_HOST_FOLDER.search, paths) if match)


def _paths_to(tree: Tree, folder: str) -> Iterator[str]:
    """Each way to a folder from the root: the real one first, then those through a link."""
    paths = [folder]
    if tree.links:
        for above in ancestors(folder):
            paths += [link + folder[len(above) :] for link in tree.links.get(above, ())]
    root = str(tree.root).rstrip(os.sep) + os.sep
    for path in paths:
        if (path + os.sep).startswith(root):
            yield path[len(root) :].replace(os.sep, "/")


class _Classifier:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._root = str(tree.root)
        self._is_repository = (tree.root / ".git").exists()
        self._layout = Layout(
            tree, read_manifests(tree), self._is_repository, left_out=list(tree.left_out)
        )
        self._listed: dict[str, list[Plugin]] = {}
        for plugin in self._layout.manifests.plugins:
            for path in plugin.paths:
                self._listed.setdefault(path, []).append(plugin)
        self._plugin_roots = {str(plugin.root) for plugin in self._layout.manifests.plugins}
        self._groups: dict[str, str] = {}

    def run(self) -> Layout:
        found = [self._read(folder, name) for folder, name in self._tree.entrypoints.items()]
        kept = [entry for entry in found if entry]
        # With no shipped skill, those of the next role are what the repository ships.
        roles = {role for _, role, _ in kept}
        product = next(
            (role for role in ("shipped", "unpublished", "maintainer", "staged") if role in roles),
            None,
        )
        groups = {self._group(plugin) for _, _, plugin in kept if plugin}
        only_group = groups.pop() if len(groups) == 1 else None
        for skill, role, plugin in kept:
            group = self._group(plugin) if plugin else only_group
            role = "shipped" if role == product else role
            self._layout.skills.append(replace(skill, role=role, plugin=plugin, group=group))
        for plugin_name in self._groups:
            self._layout.plugin_names.setdefault(self._group(plugin_name), set()).add(plugin_name)
        return self._layout

    def _read(self, folder: str, name: str) -> tuple[Skill, Role, str | None] | None:
        skill = read_skill(Path(folder, name))
        plugins, depth = self._plugins(folder)
        place = self._place(folder, depth)
        is_nested = depth != 0 and self._has_parent(folder)
        is_bare = skill.frontmatter is not None and skill.frontmatter.is_absent
        above = place.path.lower().split("/")[:-1]
        if is_nested and is_bare:
            self._layout.left_out.append(LeftOut(skill.file, "chapter of another skill"))
            return None
        if above and above[0] in _TEST_FOLDERS and not (plugins or self._holds_skills):
            self._layout.left_out.append(LeftOut(skill.file, FIXTURE))
            return None
        self._layout.places[skill.file] = place
        role: Role
        if is_nested:
            role = "nested"
        elif is_bare and not place.loaded:
            role = "fragment"
        else:
            role = "shipped" if plugins else self._unlisted_role(folder, above)
        for plugin in plugins:
            self._groups.setdefault(plugin.name, plugin.name)
            self._groups[self._group(plugin.name)] = self._group(plugins[0].name)
        return skill, role, plugins[0].name if plugins else None

    @property
    def _holds_skills(self) -> bool:
        return self._tree.root.name in SKILL_FOLDERS and not self._is_repository

    def _unlisted_role(self, folder: str, above: list[str]) -> Role:
        if _STAGING_FOLDERS.intersection(above):
            return "staged"
        if _HOST_FOLDER.search("/".join(("", *above, "name"))):
            return "maintainer"
        return "shipped" if self._plugin_roots.isdisjoint(ancestors(folder)) else "unpublished"

    def _group(self, plugin_name: str) -> str:
        while self._groups[plugin_name] != plugin_name:
            plugin_name = self._groups[plugin_name]
        return plugin_name

    def _plugins(self, folder: str) -> tuple[list[Plugin], int | None]:
        """The plugins that ship a folder, and how deep it lies in the nearest listed path."""
        plugins: list[Plugin] = []
        nearest = None
        if self._listed:
            ways = [folder, *self._tree.links.get(folder, ())]
            for depth, above in (step for way in ways for step in enumerate(ancestors(way))):
                if above in self._listed:
                    plugins += self._listed[above]
                    nearest = depth if nearest is None else min(nearest, depth)
        return plugins, nearest

    def _has_parent(self, folder: str) -> bool:
        """A SKILL.md at the root is no parent, unless the root is one skill of a repository."""
        return any(
            above in self._tree.entrypoints and (above != self._root or self._root_is_a_skill)
            for above in ancestors(folder.rpartition(os.sep)[0])
        )

    @property
    def _root_is_a_skill(self) -> bool:
        return not self._is_repository and self._tree.root.parent.name in SKILL_FOLDERS

    def _place(self, folder: str, plugin_depth: int | None) -> Place:
        path = next(_paths_to(self._tree, folder), Path(folder).name)
        above = path.split("/")[:-1]
        while above and above[-1] not in SKILL_FOLDERS:
            above.pop()
        container = "/".join((self._root.replace(os.sep, "/"), *above))
        reached_by = host_paths(self._tree, folder)
        was_named = "/" not in path and not self._is_repository
        is_listed = plugin_depth is not None or container.endswith(ORIGINAL_FOLDER)
        return Place(
            path, container, reached_by, plugin_depth, bool(reached_by) or was_named or is_listed
        )
