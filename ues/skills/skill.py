"""One skill, as a host sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ues.skills.frontmatter import Frontmatter
from ues.skills.hosts import HostName, Reading

ENTRYPOINT = "SKILL.md"
INSTALL_PREFIX = "ues-"

Role = Literal["shipped", "unpublished", "maintainer", "staged", "nested", "copy", "fragment"]
"""What a skill is to its repository. Every role is linted; the first two are routed."""


@dataclass(frozen=True)
class Skill:
    name: str
    """The frontmatter's, or else the folder's."""
    description: str = ""
    when_to_use: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Plain JSON values; a date stays the text that was typed."""
    file: Path = Path(ENTRYPOINT)
    body: str = field(default="", repr=False, hash=False)
    plugin: str | None = None
    invocable: bool = True
    """False if the author lets only people call it, so that no prompt can fire it."""
    user_invocable: bool = True
    """False if the author gives it no slash command."""
    role: Role = "shipped"
    group: str | None = None
    """Names the skills that it competes with, where that is not simply its plugin."""
    frontmatter: Frontmatter | None = field(default=None, repr=False, compare=False)
    """None for a skill that was not read from a file."""
    hidden_from: tuple[HostName, ...] | None = field(default=None, repr=False)
    """The hosts that the author has told not to list it. With None, `invocable` decides."""
    readings: Mapping[HostName, Reading] = field(default_factory=dict, repr=False, hash=False)
    """For a skill with irregular frontmatter or in an irregular place, what hosts make of it."""

    def reading(self, host: HostName) -> Reading:
        """What a host reads from the skill. Only Claude Code knows `when_to_use`."""
        if host in self.readings:
            return self.readings[host]
        return Reading(self.description, self.when_to_use if host == "claude" else "")

    def is_hidden_from(self, host: HostName) -> bool:
        """Whether the author keeps it out of a host's listing. OpenCode 1 has no way to."""
        if self.hidden_from is None:
            return not self.invocable and host != "opencode"
        return host in self.hidden_from

    @property
    def id(self) -> str:
        return f"{self.plugin}:{self.name}" if self.plugin else self.name

    @cached_property
    def folder(self) -> Path:
        return self.file.parent


def keeps_name(folder: Path) -> bool:
    """Whether users get a skill's folder under this name. That of a clone is up to each of them."""
    return folder.parent.name == "skills" and not (folder / ".git").exists()
