"""The helper tools over MCP, on standard input and output."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ues.errors import UesError
from ues.hosts.tools.table import TOOLS, tool_named
from ues.hosts.tools.tool import Call


def serve(root: Path) -> None:
    async def run() -> None:
        server = build(root)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)


def build(root: Path) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=tool.name,
                    description=tool.description,
                    input_schema=tool.schema(),
                    annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
                )
                for tool in TOOLS
            ]
        )

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            tool = tool_named(params.name)
        except UesError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from error
        call = Call(root.resolve())
        try:
            reply = await anyio.to_thread.run_sync(
                tool.run, call, params.arguments, abandon_on_cancel=True
            )
        finally:
            call.cancelled.set()
        return types.CallToolResult(
            content=[types.TextContent(text=reply.text)], is_error=reply.is_error
        )

    return Server(
        "ues", version=version("pytest-ues"), on_list_tools=list_tools, on_call_tool=call_tool
    )
