"""A typed client of memgov's HTTP API. It needs httpx, and neither Django nor a database."""

from memgov.client.calls import Client
from memgov.client.shapes import Context, Erasure, Hit, Memory, NewMemory, Recall
from memgov.client.transport import MemgovError

__all__ = ["Client", "Context", "Erasure", "Hit", "MemgovError", "Memory", "NewMemory", "Recall"]
