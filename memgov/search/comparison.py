"""How far two embedding models agree on a tenant's searches."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from uuid import UUID

from django.utils import timezone

from memgov.memories.models import SEARCHED, Memory
from memgov.memories.visibility import unconcealed, with_names
from memgov.search.models import Space
from memgov.search.query import SearchQuery
from memgov.search.question import read_question
from memgov.search.reach import Owners
from memgov.search.recall import find
from memgov.search.spaces import serving_space
from tenants.actors import Actor
from tenants.scope import tenant_scope

SAMPLE = 50
OPENING_CHARACTERS = 200


@dataclass(frozen=True)
class Comparison:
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
    """Queries are never kept, so the openings of some memories stand in for them."""
    with tenant_scope(actor.tenant):
        shuffled = unconcealed().filter(state__in=SEARCHED).order_by("?")
        ids = list(shuffled.values_list("pk", flat=True)[:SAMPLE])
        return [
            SearchQuery(
                text=memory.content[:OPENING_CHARACTERS],
                subject=memory.subject.name if memory.subject else None,
                conversation=memory.conversation.name if memory.conversation else None,
            )
            for memory in with_names(Memory.objects.filter(pk__in=ids))
        ]


def _results(actor: Actor, query: SearchQuery, new: Space) -> tuple[list[UUID], list[UUID]]:
    with tenant_scope(actor.tenant):
        owners, now = Owners.named_in(query), timezone.now()
        before, after = (
            [item.id for item in find(actor, query, question, owners, now)]
            for question in (
                read_question(query.text, s, now) for s in (serving_space() or new, new)
            )
        )
        return before, after


def compare(*, actor: Actor, new: Space, queries: Sequence[SearchQuery]) -> Comparison:
    """Nothing is recorded as an access."""
    pairs = [_results(actor, query, new) for query in queries]
    answered = [(before, after) for before, after in pairs if before]
    return Comparison(
        queries=len(pairs),
        overlap=round(fmean([len({*b} & {*a}) / len(b) for b, a in answered] or [1]), 3),
        same_first_result=round(fmean([b[:1] == a[:1] for b, a in answered] or [1]), 3),
        lost=sum(not after for _, after in answered),
        gained=sum(bool(after) for before, after in pairs if not before),
        answered=len(answered),
    )
