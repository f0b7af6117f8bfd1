"""Moving a tenant to another embedding model while the old one serves.

No progress is stored: what is left to do is whichever memories have no entry in the new space.
"""

from collections.abc import Iterator, Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from memgov.audit.trail import record
from memgov.memories.models import Concealment, Memory
from memgov.memories.visibility import unconcealed
from memgov.search import indexing
from memgov.search.models import CompactEntry, Entry, Space
from memgov.search.spaces import draft_space, serving_space
from memgov.search.tiers import Tier
from tenants.actors import Actor
from tenants.errors import ConflictError
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

CHUNK = 200
REMOVED_AT_ONCE = 5000
_TABLES: dict[Tier, type[Entry | CompactEntry]] = {Tier.FULL: Entry, Tier.COMPACT: CompactEntry}


def _spaces(tenant: Tenant, role: str) -> QuerySet[Space]:
    return Space.objects.filter(tenant=tenant, role=role)


def model_under_way(tenant: Tenant) -> str | None:
    return _spaces(tenant, Space.Role.BUILDING).values_list("model", flat=True).first()


def begin_move(*, actor: Actor, model: str) -> Space:
    """The space of `model`, as far as it is built. A move to any other model is given up."""
    space = draft_space(model)
    with locked(actor.tenant) as tenant:
        same = {"model": model, "dimensions": space.dimensions}
        building = _spaces(tenant, Space.Role.BUILDING)
        building.exclude(**same).update(role=Space.Role.RETIRED)
        if known := building.first() or _spaces(tenant, Space.Role.SERVING).filter(**same).first():
            return known
        space.tenant = tenant
        space.role = Space.Role.BUILDING if serving_space() else Space.Role.SERVING
        space.save()
        record(actor, "search.model_chosen", space=space.pk)
        return space


def lacking(space: Space) -> QuerySet[Memory]:
    memories = unconcealed().order_by("pk")
    for table in _TABLES.values():
        memories = memories.exclude(
            Exists(table.objects.filter(memory=OuterRef("pk"), space=space.pk))
        )
    return memories


def _check_building(tenant: Tenant, space: Space) -> None:
    if not _spaces(tenant, Space.Role.BUILDING).filter(pk=space.pk).exists():
        raise ConflictError("Another run of reembed has finished or replaced this move.")


def _lacking_ids(tenant: Tenant, space: Space) -> list[UUID]:
    with tenant_scope(tenant):
        return list(lacking(space).values_list("pk", flat=True))


def _fill(tenant: Tenant, space: Space, ids: Sequence[UUID]) -> None:
    with tenant_scope(tenant):
        texts = list(unconcealed().filter(pk__in=ids).values_list("content", flat=True))
    prepared = {item.text: item for item in indexing.prepare_for(space, texts)}
    with locked(tenant):
        _check_building(tenant, space)
        # Read again: one that was erased meanwhile is gone, and one that was edited waits.
        memories = [m for m in lacking(space).filter(pk__in=ids) if m.content in prepared]
        indexing.add_entries(space, memories, [prepared[memory.content] for memory in memories])


def fill(tenant: Tenant, space: Space) -> Iterator[tuple[int, int]]:
    """Embed what the space lacks now. Yields how many are done, and of how many."""
    ids = _lacking_ids(tenant, space)
    for start in range(0, len(ids), CHUNK):
        _fill(tenant, space, ids[start : start + CHUNK])
        yield min(start + CHUNK, len(ids)), len(ids)


def switch(*, actor: Actor, space: Space) -> None:
    """The last few writes are embedded under the lock, so that the new space lacks none."""
    with locked(actor.tenant) as tenant:
        _check_building(tenant, space)
        embedded = max((done for done, _ in fill(tenant, space)), default=0)
        _spaces(tenant, Space.Role.SERVING).update(role=Space.Role.RETIRED)
        _spaces(tenant, Space.Role.BUILDING).update(role=Space.Role.SERVING)
        record(actor, "search.model_switched", space=space.pk, embedded_last=embedded)


def has_retired_spaces(tenant: Tenant) -> bool:
    return _spaces(tenant, Space.Role.RETIRED).exists()


def remove_retired_spaces(tenant: Tenant) -> None:
    # What awaits erasure has no entry in the new space. Its old one goes with the erasure.
    for space in _spaces(tenant, Space.Role.RETIRED):
        for tier, table in _TABLES.items():
            with tenant_scope(tenant):
                rows = table.objects.filter(space=space.pk)
                rows = rows.exclude(Exists(Concealment.objects.filter(memory=OuterRef("memory"))))
                ids = list(rows.values_list("memory", flat=True))
            for start in range(0, len(ids), REMOVED_AT_ONCE):
                with locked(tenant):
                    indexing.remove(tier, ids[start : start + REMOVED_AT_ONCE], space.pk)
        space.delete()
