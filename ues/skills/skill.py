"""One skill, as a host sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ues.skills.frontmatter import Frontmatter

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

    @property
    def id(self) -> str:
        return f"{self.plugin}:{self.name}" if self.plugin else self.name

    @cached_property
    def folder(self) -> Path:
        return self.file.parent
