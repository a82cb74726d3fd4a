"""Replaces a skill's description, in its file or in a copy that a client can try."""

import difflib
import json
import re
from collections.abc import Mapping
from pathlib import Path

from ues.agents.skill_folders import copy_files
from ues.agents.skill_plugins import PluginFinder, copy_plugin
from ues.errors import InputError
from ues.files import read_bytes, write_atomically
from ues.skills.frontmatter import parse_frontmatter
from ues.skills.skill import Skill, keeps_name

_NEEDS_QUOTES = re.compile(r"^\W|:(?:\s|$)|\s#")


def with_description(skill: Skill, description: str) -> str:
    """The text of the skill's file with another description, and every other byte kept."""
    text = read_bytes(skill.file).decode()
    before = parse_frontmatter(text, skill.file)
    if (
        "description" not in before.entries
        or before.fields["description"].strip() != skill.description
    ):
        raise InputError(skill.file, "has changed, or its description cannot be found")
    entry = before.entries["description"]
    typed = entry.typed.rstrip("\n").split("\n")
    while len(typed) > 1 and typed[-1][:1] in ("", "#"):
        typed.pop()
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)
    start = entry.line - 1
    ending = lines[start].removeprefix(lines[start].rstrip("\r\n"))
    quoted = json.dumps(description, ensure_ascii=False)
    value = quoted if _NEEDS_QUOTES.search(description) else description
    lines[start : start + len(typed)] = [f"description: {value}{ending}"]
    edited = "".join(lines)
    if parse_frontmatter(edited, skill.file).fields != before.fields | {"description": description}:
        raise InputError(skill.file, "has frontmatter that cannot be edited safely")
    return edited


def description_diff(skill: Skill, description: str, shown_path: str) -> str:
    """A patch that `git apply` takes."""
    old = read_bytes(skill.file).decode().splitlines(keepends=True)
    new = with_description(skill, description).splitlines(keepends=True)
    return "".join(difflib.unified_diff(old, new, f"a/{shown_path}", f"b/{shown_path}", n=1))


def write_description(skill: Skill, description: str) -> None:
    file = skill.file.resolve()
    mode = file.stat().st_mode & 0o777
    write_atomically(file, with_description(skill, description).encode(), mode=mode)


def staged(
    skill: Skill, description: str, skills: Mapping[str, Path], folder: Path
) -> dict[str, Path]:
    """The folders of `skills`, with a copy in `folder` in place of the one that is edited."""
    plugin, siblings = next(
        (plugin, members)
        for plugin, members in PluginFinder().by_plugin(skills).items()
        if skill.name in members
    )
    if plugin:
        copies = copy_plugin(plugin, siblings, folder, trusted=True)
    else:
        source = siblings[skill.name]
        copies = {skill.name: folder / ("skills" if keeps_name(source) else "") / source.name}
        copy_files(skill.folder, copies[skill.name])
    write_atomically(copies[skill.name] / skill.file.name, with_description(skill, description))
    return {**skills, **copies}
