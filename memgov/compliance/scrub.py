"""The scrub: after erasures, rewrite the tables that held their rows, and raise their receipts."""

from collections.abc import Collection
from dataclasses import dataclass, field
from uuid import UUID

from django.apps import apps
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils import timezone

from memgov.compliance import vacuuming
from memgov.compliance.models import Erasure, Level, ScrubRequest, Stage
from memgov.compliance.receipts import issue_receipt
from memgov.core.personal_data import personal_models
from memgov.memories.models import Access, Memory, Recall, Subject
from tenants.actors import Actor
from tenants.isolation import TenantModel
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

# These may be gone by the next scrub. The others last until the operator changes something.
PASSING = {"old_transaction", "table_busy"}


@dataclass
class Report:
    tables: int = 0
    receipts: int = 0
    not_done: list[str] = field(default_factory=list)


def request_scrub(tenant: Tenant) -> None:
    """For a closed tenant, the scrub covers every table, and the row that held its key."""
    ScrubRequest.objects.create(tenant=tenant)


def _unscrubbed() -> QuerySet[Erasure]:
    settled = Erasure.objects.filter(stage__in=(Stage.WAITING, Stage.CLOSED), level=Level.DELETED)
    return settled.exclude(removed={})


def _receipt_numbers(tenant: Tenant) -> set[tuple[UUID, int]]:
    """An erasure that removes more during the scrub has another number by its end."""
    with tenant_scope(tenant):
        return set(_unscrubbed().values_list("pk").annotate(Max("receipts__number")))


def _remove_late_recalls(tenant: Tenant) -> None:
    """A search takes no lock, so one that was under way may record ids that are erased by then."""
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
    if not vacuuming.outwait_older_transactions():
        return Report(not_done=["old_transaction"])
    for tenant in tenants:
        _remove_late_recalls(tenant)
    if not vacuuming.outwait_older_transactions():
        return Report(not_done=["old_transaction"])
    relations = vacuuming.list_relations(_tables(tenants), [tenant.pk for tenant in tenants])
    gaps = [vacuuming.rewrite_table(relation) for relation in relations]
    not_done = sorted({gap for gap in (*gaps, vacuuming.clear_log()) if gap})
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
    """Call it outside any transaction. It does nothing unless something was erased since."""
    requests = dict(ScrubRequest.objects.values_list("pk", "tenant"))
    every_tenant = Tenant.objects.select_related("plan")
    tenants = list(every_tenant if everything else every_tenant.filter(pk__in={*requests.values()}))
    if not tenants:
        return Report()
    covered = {tenant: _receipt_numbers(tenant) for tenant in tenants}
    report = _clear_files(tenants)
    report.receipts = sum(_reissue(tenant, covered[tenant], report.not_done) for tenant in tenants)
    if not PASSING.intersection(report.not_done):
        ScrubRequest.objects.filter(pk__in=requests).delete()
    return report
