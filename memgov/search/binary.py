"""Statements with binary parameters: as text, a vector costs more to send than to search."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import numpy as np
import psycopg
from django.db import connection
from numpy.typing import ArrayLike
from psycopg.adapt import Dumper
from psycopg.pq import Format

from memgov.search.embedding import Vectors
from tenants.scope import current_tenant

Params = Mapping[str, Any]

_BIGINT = psycopg.postgres.types["int8"].oid
_UUID = psycopg.postgres.types["uuid"].oid


@dataclass(frozen=True, slots=True)
class Wire:
    """A value in PostgreSQL's binary format. The statement says which type it is."""

    data: bytes


class _WireDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: Wire) -> bytes:
        return obj.data


def halfvec(vector: Vectors) -> Wire:
    return Wire(struct.pack(">HH", len(vector), 0) + vector.astype(">f2").tobytes())


def sign_bits(vector: Vectors) -> Wire:
    return Wire(struct.pack(">I", len(vector)) + np.packbits(vector > 0).tobytes())


def _array(element_type: int, count: int, elements: bytes) -> Wire:
    """One dimension, no nulls, counted from 1. Each element follows its length."""
    return Wire(struct.pack(">5I", 1, 0, element_type, count, 1) + elements)


def bigints(values: ArrayLike) -> Wire:
    elements = np.empty(np.size(values), [("length", ">i4"), ("value", ">i8")])
    elements["length"], elements["value"] = 8, values
    return _array(_BIGINT, len(elements), elements.tobytes())


def uuids(values: Iterable[UUID]) -> Wire:
    elements = [b"\0\0\0\x10" + value.bytes for value in values]
    return _array(_UUID, len(elements), b"".join(elements))


@contextmanager
def _cursor() -> Iterator[Any]:
    # Django's own cursors write parameters into the statement. Its wrapper still counts the
    # queries and translates the errors.
    raw = psycopg.Cursor(connection.connection)
    raw.format = Format.BINARY
    raw.adapters.register_dumper(Wire, _WireDumper)
    wrap = connection.make_debug_cursor if connection.queries_logged else connection.make_cursor
    with wrap(raw) as cursor:  # type: ignore[arg-type]
        yield cursor


def _for_tenant(sql: str) -> str:
    """As a constant, the tenant lets the planner leave out fifteen of sixteen partitions."""
    return sql.replace("%(tenant)s", str(current_tenant().pk))


def fetch(sql: str, params: Params) -> list[tuple[Any, ...]]:
    with _cursor() as cursor:
        cursor.execute(_for_tenant(sql), params)
        return list(cursor.fetchall())


def execute(sql: str, params: Params) -> int:
    with _cursor() as cursor:
        cursor.execute(_for_tenant(sql), params)
        return int(cursor.rowcount)


def execute_many(sql: str, rows: Iterable[Params]) -> None:
    with _cursor() as cursor:
        cursor.executemany(_for_tenant(sql), rows)
