"""The tools that a request offers, as a chat API wants them described."""

from collections.abc import Iterable
from typing import Any

FETCH = "evidence_get"
SKILL = "skill"


def tool_schema(name: str, description: str, /, **parameters: str) -> dict[str, Any]:
    """A parameter is given as its JSON type, followed by `?` if it is optional."""
    schema = {
        "type": "object",
        "properties": {key: {"type": kind.rstrip("?")} for key, kind in parameters.items()},
        "required": [key for key, kind in parameters.items() if not kind.endswith("?")],
    }
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


_TOOLS = [
    tool_schema(
        "read",
        "Read a file, or `limit` lines of it from line `offset`.",
        path="string",
        offset="integer?",
        limit="integer?",
    ),
    tool_schema(
        "edit",
        "Replace `old`, which must be in the file exactly once, with `new`.",
        path="string",
        old="string",
        new="string",
    ),
    tool_schema("write", "Create or overwrite a file.", path="string", content="string"),
    tool_schema("bash", "Run a shell command in the repository.", command="string"),
    tool_schema(
        "grep", "Find the lines that match a regular expression.", pattern="string", path="string?"
    ),
    tool_schema("glob", "List the files that match a pattern.", pattern="string", path="string?"),
    tool_schema(SKILL, "Load the instructions of a listed skill.", name="string"),
    tool_schema(
        FETCH,
        "Fetch the text behind an evidence reference, from byte `start`.",
        ref="string",
        start="integer?",
    ),
]


def tool_set(names: Iterable[str]) -> list[dict[str, Any]]:
    """Always in the same order, since the tools are part of the stable prefix."""
    wanted = set(names)
    return [tool for tool in _TOOLS if tool["function"]["name"] in wanted]
