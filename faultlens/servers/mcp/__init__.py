"""The server of `faultlens mcp`: the protocol, the processes that do the work, and the tools."""
