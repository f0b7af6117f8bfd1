"""Replace outdated index entries in a job. They are searched as they are until then."""

from itertools import accumulate
from uuid import UUID

from django.db.models import Exists, OuterRef

from memgov.core.jobs.models import Job
from memgov.memories.models import Concealment
from memgov.memories.visibility import not_hidden
from memgov.search.index import indexing
from memgov.search.models import INDEX_VERSION, TABLES
from tenants.models import Tenant
from tenants.scope import current_tenant, locked, tenant_scope

CHUNK = 200


def _outdated(count: int) -> list[UUID]:
    """Return the ids of some memories with an outdated entry. An erasure will remove its own."""
    hidden = Exists(Concealment.objects.filter(memory=OuterRef("memory")))
    for table in TABLES.values():
        entries = table.objects.filter(~hidden, version__lt=INDEX_VERSION)
        if ids := list(entries.values_list("memory", flat=True)[:count]):
            return ids
    return []


def rebuild_step(job: Job) -> bool:
    memories = not_hidden().filter(pk__in=_outdated(CHUNK))
    if not (texts := list(memories.values_list("content", flat=True))):
        return True
    # Only so many get their passages in one call. The next step takes the others.
    before = accumulate(map(len, texts), initial=0)
    texts = [
        t for t, size in zip(texts, before, strict=False) if size < indexing.MAX_PASSAGE_CHARACTERS
    ]
    prepared = {item.text: item for item in indexing.prepare(tenant=current_tenant(), texts=texts)}
    with locked(current_tenant()):
        # Read again: one may have been edited, archived or erased meanwhile.
        same = [memory for memory in memories.all() if memory.content in prepared]
        indexing.replace(same, [prepared[memory.content] for memory in same])
    return False


def start_rebuilds() -> None:
    """Start the job for each tenant that has outdated entries."""
    for tenant in Tenant.objects.exclude(status=Tenant.Status.CLOSED).select_related("plan"):
        with tenant_scope(tenant):
            if _outdated(1):
                indexing.start_rebuild()
