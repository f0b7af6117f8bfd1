"""A pytest plugin with real servers.

Tests run as the application's role, bound by row security, and really commit. So they ask for
`clean_database`, and never for pytest-django's `db` or its `django_db` mark.
"""

from functools import cache, lru_cache

import psycopg
import pytest
import redis
from django.conf import settings
from django.core.management import call_command
from django.db import connections
from psycopg import sql

from memgov.operations.local import servers as local_servers
from memgov.search.embedding.local import LocalModel
from memgov.text.encoder import Encoder
from tests import instances

KEPT_TABLES = ["django_migrations", "django_content_type", "auth_permission", "tenants_instancekey"]


@pytest.fixture(scope="session", autouse=True)
def _remember_embeddings():
    """The real models read each text once, however many tests write it."""
    embed = cache(LocalModel._embed_batch)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Encoder, "encode", lru_cache(5000)(Encoder.encode))
        patch.setattr(
            LocalModel, "_embed_batch", lambda m, rows: embed(m, tuple(map(tuple, rows))).copy()
        )
        yield


@pytest.fixture(scope="session")
def servers(django_db_blocker):
    """PostgreSQL and Redis in this process's home, prepared as `memgov up` prepares them."""
    instances.copy_migrated_database(settings.MEMGOV_HOME)
    with (
        instances.running_servers(settings.MEMGOV_HOME, durable=False) as layout,
        django_db_blocker.unblock(),
    ):
        call_command("prepare")
        yield layout
        connections.close_all()


@pytest.fixture
def superuser_connection(servers):
    """A psycopg connection in autocommit that row security does not bind."""
    with psycopg.connect(local_servers.superuser_url(servers), autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="session")
def _janitor(servers):
    with psycopg.connect(local_servers.superuser_url(servers), autocommit=True) as connection:
        # Turns off foreign keys and the triggers that make some tables append-only.
        connection.execute("SET session_replication_role = replica; SET lock_timeout = '20s'")
        yield connection


@pytest.fixture
def clean_database(_janitor):
    """Empty tables and an empty Redis. On small tables DELETE is far quicker than TRUNCATE."""
    tables = _janitor.execute(
        "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace"
        " AND relkind = 'r' AND pg_relation_size(oid) > 0 AND relname <> ALL(%s)",
        [KEPT_TABLES],
    )
    deletions = [sql.SQL("DELETE FROM {}").format(sql.Identifier(name)) for (name,) in tables]
    _janitor.execute(sql.SQL(";").join(deletions))
    with redis.Redis.from_url(settings.REDIS_URL) as client:
        client.flushall()


@pytest.fixture
def instance():
    """A real `memgov up`, apart from `servers`. To share one, use `Instance` in a wider fixture."""
    with instances.Instance() as running:
        yield running
