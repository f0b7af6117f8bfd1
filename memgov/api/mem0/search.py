"""mem0's `search` and `get_all` routes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from django.db.models import Case, F, Q, When
from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.mem0.base import (
    PAGING,
    Mem0View,
    Options,
    page_of,
    select_fields,
    serialize_for_mem0,
)
from memgov.api.mem0.filters import condition_of, filter_error, only_user
from memgov.api.v1.serializers import READ
from memgov.core.inputs import Items, Name, Share, Text
from memgov.ingest.drafts import Metadata
from memgov.knowledge.expansion import expand_hits
from memgov.memories.models import Conversation, Memory, Reason, State, Subject
from memgov.memories.usage import record_recall_by_name
from memgov.memories.visibility import visible_to, with_names
from memgov.search.pipeline import search
from memgov.search.query import MAX_LIMIT, MAX_QUERY_CHARACTERS, Hit, SearchQuery
from tenants.actors import Actor

MAX_OWNERS = 50
PAGE_SIZE, MAX_PAGE_SIZE = 100, 1000


class GetAllSerializer(Options):
    unsupported = frozenset({"enable_graph", "filter_memories", "reference_date"})

    filters = serializers.DictField(required=False)
    metadata = Metadata(required=False)
    categories = Items(child=Name(), max_length=100, required=False)
    keywords = Name(required=False, allow_blank=True)
    start_date = Name(required=False)
    end_date = Name(required=False)
    show_expired = serializers.BooleanField(default=False)
    latest_only = serializers.BooleanField(required=False)
    # DRF has a `fields` of its own, but takes declared ones off the class first.
    fields = Items(child=Name(), max_length=100, required=False)  # type: ignore[assignment]


class SearchSerializer(GetAllSerializer):
    query = Text(max_length=MAX_QUERY_CHARACTERS)
    top_k = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=10)
    threshold = Share(default=0.0)
    rerank = serializers.BooleanField(default=False)


def _selected(actor: Actor, data: Mapping[str, Any]) -> Q:
    if not (data.get("filters") or actor.subject_digest):
        raise filter_error('Say whose memories, as in {"user_id": "alice"}.')
    parts = [data["filters"]] if data.get("filters") else [{"user_id": "*"}]
    parts += [
        {name: data[name]} for name in ("metadata", "categories", "keywords") if data.get(name)
    ]
    dates = {"gte": data.get("start_date"), "lte": data.get("end_date")}
    parts += [{"created_at": {op: day}} for op, day in dates.items() if day]
    condition = condition_of(actor, {"AND": parts})
    if data["show_expired"]:
        return condition
    return condition & ~Q(expiry_given=True, expires_at__lte=timezone.now())


def _for_each_owner(actor: Actor, query: SearchQuery, where: Q) -> list[SearchQuery]:
    """Split a query into one for each owner that the filter matches. A search covers one index."""
    alone = Case(When(subject=None, then=F("conversation")))
    matching = visible_to(actor).filter(where).annotate(alone=alone)
    owners = list(matching.values_list("subject", "alone").distinct()[: MAX_OWNERS + 1])
    if len(owners) > MAX_OWNERS:
        raise filter_error(f"A search covers at most {MAX_OWNERS} users or runs. Add a user_id.")
    subjects = Subject.objects.filter(pk__in=[subject for subject, _ in owners])
    runs = Conversation.objects.filter(pk__in=[run for _, run in owners])
    # Each of these also covers what is tenant-wide.
    queries = [replace(query, subject=subject.name) for subject in subjects]
    return [*queries, *(replace(query, conversation=run.name) for run in runs)] or [query]


def _search_all(actor: Actor, queries: Sequence[SearchQuery], limit: int) -> Sequence[Hit]:
    if len(queries) == 1:
        return search(actor=actor, query=queries[0], expand=expand_hits).hits
    results_by_owner = [
        search(actor=actor, query=query, expand=expand_hits, record=False) for query in queries
    ]
    found = {hit.memory.pk: hit for result in results_by_owner for hit in result.hits}
    hits = sorted(found.values(), key=lambda hit: -hit.relevance)[:limit]
    by_subject: dict[str | None, list[Memory]] = defaultdict(list)
    for hit in hits:
        by_subject[hit.memory.subject.name if hit.memory.subject else None].append(hit.memory)
    for subject, memories in by_subject.items():
        record_recall_by_name(actor, subject, memories)
    return hits


class Search(Mem0View):
    scopes = {"POST": READ}

    def post(self, request: Request) -> Response:
        actor, data = self.actor, self.body(SearchSerializer)
        where = _selected(actor, data)
        query = SearchQuery(
            text=data["query"],
            subject=only_user(data.get("filters", {})),
            limit=data["top_k"],
            where=where,
            min_relevance=data["threshold"],
            rerank=data["rerank"],
            include_superseded=data.get("latest_only") is False,
        )
        queries = [query] if query.subject else _for_each_owner(actor, query, where)
        hits = _search_all(actor, queries, query.limit)
        scores = {str(hit.memory.pk): round(hit.relevance, 4) for hit in hits}
        found = serialize_for_mem0(actor, [hit.memory for hit in hits])
        results = [select_fields(data.get("fields"), d | {"score": scores[d["id"]]}) for d in found]
        return Response({"results": results})


class GetAll(Mem0View):
    scopes = {"POST": READ}

    max_page_size = MAX_PAGE_SIZE

    def query_names(self) -> Collection[str]:
        return PAGING

    def post(self, request: Request) -> Response:
        return Response(self.page(size=PAGE_SIZE))

    def page(self, *, size: int) -> dict[str, Any]:
        actor, data = self.actor, self.body(GetAllSerializer)
        # Agents put this list into prompts, so it excludes quarantined memories, as a search does.
        rows = visible_to(actor).filter(_selected(actor, data)).exclude(state=State.QUARANTINED)
        if data.get("latest_only"):
            rows = rows.exclude(reason=Reason.SUPERSEDED)

        def serialize(part: slice) -> Any:
            memories = list(with_names(rows).order_by("-created_at", "-id")[part])
            return [
                select_fields(data.get("fields"), each)
                for each in serialize_for_mem0(actor, memories)
            ]

        return page_of(
            self.request,
            self.paging(),
            rows.count(),
            serialize,
            size=size,
            max_size=self.max_page_size,
        )
