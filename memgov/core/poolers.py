"""Tells whether a connection goes through a pooler, such as PgBouncer."""

from typing import Any
from weakref import WeakKeyDictionary

import psycopg

_known: WeakKeyDictionary[psycopg.Connection[Any], bool] = WeakKeyDictionary()


def is_pooled(connection: psycopg.Connection[Any]) -> bool:
    """A pooler makes up the process id that it greets a client with, so that differs."""
    if connection not in _known:
        [(process,)] = connection.execute("SELECT pg_backend_pid()", prepare=False)
        _known[connection] = process != connection.info.backend_pid
    return _known[connection]
