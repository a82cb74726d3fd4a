"""What a client is shown of a set of competing skills, and its digest."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from os.path import normpath
from pathlib import Path

from ues.evals.verdicts.records import ListedSkill
from ues.files import read_bytes
from ues.hashing import content_digest, json_digest
from ues.settings import Project
from ues.skills.catalog import Catalog
from ues.skills.manifests import Declaration, Plugin
from ues.skills.reader import CODEX_SIDE_FILE, read_skill
from ues.skills.skill import Skill, keeps_name

HOOKS = ":(hooks)"
"""Ends the name of the entry that stands for a plugin's hooks and servers."""
_LISTED_KEYS = ("paths", "user-invocable", "argument-hint", "disable-model-invocation")


class Listing:
    def __init__(self, skills: Iterable[ListedSkill], catalog: str = "") -> None:
        self.skills = {skill.skill: skill for skill in sorted(skills, key=lambda s: s.skill)}
        self.catalog = catalog

    @classmethod
    def of(cls, rivals: Catalog, whole: Catalog, catalog: str, project: Project) -> "Listing":
        """`whole` knows the plugins, whose commands and subagents are listed beside the skills."""
        names = {skill.plugin for skill in rivals.skills}
        extras = list(_nested(rivals, whole))
        for manifests in (layout.manifests for layout in whole.layouts):
            for plugin in (each for each in manifests.plugins if each.name in names):
                own = [each for each in manifests.declarations if each.root == plugin.root]
                extras += _commands_and_agents(plugin, own)
                extras += _programs(plugin) if runs_hooks(project) else []
        return cls([*map(listed, rivals.skills), *extras], catalog)

    @cached_property
    def digest(self) -> str:
        return json_digest([skill.digest for skill in self.skills.values()])[:16]

    def differences(self, other: "Listing") -> set[str]:
        """The skills that were added, removed or edited."""
        names = self.skills.keys() | other.skills.keys()
        return {name for name in names if self.skills.get(name) != other.skills.get(name)}

    def as_catalog(self) -> Catalog:
        return Catalog(skill.as_skill() for skill in self.skills.values())


def listed(skill: Skill, name: str | None = None) -> ListedSkill:
    fields = skill.frontmatter.fields if skill.frontmatter else {}
    other = {key: fields[key] for key in _LISTED_KEYS if key in fields}
    if "short-description" in skill.metadata:
        other["short-description"] = skill.metadata["short-description"]
    for host, reading in skill.readings.items():
        when_to_use = skill.when_to_use if host == "claude" else ""
        if (reading.description, reading.when_to_use) != (skill.description, when_to_use):
            other[f"read by {host}"] = [reading.description, reading.when_to_use]
    if not skill.description:
        other["body"] = skill.body  # Claude Code then lists its first paragraph
    if skill.folder.name != skill.name and keeps_name(skill.folder):
        other["folder"] = skill.folder.name
    # A byte order mark, say, changes no field and yet costs the skill its place in Codex.
    read_otherwise = {
        host: reading.description
        for host, reading in skill.readings.items()
        # A plugin's commands and subagents, which come with a `name`, are Claude Code's alone.
        if reading.description != skill.description and (host == "claude" or not name)
    }
    if read_otherwise and skill.description:
        other["hosts"] = read_otherwise
    if (side_file := skill.folder / CODEX_SIDE_FILE).is_file():
        other["codex"] = content_digest(read_bytes(side_file), line_ends=False)
    return ListedSkill(
        skill=name or skill.name,
        plugin=skill.plugin,
        description=skill.description,
        when_to_use=skill.when_to_use,
        invocable=skill.invocable,
        other=json_digest(other)[:12] if other else None,
    )


def runs_hooks(project: Project) -> bool:
    """Whether a profile lets a plugin's hooks and servers run in its trials."""
    if not project.has_section("agents"):
        return False
    from ues.agents.profile import Profiles

    return any(each.trust_workspace for each in project.section("agents", Profiles).root.values())


def _nested(rivals: Catalog, whole: Catalog) -> Iterator[ListedSkill]:
    """A skill is copied whole, and Codex and OpenCode also list the skills inside it."""
    folders = {skill.folder for skill in rivals.skills}
    taken = {skill.name for skill in rivals.skills}
    for skill in whole.aside:
        is_extra = skill.role == "nested" and skill.folder not in folders
        if is_extra and (outer := next((p for p in skill.folder.parents if p in folders), None)):
            place = skill.folder.relative_to(outer.parent).as_posix()
            yield listed(skill, place if skill.name in taken else None)
            taken.add(skill.name)


def _programs(plugin: Plugin) -> list[ListedSkill]:
    """A hook can tell the model anything, such as which skill to load."""
    from ues.agents.skill_plugins import programs_digest, starts_programs

    if not starts_programs(plugin):
        return []
    name, digest = plugin.name + HOOKS, programs_digest(plugin)[:12]
    return [ListedSkill(skill=name, invocable=False, other=digest)]


def _commands_and_agents(plugin: Plugin, declarations: list[Declaration]) -> Iterator[ListedSkill]:
    taken: dict[str, Path] = {}
    for kind in ("commands", "agents"):
        typed = [path for each in declarations for _, path in each.paths(kind)]
        for place in (Path(normpath(plugin.root / path)) for path in (kind, *typed)):
            if not place.is_relative_to(plugin.root):
                continue
            folder = place.parent if place.is_file() else place
            for file in [place] if place.is_file() else sorted(place.rglob("*.md")):
                if file not in taken.values():
                    name = ":".join(file.relative_to(folder).with_suffix("").parts)
                    if name in taken:  # such as a command and the subagent that it calls
                        name = file.relative_to(plugin.root).as_posix()
                    taken[name] = file
                    yield listed(read_skill(file), f"{plugin.name}:{name}")
        if inline := [
            each.keys[kind] for each in declarations if type(each.keys.get(kind)) is dict
        ]:
            digest = json_digest(inline)[:12]
            yield ListedSkill(skill=f"{plugin.name}:({kind})", invocable=False, other=digest)
