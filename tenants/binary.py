"""Statements for the paths that every search takes: prepared, and with binary parameters.

Planning a short query takes longer than running it, and the ORM longer still to write it.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar
from uuid import UUID
from weakref import WeakSet

import numpy as np
import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model, QuerySet
from numpy.typing import ArrayLike
from psycopg.adapt import Dumper
from psycopg.pq import Format

from tenants.scope import current_tenant

Params = Mapping[str, Any]
Row = TypeVar("Row", bound=Model)

_BIGINT = psycopg.postgres.types["int8"].oid
_UUID = psycopg.postgres.types["uuid"].oid
_TENANT = "%(tenant)s"
# For each connection. A tenant's searches use about a dozen.
PLANS_KEPT = 300
# Up to this many ids, one plan suits any of them.
FEW = 50

_adapted: WeakSet[psycopg.Connection[Any]] = WeakSet()


@dataclass(frozen=True, slots=True)
class Wire:
    """A value in PostgreSQL's binary format, for `%(name)b`. The statement says its type."""

    data: bytes


class _WireDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: Wire) -> bytes:
        return obj.data


def _array(element_type: int, count: int, elements: bytes) -> Wire:
    """One dimension, no nulls, counted from 1. Each element follows its length."""
    return Wire(struct.pack(">5I", 1, 0, element_type, count, 1) + elements)


def bigints(values: ArrayLike) -> Wire:
    elements = np.empty(np.size(values), [("length", ">i4"), ("value", ">i8")])
    elements["length"], elements["value"] = 8, values
    return _array(_BIGINT, len(elements), elements.tobytes())


def uuids(values: Iterable[UUID]) -> Wire:
    return raw_uuids(value.bytes for value in values)


def raw_uuids(values: Iterable[bytes]) -> Wire:
    elements = [b"\0\0\0\x10" + value for value in values]
    return _array(_UUID, len(elements), b"".join(elements))


class _Preparing(psycopg.Cursor[Any]):
    def execute(self, query: Any, params: Any = None, **options: Any) -> Any:
        return super().execute(query, params, **{"prepare": True, **options})


@contextmanager
def _cursor(*, prepare: bool) -> Iterator[Any]:
    # Django's own cursors write parameters into the statement. Its wrapper still counts the
    # queries and translates the errors.
    connection = connections[DEFAULT_DB_ALIAS]
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    if connection.connection not in _adapted:
        connection.connection.prepared_max = PLANS_KEPT
        connection.connection.adapters.register_dumper(Wire, _WireDumper)
        _adapted.add(connection.connection)
    with connection.wrap_database_errors:
        raw: Any = (_Preparing if prepare else psycopg.Cursor)(connection.connection)
    raw.format = Format.BINARY
    wrap = connection.make_debug_cursor if connection.queries_logged else connection.make_cursor
    with wrap(raw) as cursor:
        yield cursor


def _for_tenant(sql: str) -> str:
    """As a constant, the tenant lets a plan leave out the other tenants' partitions."""
    return sql.replace(_TENANT, str(current_tenant().pk)) if _TENANT in sql else sql


def fetch(sql: str, params: Params, *, prepare: bool = True) -> list[tuple[Any, ...]]:
    """Do not `prepare` a statement whose best plan depends on how much it is given."""
    with _cursor(prepare=prepare) as cursor:
        cursor.execute(_for_tenant(sql), params)
        return list(cursor.fetchall())


def execute(sql: str, params: Params, *, prepare: bool = False) -> int:
    with _cursor(prepare=prepare) as cursor:
        cursor.execute(_for_tenant(sql), params)
        return int(cursor.rowcount)


def execute_many(sql: str, rows: Iterable[Params]) -> None:
    with _cursor(prepare=False) as cursor:
        cursor.executemany(_for_tenant(sql), rows)


class _Reader:
    """Makes one model's instances from its columns of a row, with those that it selects along."""

    def __init__(self, compiler: Any, selected: Mapping[str, Any]) -> None:
        self._model, places = selected["model"], selected["select_fields"]
        self._columns = slice(places[0], places[-1] + 1)
        columns = [column for column, *_ in compiler.select[self._columns]]
        self._names = [column.target.attname for column in columns]
        self._key = places[self._names.index(self._model._meta.pk.attname)]
        self._converters = compiler.get_converters(columns)
        self._related = [
            (info["local_setter"], _Reader(compiler, info))
            for info in selected.get("related_klass_infos", ())
        ]

    def read(self, row: tuple[Any, ...], seen: dict[Any, Any]) -> Any:
        key = (self, row[self._key])
        if row[self._key] is not None and key not in seen:
            values = list(row[self._columns])
            for place, (converters, column) in self._converters.items():
                for convert in converters:
                    values[place] = convert(values[place], column, None)
            seen[key] = self._model.from_db(DEFAULT_DB_ALIAS, self._names, values)
            for attach, reader in self._related:
                attach(seen[key], reader.read(row, seen))
        return seen.get(key)


class Loader(Generic[Row]):
    """Reads instances through a queryset that is compiled once. It has no filter and no JSON."""

    def __init__(self, rows: QuerySet[Row], where: str) -> None:
        self._rows = rows
        self._where = where

    @cached_property
    def _compiled(self) -> tuple[str, _Reader]:
        compiler: Any = self._rows.query.chain().get_compiler(DEFAULT_DB_ALIAS)
        sql = f"{compiler.as_sql()[0]} WHERE {self._where}"
        return sql, _Reader(compiler, compiler.klass_info)

    def load(self, **params: Any) -> list[Row]:
        sql, reader = self._compiled
        seen: dict[Any, Any] = {}
        return [reader.read(row, seen) for row in fetch(sql, params)]
