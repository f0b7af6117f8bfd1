"""The search path, from the actor's query to the recorded recall."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from memgov.core import binary_sql
from memgov.memories.models import SEARCHED, TENANT_WIDE, State
from memgov.memories.policy.models import current_policy
from memgov.memories.usage import record_recall
from memgov.memories.validity import as_they_were
from memgov.memories.visibility import check_subject, load_memories
from memgov.search import ranking
from memgov.search.candidates import CandidateFinder, pool_sizes
from memgov.search.embedding.vectors import SERVING, expected_model, note_serving
from memgov.search.filters import OWNER_IDS, Filter, Owners, only_visible, owner_digests
from memgov.search.index.cache import indexes_at
from memgov.search.models import EmbeddingModel, tiers_of
from memgov.search.passages import matching_passage
from memgov.search.query import Hit, ParsedQuery, SearchQuery, SearchResult, parse_query
from memgov.search.rerank import RERANKED, rerank
from memgov.search.videos import weigh_videos
from memgov.text.tokens import END
from tenants.actors import Actor
from tenants.scope import tenant_scope

Expansion = Callable[[Actor, SearchQuery, Owners, Sequence[Hit]], SearchResult]

_LOOK_UP = f"""
WITH owners AS MATERIALIZED ({OWNER_IDS})
SELECT subject, conversation, (
    SELECT array_agg(ARRAY[owner, stamp]) FROM search_corpus
    WHERE tenant_id = %(tenant)s AND owner = ANY(ARRAY[{TENANT_WIDE}, subject, -conversation])
), model.*
FROM owners LEFT JOIN ({SERVING}) model ON true
"""


def search(
    *,
    actor: Actor,
    query: SearchQuery,
    expand: Expansion | None,
    record: bool = True,
    model: EmbeddingModel | None = None,
) -> SearchResult:
    """Find the memories that best answer a query, and record the recall.

    `expand` is `knowledge.expansion.expand_hits`, which this package may not import, or None for
    the ranked hits alone. With `record` false, nothing counts as an access. `model` replaces the
    tenant's embedding model, so that two can be compared.
    """
    with tenant_scope(actor.tenant):
        check_subject(actor, query.subject)
        # The model runs before the transaction begins.
        now = timezone.now()
        parsed = _parse(query, model or expected_model(), now)
        owners, serving, versions = _look_up(query)
        ranked: list[ranking.Ranked] = []
        limit = max(query.limit, RERANKED) if query.rerank else query.limit
        if parsed := _parse(query, model or serving, now, parsed):
            for states in _states_to_try(query):
                indexes = indexes_at(versions, parsed.model, tiers_of(states))
                if not indexes:
                    continue
                finder = CandidateFinder(parsed, indexes, limit, ranking.text_weights())
                allowed = Filter.of(actor, query, owners, states, edited_since=True)
                finder.add_to_period(allowed.restated_in(parsed.period) if parsed.period else [])
                for size in pool_sizes(limit):
                    pool = finder.find(size)
                    # Filter before ranking, so that a hidden memory cannot boost its neighbours.
                    pool, inputs = only_visible(pool, allowed, now)
                    ranked = ranking.rank(pool, inputs, parsed, limit)
                    if not (pool.truncated and ranking.is_mostly_repeats(ranked, limit)):
                        break
                if ranked := [item for item in ranked if item.relevance >= query.min_relevance]:
                    break
        hits = weigh_videos(_load_hits(ranked, parsed)) if parsed else []
        hits = [hit for hit in hits if hit.relevance >= query.min_relevance]
        if query.as_of:
            hits = _as_they_were(hits, query.as_of)
        if query.rerank and parsed:
            hits = rerank(parsed, hits)[: query.limit]
        result = expand(actor, query, owners, hits) if expand else SearchResult(hits)
        result = replace(result, parsed=parsed)
        if not record:
            return result
        ids = [memory.pk for memory in result.memories]
        recall_id = record_recall(actor=actor, subject_id=owners.subject_id, memory_ids=ids, at=now)
        return replace(result, recall_id=recall_id)


def _parse(
    query: SearchQuery,
    model: EmbeddingModel | None,
    now: datetime,
    known: ParsedQuery | None = None,
) -> ParsedQuery | None:
    """Parse the query, unless it is `known` for this model. A new tenant has no model yet."""
    if model and known and known.model.name == model.name:
        return replace(known, model=model)
    parsed = parse_query(query.text, model, query.as_of or now) if model else None
    return parsed and replace(parsed, has_floor=query.has_floor)


def _look_up(query: SearchQuery) -> tuple[Owners, EmbeddingModel | None, dict[int, int]]:
    """Return the query's owners, the tenant's embedding model and each owner's index version."""
    [(subject, conversation, versions, *model)] = binary_sql.fetch(_LOOK_UP, owner_digests(query))
    serving = EmbeddingModel(*model) if model[0] else None  # type: ignore[misc]
    return Owners(subject, conversation), note_serving(serving), dict(versions or ())


def _states_to_try(query: SearchQuery) -> list[Sequence[str]]:
    """Return the sets of states to search in turn, until one has a result."""
    if query.states:
        return [query.states]
    if query.include_archived or query.as_of:
        return [(*SEARCHED, State.ARCHIVED)]
    return [SEARCHED, [State.ARCHIVED]] if current_policy().archive_fallback else [SEARCHED]


def _as_they_were(hits: Sequence[Hit], at: datetime) -> list[Hit]:
    """Give each hit the text that it had at a time. Drop those whose text of then is not kept."""
    earlier = as_they_were([hit.memory for hit in hits], at)
    return [
        hit if memory is hit.memory else replace(hit, memory=memory, passage="")
        for hit in hits
        if (memory := earlier.get(hit.memory.pk))
    ]


def _load_hits(ranked: Sequence[ranking.Ranked], parsed: ParsedQuery) -> list[Hit]:
    """Load the ranked memories with their names, without further copies or what was just erased."""
    memories = load_memories(None, [item.id for item in ranked])
    hits: dict[UUID, Hit] = {}
    for item in ranked:
        if memory := memories.get(item.id):
            hit = Hit(memory, item.relevance, item.explanation(), item.similarity)
            if item.passage is not None:
                stems = [forms[-1].removeprefix(END) for forms in parsed.words]
                hit = replace(hit, passage=matching_passage(memory.content, item.passage, stems))
            hits.setdefault(memory.duplicate_group or memory.pk, hit)
    return list(hits.values())
