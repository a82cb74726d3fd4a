"""How agent clients differ in finding and listing skills. Read from their docs and source."""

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
    """The room for all names and descriptions, with a context window of 200,000 tokens."""


HOSTS: dict[HostName, Host] = {
    "claude": Host("Claude Code", (".claude/skills",), 1, 1536, 8000),
    "opencode": Host(
        "OpenCode",
        (".opencode/skill", ".opencode/skills", ".claude/skills", ".agents/skills"),
        None,
        None,
        None,
    ),
    "codex": Host("Codex", (".agents/skills", ".codex/skills"), 6, 1024, 8000),
}
