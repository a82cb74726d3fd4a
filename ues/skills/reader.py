"""From a SKILL.md to a `Skill`."""

import os
from pathlib import Path
from typing import Any

from ues.documents import Document
from ues.errors import InputError
from ues.files import MEGABYTE, not_utf8, read_bytes
from ues.skills.frontmatter import Flaw, Frontmatter, parse_frontmatter
from ues.skills.skill import Skill

MAX_ENTRYPOINT_BYTES = 5 * MEGABYTE
CODEX_SIDE_FILE = "agents/openai.yaml"


def read_skill(file: Path) -> Skill:
    """Never raises: a file that no host can read gives a skill with flaws and no description."""
    frontmatter = _read_frontmatter(file)
    fields = frontmatter.fields if frontmatter.readable else {}
    metadata = fields.get("metadata")
    return Skill(
        name=as_text(frontmatter.fields.get("name")) or file.parent.name,
        description=as_text(fields.get("description")),
        when_to_use=as_text(fields.get("when_to_use")),
        metadata=metadata if isinstance(metadata, dict) else {},
        file=file,
        body=frontmatter.body,
        invocable=not _is_on(fields.get("disable-model-invocation")) and _codex_may_invoke(file),
        user_invocable=_is_on(fields.get("user-invocable", True)),
        frontmatter=frontmatter,
    )


def as_text(value: Any) -> str:
    """A scalar as text; a list or a map has none."""
    return "" if isinstance(value, list | dict | None) else str(value).strip()


def _read_frontmatter(file: Path) -> Frontmatter:
    try:
        if not file.is_file():  # reading a pipe would never end
            raise InputError(file, "is a dead link, or not a regular file")
        text = read_bytes(file, limit=MAX_ENTRYPOINT_BYTES).decode()
        if not text or text.isspace():  # without frontmatter, it would pass for a stub
            raise InputError(file, "is empty")
        return parse_frontmatter(text, file)
    except UnicodeDecodeError as error:
        fault = not_utf8(file, error)
    except InputError as error:
        fault = error
    return Frontmatter(flaws=[Flaw("unreadable-file", fault.line or 1, f"the file {fault.cause}")])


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
