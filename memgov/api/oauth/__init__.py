"""OAuth 2.1 for MCP hosts: discovery, client registration, and tokens."""
