"""What a client is shown of a set of competing skills, and its digest."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from ues.evals.verdicts.records import ListedSkill
from ues.files import read_bytes
from ues.hashing import content_digest, json_digest
from ues.skills.catalog import Catalog
from ues.skills.reader import CODEX_SIDE_FILE, read_skill
from ues.skills.skill import Skill

_LISTED_KEYS = ("paths", "user-invocable", "argument-hint", "disable-model-invocation")


class Listing:
    def __init__(self, skills: Iterable[ListedSkill], catalog: str = "") -> None:
        self.skills = {skill.skill: skill for skill in sorted(skills, key=lambda s: s.skill)}
        self.catalog = catalog

    @classmethod
    def of(cls, rivals: Catalog, whole: Catalog, catalog: str = "") -> "Listing":
        """`whole` knows the plugins, whose commands and subagents are listed beside the skills."""
        plugins = {skill.plugin for skill in rivals.skills}
        extras = (
            extra
            for layout in whole.layouts
            for plugin in layout.manifests.plugins
            if plugin.name in plugins
            for extra in _commands_and_agents(plugin.name, plugin.root)
        )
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
    if skill.plugin and skill.folder.name != skill.name and skill.folder.parent.name == "skills":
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


def _commands_and_agents(plugin: str, root: Path) -> Iterator[ListedSkill]:
    for folder in ("commands", "agents"):
        for file in (root / folder).rglob("*.md"):
            name = file.relative_to(root / folder).with_suffix("").as_posix().replace("/", ":")
            yield listed(read_skill(file), f"{plugin}:{name}")
