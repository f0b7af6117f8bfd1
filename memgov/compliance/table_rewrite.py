"""Rewrites a table into new files while requests go on.

A small table is rewritten under a lock, in milliseconds. A large one gets a twin, which a trigger
keeps up to date while the rows are copied, and which then takes its place. No step waits long for
a lock, because all requests queue behind one that does. Each lock and setting lasts for one
transaction.
"""

import json
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import Any

from django.db import (
    DEFAULT_DB_ALIAS,
    DatabaseError,
    InternalError,
    NotSupportedError,
    ProgrammingError,
    connections,
    transaction,
)
from psycopg import errors

from memgov.compliance.table_definition import DESCRIBE, MIRROR, SCHEMA, Definition
from memgov.core.errors import BusyError

logger = logging.getLogger(__name__)

# With its indexes.
SMALL_TABLE_BYTES = 1_000_000
MAX_LOCK_WAIT_SECONDS = 0.08
RETRY_PAUSE_SECONDS = 0.3
GIVE_UP_SECONDS = 120.0
# How long one step of the copy should lock its rows.
COPY_STEP_SECONDS = 0.025
SNAPSHOT_WAIT_SECONDS = 60.0
# The advisory lock of `without_rewrites`.
_LOCK_ID = 0x6D67_7363

# Whether anything could still see, or write about, rows that were deleted before the given point.
_OLDER_TRANSACTION_EXISTS = f"""
SELECT EXISTS (
    SELECT FROM pg_stat_activity
    WHERE (datname = current_database() OR datname IS NULL)
      AND backend_type IS DISTINCT FROM 'autovacuum worker'
      AND (greatest(age(backend_xmin), age(backend_xid)) >= age(%(xid)s::xid)
           OR datname IS NOT NULL AND xact_start < %(at)s AND pid NOT IN (
               SELECT pid FROM pg_locks
               WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (0, {_LOCK_ID}, 1)
           ))
) OR EXISTS (SELECT FROM pg_replication_slots WHERE age(xmin) >= age(%(xid)s::xid))
  OR EXISTS (SELECT FROM pg_prepared_xacts WHERE age(transaction) >= age(%(xid)s::xid))
"""

# A twin needs a role that sees every row. Logical replication would lose track of the table.
_FACTS = """
SELECT pg_has_role(relowner, 'USAGE'), pg_total_relation_size(oid),
    NOT row_security_active(oid) AND has_database_privilege(current_database(), 'CREATE')
        AND NOT EXISTS (SELECT FROM pg_publication),
    (SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = c.oid AND indisprimary)
FROM pg_class c WHERE oid = %s::regclass
"""
_NOT_VALIDATED = """
SELECT format('ALTER TABLE %s VALIDATE CONSTRAINT %I', conrelid::regclass, conname)
FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
WHERE contype = 'f' AND NOT convalidated AND connamespace = 'public'::regnamespace
    AND pg_has_role(relowner, 'USAGE')
"""


class Result(Enum):
    REWRITTEN = auto()
    # It is large, and requests waited while it was rewritten.
    REWRITTEN_UNDER_LOCK = auto()
    NOT_OWNER = auto()
    TABLE_BUSY = auto()
    OLD_TRANSACTION = auto()


class _NotTheSameError(Exception):
    """The twin differs from its table."""


def _alias() -> str:
    return "owner" if "owner" in connections else DEFAULT_DB_ALIAS


def run(sql: str, params: Any = None) -> list[tuple[Any, ...]]:
    """Run SQL as the tables' owner, and return any rows."""
    with connections[_alias()].cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if cursor.description else []


def wait_for_older_transactions() -> bool:
    """Wait for all older transactions to end, and return whether they did."""
    [(xid, at)] = run("SELECT pg_current_xact_id()::xid::text, now()")
    deadline = time.monotonic() + SNAPSHOT_WAIT_SECONDS
    while run(_OLDER_TRANSACTION_EXISTS, {"xid": xid, "at": at})[0][0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


@contextmanager
def _advisory_lock(function: str) -> Iterator[None]:
    """Wait for the lock, and hold it in a transaction of its own, which keeps no snapshot."""
    with closing(connections.create_connection(_alias())) as holder, holder.cursor() as cursor:
        while True:
            cursor.execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0")
            cursor.execute(f"SELECT {function}({_LOCK_ID})")
            if cursor.fetchone()[0]:
                break
            cursor.execute("ROLLBACK")
            time.sleep(1)
        yield


@contextmanager
def rewriting() -> Iterator[None]:
    """Wait for any other scrub, backup or migration, and keep them out."""
    with _advisory_lock("pg_try_advisory_xact_lock"):
        yield


@contextmanager
def without_rewrites() -> Iterator[None]:
    """Wait for any scrub, keep the next one out, and remove what an interrupted one left."""
    with _advisory_lock("pg_try_advisory_xact_lock_shared"):
        _clean_up()
        yield


def _is_lock_error(error: DatabaseError) -> bool:
    return isinstance(error.__cause__, errors.LockNotAvailable | errors.DeadlockDetected)


def _retrying(attempt: Callable[[], object]) -> None:
    """Make an attempt, which is one transaction, until it gets its locks."""
    deadline = time.monotonic() + GIVE_UP_SECONDS
    while True:
        try:
            with transaction.atomic(_alias()):
                attempt()
        except DatabaseError as error:
            if not _is_lock_error(error):
                raise
            if time.monotonic() > deadline:
                raise BusyError("A table stayed locked for too long. Try again.") from None
            time.sleep(RETRY_PAUSE_SECONDS)
        else:
            return


def _exclusively(tables: Sequence[str], work: Callable[[], object]) -> None:
    """Do some work in one transaction, with these tables locked."""
    order = list(tables)

    def attempt() -> None:
        # No request waits for this lock. Waiting over a second for it makes autovacuum give way.
        only = ", ".join(f"ONLY {table}" for table in order)
        run(f"SET LOCAL lock_timeout = '3s'; LOCK {only} IN SHARE UPDATE EXCLUSIVE MODE")
        deadline = time.monotonic() + MAX_LOCK_WAIT_SECONDS
        for table in list(order):
            left = max(1, math.ceil(1000 * (deadline - time.monotonic())))
            try:
                run(f"SET LOCAL lock_timeout = {left}; LOCK ONLY {table}")
            except DatabaseError:
                # Its holder may be waiting for a table that is locked here, so it goes first.
                order.insert(0, order.pop(order.index(table)))
                raise
        work()

    _retrying(attempt)


def _run_all(statements: Sequence[str]) -> None:
    run("; ".join(statements))


def _describe(table: str) -> Definition:
    return Definition(**json.loads(run(DESCRIBE, [table])[0][0]))


def _clean_up() -> None:
    """Drop any twin with its trigger, and validate the foreign keys that a swap made anew."""
    if run(
        "SELECT 1 FROM pg_namespace WHERE nspname = %s AND pg_has_role(nspowner, 'USAGE')", [SCHEMA]
    ):
        mirrored = run("SELECT tgrelid::regclass::text FROM pg_trigger WHERE tgname = %s", [MIRROR])
        drop = partial(run, f"DROP SCHEMA IF EXISTS {SCHEMA} CASCADE")
        if mirrored:
            _exclusively([table for (table,) in mirrored], drop)
        else:
            drop()
    for (statement,) in run(_NOT_VALIDATED):
        run(statement)


def _copy_rows(table: Definition) -> None:
    """Copy the rows from before the trigger, and rest for as long as each step took."""
    [(pages,)] = run(
        "SELECT pg_relation_size(%s) / current_setting('block_size')::int", [table.table]
    )
    first, step = 0, 1
    while first < pages:
        started = time.monotonic()
        # With row security off, a role that it binds gets an error instead of fewer rows.
        settings = ["SET LOCAL row_security = off", "SET LOCAL synchronous_commit = off"]
        _retrying(partial(_run_all, [*settings, table.copy_pages(first, first + step)]))
        seconds, first = time.monotonic() - started, first + step
        step = max(1, min(2 * step, 256, int(step * COPY_STEP_SECONDS / max(seconds, 1e-4))))
        time.sleep(min(seconds, COPY_STEP_SECONDS))


def _check_rows(table: Definition) -> None:
    keys = f"count(*), sum(hash_record_extended(ROW({', '.join(table.key)}), 0))"
    both = f"SELECT {keys} FROM {table.table} UNION ALL SELECT {keys} FROM {table.twin}"
    with transaction.atomic(_alias()):
        run("SET LOCAL max_parallel_workers_per_gather = 0")
        original, twin = run(both)
    if original != twin:
        raise _NotTheSameError


def _swap(table: Definition) -> None:
    if _describe(table.table) != table:
        raise _NotTheSameError
    _run_all(table.replace_with_twin())
    # The indexes were made from this text, but PostgreSQL may word their conditions differently.
    if replace(_describe(table.table), indexes=table.indexes) != table:
        raise _NotTheSameError


def _rewrite_through_twin(relation: str) -> Result:
    table = _describe(relation)
    with transaction.atomic(_alias()):
        _run_all(table.create_twin())
    _exclusively([table.table], partial(_run_all, table.start_mirroring()))
    _copy_rows(table)
    _check_rows(table)
    run(f"VACUUM (ANALYZE, TRUNCATE false, PARALLEL 0) {table.twin}")
    # A snapshot from before the copy ended would find rows missing in the twin.
    if not wait_for_older_transactions():
        return Result.OLD_TRANSACTION
    _exclusively([*table.related, table.table, table.twin], partial(_swap, table))
    return Result.REWRITTEN


def _rewrite_under_lock(relation: str, primary_key: str) -> None:
    # Unlike VACUUM FULL, CLUSTER can run in a transaction, whose wait for the lock is limited.
    sql = f"CLUSTER {relation} USING {primary_key}; ALTER TABLE {relation} SET WITHOUT CLUSTER"
    _exclusively([relation], partial(run, sql))
    # A rewrite loses the visibility map, which the search's index scans need.
    run(f"VACUUM (SKIP_LOCKED) {relation}")


def _rewrite(relation: str) -> Result:
    [(is_owner, size, may_have_twin, primary_key)] = run(_FACTS, [relation])
    if not is_owner:
        return Result.NOT_OWNER
    is_small = size < SMALL_TABLE_BYTES
    if may_have_twin and not is_small:
        try:
            return _rewrite_through_twin(relation)
        except (_NotTheSameError, ProgrammingError, InternalError, NotSupportedError):
            # Such as for an operator's view of it. The erasure matters more than the wait.
            logger.warning("%s has to be locked to be rewritten.", relation, exc_info=True)
        finally:
            _clean_up()
    _rewrite_under_lock(relation, primary_key)
    return Result.REWRITTEN if is_small else Result.REWRITTEN_UNDER_LOCK


def rewrite_table(relation: str) -> Result:
    """Rewrite a table and its indexes. Call it inside `rewriting`, and outside any transaction."""
    try:
        _clean_up()
        return _rewrite(relation)
    except BusyError:
        return Result.TABLE_BUSY
