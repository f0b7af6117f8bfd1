"""Queries that inspect the database and the processes, during the run and after it."""

from contextlib import suppress
from typing import NamedTuple

import psutil
import psycopg
from django.apps import apps

from benchmarks.load.population import ERASED_SUBJECT, Customer
from memgov.audit.checkpoints import check_chain
from memgov.home import read_record
from memgov.operations.local import servers
from memgov.operations.local.folders import HomeFolders
from tenants.isolation import TenantModel
from tenants.keyring import subject_digest
from tenants.models import Tenant

OWN_PROCESSES = ("web", "worker", "erasure-worker", "beat")

_NIGHT = """
SELECT count(*) FILTER (WHERE job.state = 'done'),
    date_part('epoch', min(job.created_at)), date_part('epoch', max(job.finished_at)),
    coalesce(sum((counts ->> 'scored')::int), 0), coalesce(sum((counts ->> 'deleted')::int), 0)
FROM retention_sweep sweep JOIN jobs_job job ON job.id = sweep.job_id WHERE trigger = 'schedule'
"""
_MISCOUNTED = """
SELECT count(*) FROM tenants_tenant tenant LEFT JOIN (
    SELECT tenant_id AS id, count(*) FROM memories_memory
    WHERE state NOT IN ('archived', 'deleted') GROUP BY 1
) stored USING (id) WHERE tenant.memory_count <> coalesce(stored.count, 0)
"""


class Night(NamedTuple):
    sweeps: int
    began: float | None
    ended: float | None
    scored: int
    deleted: int


def one(database, query: str, *values):
    return database.execute(query, values or None).fetchone()[0]


def night(database) -> Night:
    return Night(*database.execute(_NIGHT).fetchone())


def jobs_in(database, *states: str) -> int:
    return one(database, "SELECT count(*) FROM jobs_job WHERE state = ANY(%s)", list(states))


def deadlocks(database) -> int:
    return one(database, "SELECT sum(deadlocks)::int FROM pg_stat_database")


def own_processes(instance) -> list[psutil.Process]:
    record, found = read_record(instance.home / "processes.json"), []
    for name in OWN_PROCESSES:
        with suppress(psutil.NoSuchProcess):
            leader = psutil.Process(int(record[name].split()[0]))
            found += [leader, *leader.children()]
    return found


def resident_megabytes(instance) -> float:
    total = 0
    for process in own_processes(instance):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 2**20


def rows_in_the_wrong_tenant(database) -> int:
    """Count the references between tenant tables whose two ends have different tenants."""
    models = [model for model in apps.get_models() if issubclass(model, TenantModel)]
    return sum(
        one(
            database,
            f"SELECT count(*) FROM {model._meta.db_table} near"
            f" JOIN {field.related_model._meta.db_table} far"
            f' ON far."{field.target_field.column}" = near."{field.column}"'
            " WHERE far.tenant_id <> near.tenant_id",
        )
        for model in models
        for field in model._meta.concrete_fields
        if field.related_model in models
    )


def writes_missing(database, written: list[tuple[str, int]]) -> int:
    """Count the acknowledged writes that are not stored in the tenant whose key sent them."""
    return one(
        database,
        "SELECT count(*) FROM unnest(%s::uuid[], %s::bigint[]) sent (id, tenant_id)"
        " LEFT JOIN memories_memory stored USING (id, tenant_id) WHERE stored.id IS NULL",
        [memory_id for memory_id, _ in written],
        [tenant_id for _, tenant_id in written],
    )


def tenants_miscounted(database) -> int:
    return one(database, _MISCOUNTED)


def deleted_without_backup(database) -> int:
    return one(
        database,
        "SELECT count(*) FROM memories_memory m WHERE state = 'deleted'"
        " AND NOT EXISTS (SELECT FROM retention_backup WHERE memory_id = m.id)",
    )


def subjects_left(database, erased: list[Customer]) -> int:
    """Count the erased subjects that remain.

    A subject's row is removed last, since each of its memories refers to it.
    """
    tenants = Tenant.objects.filter(pk__in=[customer.id for customer in erased])
    digests = [subject_digest(tenant, ERASED_SUBJECT) for tenant in tenants]
    return one(database, "SELECT count(*) FROM memories_subject WHERE digest = ANY(%s)", digests)


def broken_chains() -> int:
    def verifies(tenant: Tenant) -> bool:
        check = check_chain(tenant, after=0)
        while check.ok and not check.complete:
            check = check_chain(tenant, after=check.last)
        return check.ok

    return sum(not verifies(tenant) for tenant in Tenant.objects.all())


_STATEMENTS = r"""
SELECT calls, total_exec_time, left(regexp_replace(query, '\s+', ' ', 'g'), 90)
FROM pg_stat_statements ORDER BY total_exec_time DESC
"""


class Statement(NamedTuple):
    calls: int
    milliseconds: float
    text: str


def track_statements(instance) -> None:
    """Restart the instance with pg_stat_statements."""
    url = servers.superuser_url(HomeFolders.of(instance.home))
    with psycopg.connect(url, autocommit=True) as database:
        database.execute("ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements")
        database.execute("CREATE EXTENSION pg_stat_statements")
    instance.stop()
    instance.start()


def statements(database) -> list[Statement]:
    """Return the statements since the last call, the costliest first."""
    found = [Statement(*row) for row in database.execute(_STATEMENTS)]
    database.execute("SELECT pg_stat_statements_reset()")
    return found
