"""Short wording for OpenCode's own tools and instructions, which are sent with every request."""

import json
import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ues.files import read_text
from ues.hashing import content_digest

Json = dict[str, Any]

# What depends on the machine, the settings or the agent, and is carried over.
_VARYING = re.compile(
    r"(?<=OS: )(?P<system>\w+)(?=, Shell)|(?<=run on )(?P<platform>\w+ using [\w.]+)(?=\. )"
    r"|(?<=Use `)(?P<scratch>[^`\n]+)(?=` for temporary)|(?<=, Shell: )(?P<shell>[\w.]+)"
    r"|(?<=time out after )(?P<timeout>\d+)|(?<=exceeds )\d+ lines or \d+"
    r"|(?P<subagents>\n\nAvailable subagents:\n(?s:.*))"
)


def fingerprint(description: str, arguments: Json | Sequence[str]) -> str:
    fixed = json.dumps([_VARYING.sub("", description), arguments], sort_keys=True)
    return content_digest(fixed)[:12]


def in_short(description: str, arguments: Json | Sequence[str]) -> Json | None:
    """None unless this very definition is known, so that no rule of a later OpenCode is lost.

    `arguments` is the JSON Schema, or only their names where version 1 shows no more.
    """
    if not (ours := _wording().get(fingerprint(description, arguments))):
        return None
    varying = {"subagents": ""} | {
        match.lastgroup: match[0] for match in _VARYING.finditer(description) if match.lastgroup
    }
    return {
        "description": ours["description"].format_map(varying),
        "input": _undescribed(arguments)
        if isinstance(arguments, dict)
        else {"type": "object", **ours["input"]},
    }


def short_instructions(instructions: str) -> str | None:
    """None unless these very instructions are known."""
    return _wording().get(fingerprint(instructions, []), {}).get("instructions")


def _undescribed(schema: Json) -> Json:
    properties = {
        name: {key: value for key, value in shape.items() if key != "description"}
        for name, shape in schema["properties"].items()
    }
    return {key: schema[key] for key in schema if key != "$schema"} | {"properties": properties}


@cache
def _wording() -> dict[str, Json]:
    versions = tomllib.loads(read_text(Path(__file__).with_name("definitions.toml")))
    return {tool["replaces"]: tool for tools in versions.values() for tool in tools.values()}
