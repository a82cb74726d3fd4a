"""One tool that stands for the seldom used helper tools, and costs a sixth of their definitions."""

import json
from collections.abc import Iterable
from typing import Any

from ues.context.tools import FETCH
from ues.hosts.tools.table import TOOLS, tool_named
from ues.hosts.tools.tool import Tool

PREFIX = "ues_"
GATEWAY = "ues_tool"
GATEWAY_TOOLS = {PREFIX + tool.name: tool for tool in TOOLS if tool.name != FETCH}


def definition(names: Iterable[str] = GATEWAY_TOOLS) -> dict[str, Any]:
    listed = " ".join(f"{name}({_required(GATEWAY_TOOLS[name])})" for name in names)
    return {
        "description": f"Call a helper tool; omit arguments to have it described. {listed}",
        "input": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
            "required": ["name"],
        },
    }


def unwrapped(name: str, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The tool and arguments behind a gateway call. A request for a description is unchanged."""
    if name != GATEWAY or not isinstance(arguments.get("arguments"), dict):
        return name, arguments
    return PREFIX + str(arguments.get("name")).removeprefix(PREFIX), arguments["arguments"]


def described(name: str) -> str:
    tool = tool_named(name.removeprefix(PREFIX))
    return f"{tool.description} Its arguments: {json.dumps(tool.schema())}"


def _required(tool: Tool[Any]) -> str:
    fields = tool.arguments.model_fields
    return ",".join(field.alias or name for name, field in fields.items() if field.is_required())
