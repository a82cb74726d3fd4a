"""From a SKILL.md to a `Skill`."""

import os
from pathlib import Path
from typing import Any

from ues.documents import Document
from ues.errors import InputError
from ues.files import MEGABYTE, not_utf8, read_bytes
from ues.skills.frontmatter import (
    MAX_FRONTMATTER_CHARS,
    MAX_NAME_CHARS,
    NOT_TEXT,
    UNINDENTED_QUOTE,
    Flaw,
    Frontmatter,
    parse_frontmatter,
)
from ues.skills.hosts import HOSTS, HostName, Reading
from ues.skills.skill import Skill

MAX_ENTRYPOINT_BYTES = 5 * MEGABYTE
MAX_CLAUDE_BYTES = 1_000_000
CODEX_SIDE_FILE = "agents/openai.yaml"

Readings = dict[HostName, Reading]


def read_skill(file: Path) -> Skill:
    """Never raises: a file that no host can read gives a skill with flaws and no description."""
    frontmatter, readings = _read(file)
    is_parsed = frontmatter.readable or any(reading.parsed for reading in readings.values())
    fields = frontmatter.fields if is_parsed else {}
    description = as_text(fields.get("description"))
    if is_parsed and "description" in frontmatter.entries and "description" not in fields:
        description = next((r.description for r in readings.values() if r.parsed), "")
    metadata = fields.get("metadata")
    is_manual = _is_on(fields.get("disable-model-invocation"))
    is_explicit = not _codex_may_invoke(file)
    hidden_from: tuple[HostName, ...] = ("codex",) if is_explicit else ()
    if (is_manual or _has_paths(fields)) and readings.get("claude", Reading()).parsed:
        hidden_from += ("claude",)
    return Skill(
        name=as_text(frontmatter.fields.get("name")) or file.parent.name,
        description=description,
        when_to_use=as_text(fields.get("when_to_use")),
        metadata=metadata if isinstance(metadata, dict) else {},
        file=file,
        body=frontmatter.body,
        invocable=not (is_manual or is_explicit),
        user_invocable=_is_on(fields.get("user-invocable", True)),
        frontmatter=frontmatter,
        hidden_from=hidden_from,
        readings=readings,
    )


def as_text(value: Any) -> str:
    """A scalar as text; a list or a map has none."""
    return "" if value is None or isinstance(value, list | dict) else str(value).strip()


def _read(file: Path) -> tuple[Frontmatter, Readings]:
    try:
        if not file.is_file():  # reading a pipe would never end
            raise InputError(file, "is a dead link, or not a regular file")
        data = read_bytes(file, limit=MAX_ENTRYPOINT_BYTES)
        text, undecodable = _decode(data, file)
        if not text or text.isspace():  # without frontmatter, it would pass for a stub
            raise InputError(file, "is empty")
    except InputError as error:
        return Frontmatter(flaws=[_flaw(error)]), dict.fromkeys(HOSTS, Reading(parsed=False))
    frontmatter = parse_frontmatter(text, file)
    frontmatter.size = len(data)
    if undecodable:
        frontmatter.flaws.append(_flaw(undecodable))
    if _is_regular(frontmatter):
        return frontmatter, {}

    from ues.skills.host_parsers import read_as_hosts

    readings = read_as_hosts(text[:MAX_FRONTMATTER_CHARS], file.parent.name)
    if undecodable:
        readings["codex"] = Reading(parsed=False)
    if len(data) > MAX_CLAUDE_BYTES:
        readings["claude"] = Reading()
    return frontmatter, readings


def _decode(data: bytes, file: Path) -> tuple[str, InputError | None]:
    """Only Codex refuses a few stray bytes. No host reads UTF-16."""
    try:
        return data.decode(), None
    except UnicodeDecodeError as error:
        if b"\0" in data:
            raise not_utf8(file, error) from error
        return data.decode(errors="replace"), not_utf8(file, error)


def _flaw(error: InputError) -> Flaw:
    return Flaw("unreadable-file", error.line or 1, f"the file {error.cause}")


def _is_regular(frontmatter: Frontmatter) -> bool:
    """Whether every host reads just what we do, as it does for nearly all skills."""
    fields = frontmatter.fields
    name, description = fields.get("name"), fields.get("description")
    metadata = fields.get("metadata", {})
    return (
        not frontmatter.flaws
        and frontmatter.size <= MAX_CLAUDE_BYTES
        and frontmatter.head.count("---") == 2
        and isinstance(name, str)
        and isinstance(description, str)
        and isinstance(fields.get("when_to_use", ""), str)
        and isinstance(metadata, dict)
        and isinstance(metadata.get("short-description", ""), str)
        and 0 < len(name.strip()) <= MAX_NAME_CHARS
        and bool(description.strip())
        and not (NOT_TEXT.fullmatch(name) or NOT_TEXT.fullmatch(description))
        and not UNINDENTED_QUOTE.search(frontmatter.head)
    )


def _has_paths(fields: dict[str, Any]) -> bool:
    """Claude Code lists such a skill only once the agent has touched a file that matches."""
    paths = fields.get("paths")
    patterns = paths if isinstance(paths, list) else as_text(paths).split(",")
    return any(as_text(pattern) not in ("", "**") for pattern in patterns)


def _is_on(value: Any) -> bool:
    return as_text(value).lower() in ("true", "yes", "on", "1")


def _codex_may_invoke(file: Path) -> bool:
    side_file = str(file).removesuffix(file.name) + CODEX_SIDE_FILE
    if not os.path.isfile(side_file):  # noqa: PTH113 - few skills have one, and a Path is slow
        return True
    try:
        return (
            Document.load(Path(side_file)).data["policy"]["allow_implicit_invocation"] is not False
        )
    except (InputError, KeyError, TypeError):
        return True  # Codex loads the skill without a side file that it cannot use
