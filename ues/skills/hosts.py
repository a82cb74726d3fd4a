"""How agent clients differ in finding and listing skills. The tests check it against each one."""

from typing import Literal, NamedTuple

HostName = Literal["claude", "opencode", "codex"]


class Host(NamedTuple):
    title: str
    folders: tuple[str, ...]
    """The folders of a project that it loads skills from."""
    max_depth: int | None
    """How many folders deep it looks there; None is any depth."""
    description_chars: int | None
    listing_chars: int | None
    """The room for all skills in the listing, on the host's current models."""
    own_chars: int = 0
    """How much of that room the host's built-in skills take."""


HOSTS: dict[HostName, Host] = {
    "claude": Host("Claude Code", (".claude/skills",), 1, 1536, 30_000, 6317),
    "opencode": Host(
        "OpenCode",
        (".opencode/skill", ".opencode/skills", ".claude/skills", ".agents/skills"),
        None,
        None,
        None,
    ),
    "codex": Host("Codex", (".agents/skills", ".codex/skills"), 6, 1024, 40_000, 200),
}


class Reading(NamedTuple):
    """What one host makes of a SKILL.md."""

    description: str = ""
    """Empty if the host does not load the skill, or has nothing to list it with."""
    when_to_use: str = ""
    parsed: bool = True
    """False if the host cannot parse the frontmatter, or loses a part of it."""
    refused_key: str | None = None
    """A key whose value has a type for which the host skips the skill."""
