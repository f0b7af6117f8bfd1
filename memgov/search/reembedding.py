"""Move a tenant to another embedding model while the old one still serves searches.

No progress is stored: the remaining work is every memory without an entry for the new model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from memgov.audit.trail import record
from memgov.core.errors import ConflictError
from memgov.memories.models import SEARCHED, Concealment, Memory
from memgov.memories.visibility import not_hidden, with_names
from memgov.search.embedding.vectors import describe_model, serving_model
from memgov.search.index import indexing
from memgov.search.models import TABLES, EmbeddingModel
from memgov.search.pipeline import search
from memgov.search.query import SearchQuery
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

CHUNK = 200
REMOVE_BATCH = 5000


def _models(tenant: Tenant, role: str) -> QuerySet[EmbeddingModel]:
    return EmbeddingModel.objects.filter(tenant=tenant, role=role)


def model_under_way(tenant: Tenant) -> str | None:
    """Return the name of the model that the tenant is moving to, if any."""
    return _models(tenant, EmbeddingModel.Role.BUILDING).values_list("name", flat=True).first()


def begin_move(*, actor: Actor, name: str) -> EmbeddingModel:
    """Start or resume a move to this model. A move to any other model is abandoned."""
    model = describe_model(name)
    with locked(actor.tenant) as tenant:
        same = {"name": name, "dimensions": model.dimensions}
        building = _models(tenant, EmbeddingModel.Role.BUILDING)
        building.exclude(**same).update(role=EmbeddingModel.Role.RETIRED)
        if (
            known := building.first()
            or _models(tenant, EmbeddingModel.Role.SERVING).filter(**same).first()
        ):
            return known
        model.tenant = tenant
        model.role = (
            EmbeddingModel.Role.BUILDING if serving_model() else EmbeddingModel.Role.SERVING
        )
        model.save()
        record(actor, "search.model_chosen", space=model.pk)
        return model


def unembedded(model: EmbeddingModel) -> QuerySet[Memory]:
    """Return the memories that have no entry for this model."""
    memories = not_hidden().order_by("pk")
    for table in TABLES.values():
        memories = memories.exclude(
            Exists(table.objects.filter(memory=OuterRef("pk"), space=model.pk))
        )
    return memories


def _check_building(tenant: Tenant, model: EmbeddingModel) -> None:
    if not _models(tenant, EmbeddingModel.Role.BUILDING).filter(pk=model.pk).exists():
        raise ConflictError("Another run of reembed has finished or replaced this move.")


def _unembedded_ids(tenant: Tenant, model: EmbeddingModel) -> list[UUID]:
    with tenant_scope(tenant):
        return list(unembedded(model).values_list("pk", flat=True))


def _fill(tenant: Tenant, model: EmbeddingModel, ids: Sequence[UUID]) -> None:
    with tenant_scope(tenant):
        texts = list(not_hidden().filter(pk__in=ids).values_list("content", flat=True))
    prepared = {item.text: item for item in indexing.prepare_for(model, texts)}
    with locked(tenant):
        _check_building(tenant, model)
        # Read again: skip what was erased meanwhile, and leave what was edited for later.
        memories = [m for m in unembedded(model).filter(pk__in=ids) if m.content in prepared]
        indexing.add_entries(model, memories, [prepared[memory.content] for memory in memories])


def fill(tenant: Tenant, model: EmbeddingModel) -> Iterator[tuple[int, int]]:
    """Embed the memories that the model lacks now. Yields the number done and the total."""
    ids = _unembedded_ids(tenant, model)
    for start in range(0, len(ids), CHUNK):
        _fill(tenant, model, ids[start : start + CHUNK])
        yield min(start + CHUNK, len(ids)), len(ids)


def switch(*, actor: Actor, model: EmbeddingModel) -> None:
    """Make the new model serve. The last writes are embedded under the lock, so none is missed."""
    with locked(actor.tenant) as tenant:
        _check_building(tenant, model)
        embedded = max((done for done, _ in fill(tenant, model)), default=0)
        _models(tenant, EmbeddingModel.Role.SERVING).update(role=EmbeddingModel.Role.RETIRED)
        _models(tenant, EmbeddingModel.Role.BUILDING).update(role=EmbeddingModel.Role.SERVING)
        record(actor, "search.model_switched", space=model.pk, embedded_last=embedded)


def has_retired_models(tenant: Tenant) -> bool:
    return _models(tenant, EmbeddingModel.Role.RETIRED).exists()


def remove_retired_models(tenant: Tenant) -> None:
    """Delete the tenant's retired models and their entries."""
    # A memory that awaits erasure keeps its old entry, for the erasure to remove and count.
    for model in _models(tenant, EmbeddingModel.Role.RETIRED):
        for tier, table in TABLES.items():
            with tenant_scope(tenant):
                rows = table.objects.filter(space=model.pk)
                rows = rows.exclude(Exists(Concealment.objects.filter(memory=OuterRef("memory"))))
                ids = list(rows.values_list("memory", flat=True))
            for start in range(0, len(ids), REMOVE_BATCH):
                with locked(tenant):
                    indexing.remove(tier, ids[start : start + REMOVE_BATCH], model.pk)
        model.delete()


SAMPLE = 50
OPENING_CHARACTERS = 200


@dataclass(frozen=True)
class Comparison:
    """How far two embedding models agree on some searches."""

    queries: int
    # The mean share of the old results that the new model returns too.
    overlap: float
    same_first_result: float
    # Queries that found something before and find nothing now, and the other way round.
    lost: int
    gained: int
    # Queries that found something before. The shares are of these, and 1 if there are none.
    answered: int = 0


def sample_queries(actor: Actor) -> list[SearchQuery]:
    """Use the beginnings of some memories as queries, since real queries are never stored."""
    with tenant_scope(actor.tenant):
        shuffled = not_hidden().filter(state__in=SEARCHED).order_by("?")
        ids = list(shuffled.values_list("pk", flat=True)[:SAMPLE])
        return [
            SearchQuery(
                text=memory.content[:OPENING_CHARACTERS],
                subject=memory.subject.name if memory.subject else None,
                conversation=memory.conversation.name if memory.conversation else None,
            )
            for memory in with_names(Memory.objects.filter(pk__in=ids))
        ]


def _result_ids(actor: Actor, query: SearchQuery, model: EmbeddingModel | None) -> list[UUID]:
    found = search(actor=actor, query=query, expand=None, record=False, model=model)
    return [memory.pk for memory in found.memories]


def compare(*, actor: Actor, new: EmbeddingModel, queries: Sequence[SearchQuery]) -> Comparison:
    """Run each query with the serving model and the new one. Nothing counts as an access."""
    pairs = [(_result_ids(actor, query, None), _result_ids(actor, query, new)) for query in queries]
    answered = [(before, after) for before, after in pairs if before]
    return Comparison(
        queries=len(pairs),
        overlap=round(fmean([len({*b} & {*a}) / len(b) for b, a in answered] or [1]), 3),
        same_first_result=round(fmean([b[:1] == a[:1] for b, a in answered] or [1]), 3),
        lost=sum(not after for _, after in answered),
        gained=sum(bool(after) for before, after in pairs if not before),
        answered=len(answered),
    )
