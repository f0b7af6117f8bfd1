"""The HTTP API: thin, over the services."""
