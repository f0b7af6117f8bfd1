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

import numpy as np
import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.signals import connection_created
from django.db.models import Model, QuerySet
from django.db.models.base import ModelState
from numpy.typing import ArrayLike
from psycopg.adapt import Dumper
from psycopg.pq import Format

from tenants import prepared
from tenants.scope import current_tenant_id

Params = Mapping[str, Any]
Row = TypeVar("Row", bound=Model)

_BIGINT = psycopg.postgres.types["int8"].oid
_FLOAT = psycopg.postgres.types["float8"].oid
_UUID = psycopg.postgres.types["uuid"].oid
# Up to this many ids, one plan suits any of them.
FEW = 50


@dataclass(frozen=True, slots=True)
class Wire:
    """A value in PostgreSQL's binary format, for `%(name)b`. The statement says its type."""

    data: bytes


class _WireDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: Wire) -> bytes:
        return obj.data


def _adapt(connection: Any, **_: Any) -> None:
    if connection.connection:
        connection.connection.adapters.register_dumper(Wire, _WireDumper)


connection_created.connect(_adapt)
for _open in connections.all(initialized_only=True):
    _adapt(_open)


def _array(element_type: int, count: int, elements: bytes) -> Wire:
    """One dimension, no nulls, counted from 1. Each element follows its length."""
    return Wire(struct.pack(">5I", 1, 0, element_type, count, 1) + elements)


def _numbers(element_type: int, layout: str, values: ArrayLike) -> Wire:
    elements = np.empty(np.size(values), [("length", ">i4"), ("value", layout)])
    elements["length"], elements["value"] = 8, values
    return _array(element_type, len(elements), elements.tobytes())


def bigints(values: ArrayLike) -> Wire:
    return _numbers(_BIGINT, ">i8", values)


def floats(values: ArrayLike) -> Wire:
    return _numbers(_FLOAT, ">f8", values)


def uuids(values: Iterable[UUID]) -> Wire:
    return raw_uuids(value.bytes for value in values)


def raw_uuids(values: Iterable[bytes]) -> Wire:
    elements = [b"\0\0\0\x10" + value for value in values]
    return _array(_UUID, len(elements), b"".join(elements))


@contextmanager
def _cursor() -> Iterator[Any]:
    # Django's own cursors write parameters into the statement. Its wrapper still counts the
    # queries and translates the errors.
    connection = connections[DEFAULT_DB_ALIAS]
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    with connection.wrap_database_errors:
        raw: Any = psycopg.Cursor(connection.connection)
    raw.format = Format.BINARY
    wrap = connection.make_debug_cursor if connection.queries_logged else connection.make_cursor
    with wrap(raw) as cursor:
        yield cursor


def _bound(params: Params) -> Params:
    return {"tenant": current_tenant_id(), **params}


def fetch(sql: str, params: Params, *, prepare: bool = True) -> list[tuple[Any, ...]]:
    """`%(tenant)s` is the tenant in scope.

    Do not `prepare` a statement that may take long, or whose best plan depends on what it is
    given, as that of a partitioned table does.
    """
    if prepare:
        return prepared.run(sql, _bound(params)).rows
    with _cursor() as cursor:
        cursor.execute(sql, _bound(params))
        return list(cursor.fetchall())


def execute(sql: str, params: Params, *, prepare: bool = False) -> int:
    if prepare:
        return prepared.run(sql, _bound(params)).changed
    with _cursor() as cursor:
        cursor.execute(sql, _bound(params))
        return int(cursor.rowcount)


def execute_many(sql: str, rows: Iterable[Params]) -> None:
    with _cursor() as cursor:
        cursor.executemany(sql, map(_bound, rows))


class _Reader:
    """Makes one model's instances from its columns of a row, with those that it selects along."""

    def __init__(self, compiler: Any, selected: Mapping[str, Any]) -> None:
        self._model, places = selected["model"], selected["select_fields"]
        self._columns = slice(places[0], places[-1] + 1)
        columns = [column for column, *_ in compiler.select[self._columns]]
        self._names = [column.target.attname for column in columns]
        self._key = places[self._names.index(self._model._meta.pk.attname)]
        self._converters = [
            (self._names[place], convert, column)
            for place, (converters, column) in compiler.get_converters(columns).items()
            for convert in converters
        ]
        self._related = [
            (info["local_setter"], _Reader(compiler, info))
            for info in selected.get("related_klass_infos", ())
        ]

    def read(self, row: tuple[Any, ...], seen: dict[Any, Any]) -> Any:
        if row[self._key] is None:
            return None
        if known := seen.get(key := (self, row[self._key])):
            return known
        # Made as unpickling does, which is several times quicker than the constructor.
        instance = seen[key] = object.__new__(self._model)
        values, state = vars(instance), ModelState()
        state.db, state.adding = DEFAULT_DB_ALIAS, False
        values.update(zip(self._names, row[self._columns], strict=True), _state=state)
        for name, convert, column in self._converters:
            values[name] = convert(values[name], column, None)
        for attach, reader in self._related:
            attach(instance, reader.read(row, seen))
        return instance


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
