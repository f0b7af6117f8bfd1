"""Runs a stopped home's database alone, for maintenance that needs memgov to be offline."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from django.apps import apps
from django.db import connection, connections
from psycopg import sql

from memgov.home import OWNER_URL, configuration, home_path, read_record
from memgov.operations.local import roles, servers
from memgov.operations.local.folders import lock_home
from memgov.operations.local.processes import Children
from memgov.operations.local.servers import program

# Partitions and sequences depend on their table, and have grants of their own.
_REVOKE_OTHER_ROLES = sql.SQL("""
DO $$ DECLARE statement text; BEGIN
    FOR statement IN
        WITH tables AS (
            SELECT oid FROM pg_class
            WHERE relnamespace = 'public'::regnamespace AND relname = ANY({tables}::text[])
        )
        SELECT DISTINCT format(
            'REVOKE ALL ON %s FROM %s CASCADE', c.oid::regclass,
            CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        )
        FROM pg_class c, aclexplode(c.relacl)
        WHERE grantee <> c.relowner AND pg_get_userbyid(grantee) <> {application} AND c.oid IN (
            TABLE tables UNION
            SELECT objid FROM pg_depend WHERE refobjid IN (TABLE tables) AND deptype IN ('a', 'i')
        )
    LOOP EXECUTE statement; END LOOP;
END $$
""")


@contextmanager
def database_only() -> Iterator[roles.Urls]:
    """Run the home's PostgreSQL and nothing else, and keep `memgov up` out meanwhile.

    Raises HomeInUseError if the instance is up. An outside server is used as it is. Django's
    connections work inside, provided that the home has been up before.
    """
    with lock_home(home_path()) as folders, Children(folders) as children:
        try:
            if _is_embedded():
                yield servers.start_postgres(folders, children)
            else:
                given = configuration()
                url = given["DATABASE_URL"]
                yield roles.Urls(application=url, owner=given.get(OWNER_URL) or url)
        finally:
            connections.close_all()


def revoke_other_roles_sql() -> sql.Composed:
    """Return SQL that leaves memgov's tables open to their owner and the application's role only.

    A server's default privileges can open each new table to others, as Supabase's do for the
    anonymous role of its Data API.
    """
    tables = [model._meta.db_table for model in apps.get_models(include_auto_created=True)]
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_user")
        [application] = cursor.fetchone()
    return _REVOKE_OTHER_ROLES.format(
        tables=[*tables, "django_migrations"], application=application
    )


def client_program(name: str) -> Path:
    """Return the path of `pg_dump`, `pg_restore` or `psql`.

    For an outside server, prefer the system's program if it is new enough.
    """
    if not _is_embedded() and (installed := shutil.which(name)) and _supports_server(installed):
        return Path(installed)
    return program(name)


def _supports_server(installed: str) -> bool:
    output = subprocess.run([installed, "--version"], capture_output=True, text=True).stdout
    major = re.search(r"\(PostgreSQL\) (\d+)", output)
    with psycopg.connect(configuration()["DATABASE_URL"]) as server:
        return major is not None and int(major[1]) >= server.info.server_version // 10_000


def _is_embedded() -> bool:
    last_used = read_record(home_path() / "servers.json").get("last_used")
    return not os.environ.get("DATABASE_URL") and last_used != "outside"
