"""A search, from the actor's query to the recorded recall."""

from collections.abc import Sequence
from datetime import datetime

from django.core.exceptions import EmptyResultSet
from django.utils import timezone

from memgov.memories.models import SEARCHED, Memory, State
from memgov.memories.recalls import record_recall
from memgov.memories.visibility import check_subject, with_names
from memgov.policy.current import current_policy
from memgov.search.query import Hit, SearchQuery, SearchResult
from memgov.search.question import Question, read_question
from memgov.search.ranking import Ranked
from memgov.search.reach import Owners, reach_of
from memgov.search.retrieval import Retrieval
from memgov.search.spaces import serving_space
from memgov.search.tiers import tiers_of
from tenants.actors import Actor
from tenants.scope import tenant_scope


def search(*, actor: Actor, query: SearchQuery, record: bool = True) -> SearchResult:
    """With `record` false, nothing counts as an access."""
    with tenant_scope(actor.tenant):
        check_subject(actor, query.subject)
        now, space = timezone.now(), serving_space()
        question = space and read_question(query.text, space, now)
        owners = Owners.named_in(query)
        hits = _load(find(actor, query, question, owners, now)) if question else []
        if not record:
            return SearchResult(None, hits)
        recall_id = record_recall(
            actor=actor,
            subject_id=owners.subject.pk if owners.subject else None,
            memory_ids=[hit.memory.id for hit in hits],
            at=now,
        )
        return SearchResult(recall_id, hits)


def find(
    actor: Actor, query: SearchQuery, question: Question, owners: Owners, now: datetime
) -> list[Ranked]:
    def among(*states: str) -> list[Ranked]:
        try:
            reach = reach_of(query, visible=actor, owners=owners, states=states, now=now)
        except EmptyResultSet:
            return []
        ranked = Retrieval(question, reach, tiers_of(states)).best(query.limit)
        return [item for item in ranked if item.relevance >= query.min_relevance]

    if query.include_archived:
        return among(*SEARCHED, State.ARCHIVED)
    found = among(*SEARCHED)
    return among(State.ARCHIVED) if not found and current_policy().archive_fallback else found


def _load(ranked: Sequence[Ranked]) -> list[Hit]:
    ids = [item.id for item in ranked]
    memories = with_names(Memory.unfiltered.all()).in_bulk(ids)
    return [
        Hit(memories[memory_id], item.relevance, item.explanation())
        for memory_id, item in zip(ids, ranked, strict=True)
        if memory_id in memories
    ]
