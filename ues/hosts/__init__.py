"""UES inside agent clients: installing, the OpenCode plugin and the MCP server."""
