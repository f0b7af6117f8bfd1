"""A typed client of memgov's HTTP API. It needs httpx, and neither Django nor a database."""

from memgov.client.api import Client
from memgov.client.async_api import AsyncClient
from memgov.client.transport import MemgovError
from memgov.client.types import Context, Erasure, Hit, Memory, NewMemory, Recall

__all__ = [
    "AsyncClient",
    "Client",
    "Context",
    "Erasure",
    "Hit",
    "MemgovError",
    "Memory",
    "NewMemory",
    "Recall",
]
