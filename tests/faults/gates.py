"""Gates pause a transaction at a known point, so that a fault can be injected there.

Each is a trigger that takes an advisory lock for its tenant. It waits only while a test holds that
lock, and only once an earlier part of the same work has been committed.
"""

from contextlib import contextmanager
from enum import IntEnum

import psycopg

from tests.operations.local.support import eventually


class Point(IntEnum):
    # Memories are marked as deleted, and have no backup yet.
    BACKING_UP = 7001
    # Their index entries have gone, and their rows have not.
    ERASING = 7002
    # Their rows are there, with no index entries and no events.
    WRITING = 7003


_TRIGGERS = {
    Point.BACKING_UP: ("BEFORE INSERT ON retention_backup", "retention_backup"),
    Point.ERASING: (
        "BEFORE DELETE ON memories_memory",
        "audit_event WHERE action = 'memory.erased'",
    ),
    Point.WRITING: (
        "AFTER INSERT ON memories_memory",
        "audit_event WHERE action = 'memory.created'",
    ),
}
_INSTALL = """
CREATE FUNCTION gate_{point}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF EXISTS (SELECT FROM {earlier}) THEN
        PERFORM pg_advisory_xact_lock_shared({point}, current_setting('memgov.tenant')::int);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER gate_{point} {event} EXECUTE FUNCTION gate_{point}()
"""
_WAITING = """
SELECT backend_xid::text FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE NOT granted AND classid = %s AND objid = %s
"""


def install(database_url):
    with psycopg.connect(database_url, autocommit=True) as database:
        for point, (event, earlier) in _TRIGGERS.items():
            database.execute(_INSTALL.format(point=point.value, event=event, earlier=earlier))


class Gate:
    def __init__(self, connection, key):
        self.connection, self.key = connection, key

    def wait_until_reached(self):
        """Return the id of the transaction that waits."""
        return eventually(lambda: self.connection.execute(_WAITING, self.key).fetchone())[0]


@contextmanager
def closed(point, tenant):
    key = [point.value, tenant.id]
    with psycopg.connect(tenant.site.database_url, autocommit=True) as connection:
        connection.execute("SELECT pg_advisory_lock(%s::int, %s::int)", key)
        yield Gate(connection, key)
