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


def short_definition(description: str, arguments: Json | Sequence[str]) -> Json | None:
    """A tool's short definition, or None unless the long one is known word for word.

    So no rule that a later OpenCode adds is lost.

    `arguments` is the JSON Schema, or only their names where version 1 shows no more.
    """
    if not (ours := _short_texts().get(fingerprint(description, arguments))):
        return None
    varying = {"subagents": ""} | {
        match.lastgroup: match[0] for match in _VARYING.finditer(description) if match.lastgroup
    }
    return {
        "description": ours["description"].format_map(varying),
        "input": _without_descriptions(arguments)
        if isinstance(arguments, dict)
        else {"type": "object", **ours["input"]},
    }


def short_instructions(instructions: str) -> str | None:
    """The short instructions, or None unless the long ones are known word for word."""
    return _short_texts().get(fingerprint(instructions, []), {}).get("instructions")


def _without_descriptions(schema: Json) -> Json:
    properties = {
        name: {key: value for key, value in shape.items() if key != "description"}
        for name, shape in schema["properties"].items()
    }
    return {key: schema[key] for key in schema if key != "$schema"} | {"properties": properties}


@cache
def _short_texts() -> dict[str, Json]:
    versions = tomllib.loads(read_text(Path(__file__).with_name("definitions.toml")))
    return {tool["replaces"]: tool for tools in versions.values() for tool in tools.values()}
