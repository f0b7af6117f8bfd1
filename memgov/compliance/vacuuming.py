"""Getting deleted rows out of PostgreSQL's files. Each part says what it could not do."""

import time
from collections.abc import Collection
from typing import Any

from django.db import DatabaseError, connections
from psycopg import errors

SNAPSHOT_WAIT_SECONDS = 60.0
# Everything else queues behind a rewrite that waits for its lock, so it does not wait long.
LOCK_TIMEOUT = "2s"
LOCK_TRIES = 3

# Whatever could still see, or still write about, rows that were deleted before the mark.
_OLDER_THAN_MARK = """
SELECT EXISTS (
    SELECT FROM pg_stat_activity
    WHERE (datname = current_database() OR datname IS NULL)
      AND backend_type IS DISTINCT FROM 'autovacuum worker'
      AND (greatest(age(backend_xmin), age(backend_xid)) >= age(%(xid)s::xid)
           OR datname IS NOT NULL AND xact_start < %(at)s)
) OR EXISTS (SELECT FROM pg_replication_slots WHERE age(xmin) >= age(%(xid)s::xid))
  OR EXISTS (SELECT FROM pg_prepared_xacts WHERE age(transaction) >= age(%(xid)s::xid))
"""

# Each table itself or, if it is partitioned by tenant, the partitions of these tenants.
_RELATIONS = r"""
SELECT oid::regclass::text FROM pg_class WHERE oid = ANY(%(tables)s::regclass[]) AND relkind = 'r'
UNION
SELECT child.oid::regclass::text
FROM pg_inherits JOIN pg_class child ON child.oid = inhrelid,
    regexp_match(pg_get_expr(relpartbound, child.oid), 'modulus (\d+), remainder (\d+)') bound,
    unnest(%(tenants)s::bigint[]) tenant
WHERE inhparent = ANY(%(tables)s::regclass[])
  AND satisfies_hash_partition(inhparent, bound[1]::int, bound[2]::int, tenant)
ORDER BY 1
"""

_LOG_IS_KEPT = """
SELECT current_setting('wal_recycle')::bool OR current_setting('archive_mode') <> 'off'
    OR current_setting('wal_keep_size') <> '0' OR EXISTS (SELECT FROM pg_replication_slots)
"""


def _run(sql: str, params: Any = None) -> list[tuple[Any, ...]]:
    with connections["owner" if "owner" in connections else "default"].cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if cursor.description else []


def outwait_older_transactions() -> bool:
    """A rewrite copies any deleted row that an open snapshot might still want."""
    [(xid, at)] = _run("SELECT pg_current_xact_id()::xid::text, now()")
    give_up = time.monotonic() + SNAPSHOT_WAIT_SECONDS
    while _run(_OLDER_THAN_MARK, {"xid": xid, "at": at})[0][0]:
        if time.monotonic() > give_up:
            return False
        time.sleep(0.1)
    return True


def list_relations(tables: Collection[str], tenants: Collection[int]) -> list[str]:
    return [name for (name,) in _run(_RELATIONS, {"tables": [*tables], "tenants": [*tenants]})]


def _file_of(relation: str) -> Any:
    return _run("SELECT pg_relation_filenode(%s::regclass)", [relation])


def rewrite_table(relation: str) -> str | None:
    before = _file_of(relation)
    _run(f"SET lock_timeout = '{LOCK_TIMEOUT}'")
    try:
        for _ in range(LOCK_TRIES):
            try:
                _run(f"VACUUM FULL {relation}")
            except DatabaseError as error:
                if not isinstance(
                    error.__cause__, errors.LockNotAvailable | errors.DeadlockDetected
                ):
                    raise
            else:
                # Without the right, VACUUM only warns.
                if _file_of(relation) == before:
                    return "not_owner"
                # A rewrite loses the visibility map, which the search's index scans lean on.
                _run(f"VACUUM (SKIP_LOCKED) {relation}")
                return None
        return "table_busy"
    finally:
        _run("RESET lock_timeout")


def clear_log() -> str | None:
    """The checkpoint unlinks the old tables' files, and every segment before the switch."""
    try:
        _run("SELECT pg_switch_wal()")
        _run("CHECKPOINT")
    except DatabaseError as error:
        if not isinstance(error.__cause__, errors.InsufficientPrivilege):
            raise
        return "log_not_cleared"
    return "log_kept" if _run(_LOG_IS_KEPT)[0][0] else None
