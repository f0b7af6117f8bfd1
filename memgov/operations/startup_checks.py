"""Checks that run before a process serves. Each error is one line that says what to do."""

import hmac
from contextlib import suppress
from typing import Any, cast

from django.conf import settings
from django.contrib.auth.models import Permission
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import DEFAULT_DB_ALIAS, connection
from django.db.migrations.executor import MigrationExecutor
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from memgov.home import SetupError, require_settings
from memgov.operations.local.roles import ROLE_BYPASS_SQL
from tenants.keyring import LEDGER, instance_key

# What `check --deploy` asks of a secret key.
MIN_SECRET_LENGTH, MIN_SECRET_SYMBOLS = 50, 5


def require_secrets() -> None:
    require_settings()
    if (
        len(settings.SECRET_KEY) < MIN_SECRET_LENGTH
        or len(set(settings.SECRET_KEY)) < MIN_SECRET_SYMBOLS
    ):
        raise SetupError(
            f"MEMGOV_SECRET_KEY must be {MIN_SECRET_LENGTH} or more random characters."
        )


def require_row_security(connection: Any, **_: Any) -> None:
    """Reject a role that bypasses row security.

    This runs on each new connection, so it applies however the process was started.
    """
    if connection.alias != DEFAULT_DB_ALIAS:
        return
    [(role, bypasses)] = connection.connection.execute(ROLE_BYPASS_SQL)
    if bypasses:
        connection.close()
        raise SetupError(
            f"The role {role} in DATABASE_URL bypasses row security, which keeps tenants apart. "
            "Give a role with NOSUPERUSER NOBYPASSRLS."
        )


def require_migrations() -> None:
    executor = MigrationExecutor(connection)
    is_behind = executor.migration_plan(executor.loader.graph.leaf_nodes())
    # The permissions are created after the last migration.
    if is_behind or not Permission.objects.filter(content_type__app_label="tenants").exists():
        raise SetupError(
            "The database's tables are missing or out of date. Run `memgov prepare`, or wait "
            "until a memgov that is starting is ready."
        )


def require_plain_redis() -> None:
    """Reject Redis in cluster mode. One that is down is no error here: jobs wait for it."""
    options = {"socket_timeout": 1, "socket_connect_timeout": 1, "retry": Retry(NoBackoff(), 0)}
    with suppress(RedisError, ValueError), Redis.from_url(settings.REDIS_URL, **options) as broker:
        if cast(dict[str, Any], broker.info("cluster")).get("cluster_enabled"):
            raise SetupError(
                "The Redis in REDIS_URL is in cluster mode, which Celery cannot use. Give one with "
                "cluster mode disabled."
            )


def _marker_name() -> str:
    return f"installations/{hmac.digest(instance_key(LEDGER), b'mark', 'sha256').hex()[:32]}"


def mark_file_store() -> None:
    if not default_storage.exists(_marker_name()):
        default_storage.save(
            _marker_name(), ContentFile(b"This store holds memgov's erasure ledger.\n")
        )


def require_file_store() -> None:
    """Check that this process sees the shared file store.

    A process with a ledger of its own would hide erasures from a restore.
    """
    if not default_storage.exists(_marker_name()):
        raise SetupError(
            "This process does not see the file store that `memgov prepare` used. Give every "
            "process the same MEMGOV_S3_BUCKET, or the same folder `files` in MEMGOV_HOME."
        )
