"""Tries changes on a temporary copy of a tenant's rows, so that a dry run locks none of them."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.apps import apps
from django.db import transaction
from django.db.models import AutoField

from memgov.core.sql import execute
from tenants.models import Tenant
from tenants.scope import tenant_scope


def _copy_tables() -> None:
    copies, finishing = list[str](), list[str]()
    for model in apps.get_models():
        if model._meta.proxy or not (model is Tenant or hasattr(model, "tenant_id")):
            continue
        table, key = model._meta.db_table, "id" if model is Tenant else "tenant_id"
        execute(f"CREATE TEMPORARY TABLE {table} (LIKE public.{table} INCLUDING ALL)")
        copies.append(
            f"copy_{len(copies)} AS (INSERT INTO pg_temp.{table} "
            f"SELECT * FROM public.{table} WHERE {key} = %(tenant)s)"
        )
        # Statistics of other columns would put personal data in PostgreSQL's catalog.
        finishing.append(f"ANALYZE pg_temp.{table} ({key})")
        if isinstance(pk := model._meta.pk, AutoField):
            finishing.append(
                f"SELECT setval(pg_get_serial_sequence('pg_temp.{table}', '{pk.column}'), "
                f"max({pk.column})) FROM pg_temp.{table}"
            )
    # One statement, so that all tables are copied as of one moment.
    execute(f"WITH {', '.join(copies)} SELECT")
    execute("; ".join(finishing))
    # A new search path also makes PostgreSQL plan its prepared statements again.
    # The old one stays in it, because pgvector may be in another schema.
    execute("SELECT set_config('search_path', 'pg_temp, ' || current_setting('search_path'), true)")


@contextmanager
def scratch_copy(tenant: Tenant) -> Iterator[None]:
    """Enter the tenant's scope with temporary tables in place of its own, and undo all at the end.

    The tenant's lock is then that of the copied row, for which nobody else waits.
    """
    with tenant_scope(tenant), transaction.atomic():
        _copy_tables()
        yield
        transaction.set_rollback(True)
