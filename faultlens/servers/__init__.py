"""The ways in for other programs: the MCP server and the pytest plug-in."""
