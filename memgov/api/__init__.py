"""The HTTP entry point: memgov's own API, mem0's routes and MCP."""
