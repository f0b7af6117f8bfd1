"""Run SQL with psycopg's server-side, binary parameters, and optionally as a prepared statement.

Django's own cursors write each value into the statement as text. That is slow for vectors and long
arrays, and such a statement cannot be prepared. Write `%(name)b` for a list or a `HalfVector`, with
a cast to its type. `%(tenant)s` is always the tenant in scope.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any
from uuid import uuid4

import psycopg
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model, QuerySet
from pgvector import HalfVector
from pgvector.psycopg.halfvec import HalfVectorBinaryDumper
from psycopg.pq import Format

from memgov.core.poolers import is_pooled
from tenants.scope import current_tenant_id

Params = Mapping[str, Any]

# Up to this many ids, one query plan suits any of them.
MAX_PREPARED_IDS = 50


@contextmanager
def _cursor(*, prepare: bool) -> Iterator[Any]:
    """Open a psycopg cursor inside Django's wrapper, which logs queries and translates errors."""
    connection = connections[DEFAULT_DB_ALIAS]
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    driver = connection.connection
    with connection.wrap_database_errors:
        raw: Any = psycopg.Cursor(driver)
        # A pooler gives the next transaction another session, which lacks the statement.
        may_prepare = settings.MEMGOV_PREPARED_STATEMENTS and not is_pooled(driver)
    raw.format = Format.BINARY
    raw.adapters.register_dumper(HalfVector, HalfVectorBinaryDumper)
    wrap = connection.make_debug_cursor if connection.queries_logged else connection.make_cursor
    # Set for this cursor only, or psycopg would also keep the text of each of the ORM's queries.
    driver.prepare_threshold = 0 if prepare and may_prepare else None
    try:
        with wrap(raw) as cursor:
            yield cursor
    finally:
        driver.prepare_threshold = None


def _with_tenant(params: Params) -> Params:
    return {"tenant": current_tenant_id(), **params}


def fetch(sql: str, params: Params, *, prepare: bool = True) -> list[tuple[Any, ...]]:
    """Run a query and return its rows.

    Do not `prepare` one whose best plan depends on its parameters, as on a partitioned table.
    """
    with _cursor(prepare=prepare) as cursor:
        cursor.execute(sql, _with_tenant(params))
        return list(cursor.fetchall())


def stream(sql: str, params: Params, page_size: int) -> Iterator[list[tuple[Any, ...]]]:
    """Yield a query's rows a page at a time, from one snapshot. It needs a transaction."""
    name = f"pages_{uuid4().hex}"
    execute(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}", params)
    while page := fetch(f"FETCH {page_size:d} FROM {name}", {}, prepare=False):
        yield page
    execute(f"CLOSE {name}", {})


def execute(sql: str, params: Params, *, prepare: bool = False) -> int:
    """Run a statement and return the number of rows that it changed."""
    with _cursor(prepare=prepare) as cursor:
        cursor.execute(sql, _with_tenant(params))
        return int(cursor.rowcount)


def execute_many(sql: str, rows: Iterable[Params]) -> None:
    """Run a statement once for each set of parameters, in one pipeline."""
    with _cursor(prepare=False) as cursor:
        cursor.executemany(sql, map(_with_tenant, rows))


@dataclass(frozen=True)
class Parameter:
    """In a `RawSQL`, a value that is given each time a `Compiled` query runs."""

    name: str


@dataclass(frozen=True)
class Compiled:
    """A queryset's SQL, to be cached. The ORM takes longer to write it than PostgreSQL to run it.

    Leave the tenant to row security, or the SQL would suit only one.
    """

    sql: str
    params: Params

    @classmethod
    def of(cls, queryset: QuerySet[Any, Any]) -> "Compiled":
        sql, values = queryset.query.sql_with_params()
        named = [
            (value.name if isinstance(value, Parameter) else f"_{number}", value)
            for number, value in enumerate(values)
        ]
        sql = sql.replace("%%", "%%%%") % tuple(f"%({name})s" for name, _ in named)
        return cls(sql, {name: v for name, v in named if not isinstance(v, Parameter)})


def columns(*models: type[Model]) -> str:
    """Return the select list that `fetch_instances` expects for these models."""
    return ", ".join(
        f'{model._meta.db_table}."{field.column}"'
        for model in models
        for field in model._meta.concrete_fields
    )


def fetch_instances(sql: str, params: Params, *models: type[Model]) -> list[list[Any]]:
    """Run a prepared query that selects `columns(*models)`, and build one of each model per row.

    A model that an outer join did not match is None. Use it only where every request passes: there,
    the ORM takes several times longer to write a join than PostgreSQL takes to run it.
    """
    # Rows often repeat a joined row, such as their subject, which is then built once.
    built: dict[tuple[type[Model], Any], Model] = {}
    connection = connections[DEFAULT_DB_ALIAS]

    def instance(model: type[Model], row: Iterator[Any]) -> Model | None:
        names, pk_index, converters = _layout(model)
        values = list(islice(row, len(names)))
        if (pk := values[pk_index]) is not None and (model, pk) not in built:
            for index, convert in converters.items():
                values[index] = convert(values[index], None, connection)
            built[model, pk] = model.from_db(DEFAULT_DB_ALIAS, names, values)
        return built.get((model, pk))

    return [[instance(model, row) for model in models] for row in map(iter, fetch(sql, params))]


@cache
def _layout(model: type[Model]) -> tuple[list[str], int, dict[int, Any]]:
    """Return a model's field names, its primary key's index, and its converters by index."""
    fields: Any = model._meta.concrete_fields
    converters = {n: f.from_db_value for n, f in enumerate(fields) if hasattr(f, "from_db_value")}
    return [field.attname for field in fields], fields.index(model._meta.pk), converters
