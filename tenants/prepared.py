"""Short statements, prepared once on each connection and run straight through libpq.

A search runs nine of them, and a cursor takes several times as long as the server does for each.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import psycopg
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, OperationalError, connections
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ConnStatus, ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGconn, PGresult

# For each connection. Filters make statements without end, and those past this are not prepared.
MOST_STATEMENTS = 300

_PLACEHOLDER = re.compile(r"%%|%\((\w+)\)([sb])")


class Result(NamedTuple):
    rows: list[tuple[Any, ...]]
    changed: int


class _Statement:
    def __init__(self, connection: psycopg.Connection[Any], sql: str) -> None:
        formats: dict[str, PyFormat] = {}

        def numbered(match: re.Match[str]) -> str:
            if not match[1]:
                return "%"
            formats.setdefault(match[1], PyFormat(match[2]))
            return f"${list(formats).index(match[1]) + 1}"

        self.text = _PLACEHOLDER.sub(numbered, sql).encode()
        self.names, self.formats = list(formats), list(formats.values())
        self.transformer = Transformer(connection)
        # Its name on the server, for each set of types that it was given.
        self.prepared: dict[tuple[int, ...], bytes] = {}
        # The name whose columns the transformer has loaders for.
        self.loads: bytes | None = None


class _Statements(dict[str, _Statement]):
    prepared = 0


_of_connection: WeakKeyDictionary[Any, tuple[PGconn, _Statements]] = WeakKeyDictionary()


def _checked(link: PGconn, result: PGresult) -> PGresult:
    if result.status != ExecStatus.FATAL_ERROR:
        return result
    if link.status == ConnStatus.BAD:
        raise psycopg.OperationalError("The connection to the database is lost.")
    raise error_from_result(result)


def _send(connection: Any, sql: str, params: Mapping[str, Any]) -> Result:
    link = connection.connection.pgconn
    known = _of_connection.get(connection)
    if known is None or known[0] is not link:
        known = _of_connection[connection] = (link, _Statements())
    statements = known[1]
    statement = statements.get(sql) or _Statement(connection.connection, sql)
    adapt = statement.transformer
    values = adapt.dump_sequence([params[name] for name in statement.names], statement.formats)
    types = adapt.types or ()
    if not connection.autocommit and link.transaction_status == TransactionStatus.IDLE:
        _checked(link, link.exec_(b"BEGIN"))
    name = statement.prepared.get(types)
    if not name and settings.MEMGOV_PREPARED_STATEMENTS and statements.prepared < MOST_STATEMENTS:
        name = b"memgov_%d" % statements.prepared
        _checked(link, link.prepare(name, statement.text, types))
        statements[sql], statement.prepared[types] = statement, name
        statements.prepared += 1
    result = _checked(
        link,
        link.exec_prepared(name, values, adapt.formats, Format.BINARY)
        if name
        else link.exec_params(statement.text, values, types, adapt.formats, Format.BINARY),
    )
    adapt.set_pgresult(result, set_loaders=not name or name != statement.loads)
    statement.loads = name
    found = Result(adapt.load_rows(0, result.ntuples, tuple), result.command_tuples or 0)
    result.clear()
    return found


def run(sql: str, params: Mapping[str, Any]) -> Result:
    """Outside a transaction it may only read, since it is tried again on a new connection."""
    connection: Any = connections[DEFAULT_DB_ALIAS]
    if connection.queries_logged:
        connection.queries_log.append({"sql": sql, "time": "0"})
    if connection.connection and not connection.health_check_done and connection.autocommit:
        # A request's first statement stands in for Django's check of a kept connection.
        connection.health_check_done = True
        with suppress(OperationalError), connection.wrap_database_errors:
            return _send(connection, sql, params)
        connection.close()
    if connection.connection is None:
        connection.ensure_connection()
    with connection.wrap_database_errors:
        return _send(connection, sql, params)


def set_for_transaction(values: Mapping[str, int]) -> None:
    """In the same trip as the transaction's start, if it has not started."""
    connection: Any = connections[DEFAULT_DB_ALIAS]
    connection.validate_no_broken_transaction()
    link = connection.connection.pgconn
    commands = ["BEGIN"] if link.transaction_status == TransactionStatus.IDLE else []
    commands += [f"SET LOCAL {name} = {value:d}" for name, value in values.items()]
    with connection.wrap_database_errors:
        _checked(link, link.exec_(";".join(commands).encode()))
