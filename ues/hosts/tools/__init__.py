"""The helper tools, as the OpenCode plugin and the MCP server both offer them."""
