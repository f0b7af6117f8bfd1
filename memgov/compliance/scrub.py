"""Rewrites the tables that held erased rows, so that the rows leave PostgreSQL's files."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.apps import apps
from django.db import DatabaseError, connections
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils import timezone
from psycopg import errors

from memgov.compliance.models import Erasure, Level, ScrubRequest, Stage
from memgov.compliance.receipts import issue_receipt
from memgov.core.personal_data import personal_models
from memgov.memories.models import Access, Memory, Recall, Subject
from tenants.actors import Actor
from tenants.isolation import TenantModel
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

SNAPSHOT_WAIT_SECONDS = 60.0
# All other queries queue behind a rewrite that waits for its lock, so keep the wait short.
LOCK_TIMEOUT = "2s"
LOCK_TRIES = 3

# Whether anything could still see, or write about, rows that were deleted before the given point.
_OLDER_TRANSACTION_EXISTS = """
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

# These may clear up by the next scrub. The others last until the operator changes something.
TRANSIENT_GAPS = {"old_transaction", "table_busy"}


def _run(sql: str, params: Any = None) -> list[tuple[Any, ...]]:
    with connections["owner" if "owner" in connections else "default"].cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if cursor.description else []


def wait_for_older_transactions() -> bool:
    """Wait for all older transactions to end, and return whether they did.

    A rewrite copies any deleted row that an open snapshot could still see.
    """
    [(xid, at)] = _run("SELECT pg_current_xact_id()::xid::text, now()")
    deadline = time.monotonic() + SNAPSHOT_WAIT_SECONDS
    while _run(_OLDER_TRANSACTION_EXISTS, {"xid": xid, "at": at})[0][0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def list_relations(tables: Collection[str], tenants: Collection[int]) -> list[str]:
    return [name for (name,) in _run(_RELATIONS, {"tables": [*tables], "tenants": [*tenants]})]


def _file_of(relation: str) -> Any:
    return _run("SELECT pg_relation_filenode(%s::regclass)", [relation])


def rewrite_table(relation: str) -> str | None:
    """Rewrite a table with VACUUM FULL. Return None, or the code of what prevented it."""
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
                # Without the privilege, VACUUM only warns.
                if _file_of(relation) == before:
                    return "not_owner"
                # A rewrite loses the visibility map, which the search's index scans need.
                _run(f"VACUUM (SKIP_LOCKED) {relation}")
                return None
        return "table_busy"
    finally:
        _run("RESET lock_timeout")


def clear_log() -> str | None:
    """Switch the WAL and force a checkpoint. Return None, or the code of what was not done.

    The checkpoint unlinks the old tables' files, and every segment before the switch.
    """
    try:
        _run("SELECT pg_switch_wal()")
        _run("CHECKPOINT")
    except DatabaseError as error:
        if not isinstance(error.__cause__, errors.InsufficientPrivilege):
            raise
        return "log_not_cleared"
    return "log_kept" if _run(_LOG_IS_KEPT)[0][0] else None


@dataclass
class Report:
    tables: int = 0
    receipts: int = 0
    not_done: list[str] = field(default_factory=list)


def request_scrub(tenant: Tenant) -> None:
    """Ask for the next scrub to cover this tenant.

    For a closed tenant it covers every table, and the row that held its key.
    """
    ScrubRequest.objects.create(tenant=tenant)


def _unscrubbed() -> QuerySet[Erasure]:
    finished = Erasure.objects.filter(stage__in=(Stage.WAITING, Stage.CLOSED), level=Level.DELETED)
    return finished.exclude(removed={})


def _receipt_numbers(tenant: Tenant) -> set[tuple[UUID, int]]:
    """Return each unscrubbed erasure with its latest receipt's number.

    An erasure that removes more during the scrub has a higher number by its end.
    """
    with tenant_scope(tenant):
        return set(_unscrubbed().values_list("pk").annotate(Max("receipts__number")))


def _remove_late_recalls(tenant: Tenant) -> None:
    """Remove recalls of erased data.

    A search takes no lock, so one that ran during an erasure may have recorded erased ids.
    """
    with tenant_scope(tenant):
        late = Recall.objects.filter(
            ~Exists(Subject.objects.filter(pk=OuterRef("subject"))), subject__isnull=False
        )
        Access.objects.filter(~Exists(Memory.objects.filter(pk=OuterRef("memory")))).delete()
        Access.objects.filter(recall__in=late).update(recall=None)
        late.delete()


def _tables(tenants: Collection[Tenant]) -> set[str]:
    models = personal_models()
    if any(tenant.status == Tenant.Status.CLOSED for tenant in tenants):
        models |= {Tenant, *(m for m in apps.get_models() if issubclass(m, TenantModel))}
    return {model._meta.db_table for model in models}


def _clear_files(tenants: Collection[Tenant]) -> Report:
    if not wait_for_older_transactions():
        return Report(not_done=["old_transaction"])
    for tenant in tenants:
        _remove_late_recalls(tenant)
    if not wait_for_older_transactions():
        return Report(not_done=["old_transaction"])
    relations = list_relations(_tables(tenants), [tenant.pk for tenant in tenants])
    gaps = [rewrite_table(relation) for relation in relations]
    not_done = sorted({gap for gap in (*gaps, clear_log()) if gap})
    return Report(tables=gaps.count(None), not_done=not_done)


def _reissue(tenant: Tenant, covered: set[tuple[UUID, int]], gaps: list[str]) -> int:
    issued = 0
    for erasure_id, number in covered:
        with locked(tenant):
            unchanged = _unscrubbed().exclude(receipts__number__gt=number).filter(pk=erasure_id)
            erasure = None if tenant.status == Tenant.Status.CLOSED else unchanged.first()
            if erasure is None or (gaps and gaps == erasure.scrub_gaps):
                continue
            erasure.scrub_gaps = gaps
            if not gaps:
                erasure.level, erasure.scrubbed_at = Level.SCRUBBED, timezone.now()
            erasure.save(update_fields=["scrub_gaps", "level", "scrubbed_at"])
            issue_receipt(Actor.system(tenant, "scrub"), erasure)
            issued += 1
    return issued


def scrub(*, everything: bool = False) -> Report:
    """Rewrite the tables that held erased rows, and reissue the receipts.

    Call it outside any transaction. It does nothing unless something was erased since the last
    scrub, or `everything` is set.
    """
    requests = dict(ScrubRequest.objects.values_list("pk", "tenant"))
    every_tenant = Tenant.objects.select_related("plan")
    tenants = list(every_tenant if everything else every_tenant.filter(pk__in={*requests.values()}))
    if not tenants:
        return Report()
    covered = {tenant: _receipt_numbers(tenant) for tenant in tenants}
    report = _clear_files(tenants)
    report.receipts = sum(_reissue(tenant, covered[tenant], report.not_done) for tenant in tenants)
    if not TRANSIENT_GAPS.intersection(report.not_done):
        ScrubRequest.objects.filter(pk__in=requests).delete()
    return report
