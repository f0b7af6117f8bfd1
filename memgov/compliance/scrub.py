"""Rewrites the tables that held erased rows, so that the rows leave PostgreSQL's files."""

from collections.abc import Collection
from dataclasses import dataclass, field
from uuid import UUID

from django.apps import apps
from django.db import DatabaseError
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils import timezone
from psycopg import errors

from memgov.compliance.models import Erasure, Level, ScrubRequest, Stage
from memgov.compliance.receipts import issue_receipt
from memgov.compliance.table_rewrite import (
    Result,
    rewrite_table,
    rewriting,
    run,
    wait_for_older_transactions,
)
from memgov.core.personal_data import personal_models
from memgov.memories.models import Access, Memory, Recall, Subject
from tenants.actors import Actor
from tenants.isolation import TenantModel
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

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

_GAPS = {
    Result.NOT_OWNER: "not_owner",
    Result.TABLE_BUSY: "table_busy",
    Result.OLD_TRANSACTION: "old_transaction",
}
# These may clear up by the next scrub. The others last until the operator changes something.
TRANSIENT_GAPS = {"old_transaction", "table_busy"}


def list_relations(tables: Collection[str], tenants: Collection[int]) -> list[str]:
    return [name for (name,) in run(_RELATIONS, {"tables": [*tables], "tenants": [*tenants]})]


def _run_if_allowed(sql: str) -> bool:
    try:
        run(sql)
    except DatabaseError as error:
        if not isinstance(error.__cause__, errors.InsufficientPrivilege):
            raise
        return False
    return True


@dataclass
class Report:
    tables: int = 0
    receipts: int = 0
    done: list[str] = field(default_factory=list)
    not_done: list[str] = field(default_factory=list)
    # The large tables for whose rewrite requests had to wait.
    locked: list[str] = field(default_factory=list)


def _clear_log(report: Report) -> None:
    """Switch the WAL and force a checkpoint, as far as the role may.

    The checkpoint unlinks the old tables' files, and every segment before the switch.
    """
    steps = {"log_switched": "SELECT pg_switch_wal()", "checkpoint": "CHECKPOINT"}
    report.done += (done := [code for code, sql in steps.items() if _run_if_allowed(sql)])
    if len(done) < len(steps):
        report.not_done.append("log_not_cleared")
    if run(_LOG_IS_KEPT)[0][0]:
        report.not_done.append("log_kept")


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
    # A rewrite may copy a deleted row that an open snapshot could still see.
    if not wait_for_older_transactions():
        return Report(not_done=["old_transaction"])
    for tenant in tenants:
        _remove_late_recalls(tenant)
    if not wait_for_older_transactions():
        return Report(not_done=["old_transaction"])
    relations = list_relations(_tables(tenants), [tenant.pk for tenant in tenants])
    results = {relation: rewrite_table(relation) for relation in relations}
    gaps = [_GAPS[result] for result in results.values() if result in _GAPS]
    report = Report(
        tables=len(results) - len(gaps),
        done=[] if gaps else ["tables_rewritten"],
        not_done=list(set(gaps)),
        locked=[name for name, result in results.items() if result is Result.REWRITTEN_UNDER_LOCK],
    )
    _clear_log(report)
    report.not_done.sort()
    return report


def _reissue(tenant: Tenant, covered: set[tuple[UUID, int]], report: Report) -> int:
    issued, gaps = 0, report.not_done
    for erasure_id, number in covered:
        with locked(tenant):
            unchanged = _unscrubbed().exclude(receipts__number__gt=number).filter(pk=erasure_id)
            erasure = None if tenant.status == Tenant.Status.CLOSED else unchanged.first()
            if erasure is None or (
                gaps and (gaps, report.done) == (erasure.scrub_gaps, erasure.scrub_steps)
            ):
                continue
            erasure.scrub_gaps, erasure.scrub_steps = gaps, report.done
            if not gaps:
                erasure.level, erasure.scrubbed_at = Level.SCRUBBED, timezone.now()
            erasure.save(update_fields=["scrub_gaps", "scrub_steps", "level", "scrubbed_at"])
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
    with rewriting():
        report = _clear_files(tenants)
    report.receipts = sum(_reissue(tenant, covered[tenant], report) for tenant in tenants)
    if not TRANSIENT_GAPS.intersection(report.not_done):
        ScrubRequest.objects.filter(pk__in=requests).delete()
    return report
