"""What each SKILL.md is to its repository: shipped, a maintainer's own, a copy, and so on."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ues.ocskill import marks
from ues.skills.hosts import HOSTS, HostName
from ues.skills.manifests import Manifests, Plugin, read_manifests
from ues.skills.reader import read_skill
from ues.skills.skill import ENTRYPOINT, Role, Skill
from ues.skills.walk import FIXTURE, SKILL_FOLDERS, LeftOut, Tree, ancestors

RESERVED_FOLDER = "synced"
"""Claude Code keeps this name, in a folder of skills, for its own use."""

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
    hosts: tuple[HostName, ...]
    """Those that it is meant for: the readers of the host's folder that it lies in, or else all."""
    missed_by: tuple[HostName, ...]
    """Those whose folder or plugin holds it, but too deep for them or in a hidden folder."""
    is_linked_for_codex: bool
    """It lies in a folder of Codex, which does not follow a SKILL.md that is a link."""
    in_plugin: bool
    in_host_folder: bool
    """It lies in a known host's folder, or a link there leads to it."""
    loaded: bool
    """A host loads it from here, as opposed to an installer that may copy it."""

    @property
    def is_ocskill_layout(self) -> bool:
        """It lies in the layout of `ocskill`, whose stricter rules then hold."""
        return self.container.endswith(marks.SKILLS_FOLDER)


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
    """Each host's folder that reaches a folder, such as `.claude/skills`, with the path from it."""
    # The root may itself be a host's folder, or a skill in one.
    start = "/".join(("", *tree.root.parts[-3:]))
    paths = (f"{start}/{path}".rstrip("/") for path in _paths_to(tree, folder))
    return tuple((match[1], match[2]) for match in map(_HOST_FOLDER.search, paths) if match)


def loaders(paths: tuple[tuple[str, str], ...]) -> tuple[HostName, ...]:
    """The hosts that find a skill by one of its `host_paths`."""
    return tuple(
        name
        for name, host in HOSTS.items()
        if any(
            folder in host.folders
            and (host.max_depth is None or rest.count("/") < host.max_depth)
            and not ("/." in f"/{rest}" and (name == "codex" or folder.startswith(".opencode")))
            for folder, rest in paths
        )
    )


def _unreached(skill: Skill, place: Place) -> tuple[HostName, ...]:
    if skill.file.name != ENTRYPOINT:
        return tuple(HOSTS)
    is_reserved = skill.folder.name.lower() == RESERVED_FOLDER and not place.in_plugin
    return (
        *place.missed_by,
        *(("codex",) if place.is_linked_for_codex else ()),
        *(("claude",) if is_reserved else ()),
    )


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
        depths = self._plugins(folder)
        plugins = list(depths)
        is_nested = 0 not in depths.values() and self._has_parent(folder)
        place = self._place(skill.file, folder, depths, is_nested=is_nested)
        if unreached := _unreached(skill, place):
            lost = {host: skill.reading(host)._replace(description="") for host in unreached}
            skill = replace(skill, readings={**skill.readings, **lost})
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

    def _plugins(self, folder: str) -> dict[Plugin, int]:
        """The plugins that ship a folder, with how deep it lies in their nearest listed path."""
        plugins: dict[Plugin, int] = {}
        if self._listed:
            ways = [folder, *self._tree.links.get(folder, ())]
            for depth, above in (step for way in ways for step in enumerate(ancestors(way))):
                for plugin in self._listed.get(above, ()):
                    # A plugin that lists its own folder does not mean all that lies below it.
                    if depth <= 1 or plugin.host != "claude" or above != str(plugin.root):
                        plugins[plugin] = min(depth, plugins.get(plugin, depth))
        return plugins

    def _has_parent(self, folder: str) -> bool:
        """A SKILL.md at the root is no parent, unless the root is one skill of a repository."""
        return any(
            above in self._tree.entrypoints and (above != self._root or self._root_is_a_skill)
            for above in ancestors(folder.rpartition(os.sep)[0])
        )

    @property
    def _root_is_a_skill(self) -> bool:
        return not self._is_repository and self._tree.root.parent.name in SKILL_FOLDERS

    def _place(
        self, file: Path, folder: str, depths: dict[Plugin, int], *, is_nested: bool
    ) -> Place:
        path = next(_paths_to(self._tree, folder), folder.rpartition(os.sep)[2])
        above = path.split("/")[:-1]
        while above and above[-1] not in SKILL_FOLDERS:
            above.pop()
        # Outside any folder of skills, those in different plugins still do not load together.
        in_plugin = (each for each in ancestors(folder) if each in self._plugin_roots)
        start = self._root if above else next(in_plugin, self._root)
        container = "/".join((start.replace(os.sep, "/"), *above))
        reached_by = host_paths(self._tree, folder)
        was_named = "/" not in path and not self._is_repository
        readers = tuple(
            name for name, host in HOSTS.items() if any(at in host.folders for at, _ in reached_by)
        )
        found_by = loaders(reached_by) if readers else ()
        missed_by = [name for name in readers if name not in found_by]
        in_claude_plugins = [depth for plugin, depth in depths.items() if plugin.host == "claude"]
        if in_claude_plugins and "claude" not in found_by:
            missed_by = [name for name in missed_by if name != "claude"]
            missed_by += ["claude"] if min(in_claude_plugins) > 1 else []
        # From anywhere but a host's own folder, a skill can be installed in any host.
        is_private = readers and not depths and _HOST_FOLDER.search(folder.replace(os.sep, "/"))
        return Place(
            path,
            container,
            hosts=readers if is_private else tuple(HOSTS),
            missed_by=() if is_nested else tuple(missed_by),
            is_linked_for_codex="codex" in found_by and file.is_symlink(),
            in_plugin=bool(depths),
            in_host_folder=bool(readers),
            loaded=bool(
                reached_by or depths or was_named or container.endswith(marks.SKILLS_FOLDER)
            ),
        )
