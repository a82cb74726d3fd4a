"""Shortens OpenCode's system prompt, which is sent with every request."""

import re

from ues.hosts.opencode.definitions import short_instructions
from ues.skills.skill import INSTALL_PREFIX

_OUR_SKILL = re.compile(
    rf"^  <skill>\n    <(?:id|name)>({INSTALL_PREFIX}[\w-]+)<.*\n(?:    <.*\n)*+  </skill>\n",
    re.MULTILINE,
)
_LIST_END = "</available_skills>"
_END_OF_INSTRUCTIONS = "\nYou are powered by the model named "
# Version 2 spells out what each of its own housekeeping tools returns.
_SIGNATURE = re.compile(
    r"^(  - tools\.opencode\.\w+\((?:\{\n(?:  .*\n)*+\})?\)): Promise<\{\n(?:  .*\n)*+\}>",
    re.MULTILINE,
)


def shorten_system_prompt(system: str) -> str:
    """Shorten OpenCode's own text, keeping each of its rules."""
    instructions, mark, rest = system.partition(_END_OF_INSTRUCTIONS)
    shorter = f"{short_instructions(instructions) or instructions}{mark}{rest}"
    return _SIGNATURE.sub(lambda call: "  " + " ".join(call[1].split()), shorter)


def with_names_only(system: str) -> str:
    """List the bundled skills by name only, since the router reads their descriptions."""
    names = _OUR_SKILL.findall(system)
    if not names or _LIST_END not in system:
        return system
    line = (
        "  These are attached to a prompt when they fit it, and can also be loaded by name: "
        f"{', '.join(names)}\n"
    )
    before, end, after = _OUR_SKILL.sub("", system).rpartition(_LIST_END)
    return f"{before}{line}{end}{after}"
