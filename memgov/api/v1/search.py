"""Routes for an agent's turn: search, context and feedback."""

from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.conflicts import (
    ConflictSerializer,
    flag_conflicts,
    serialize_conflicts,
)
from memgov.api.v1.memories import MemoryListView
from memgov.api.v1.serializers import (
    READ,
    WRITE,
    MemorySerializer,
    ResponseSerializer,
    serialize_memories,
)
from memgov.api.views import ApiView, PlainJsonRenderer
from memgov.core.inputs import (
    CanonicalName,
    Choice,
    Id,
    Items,
    Name,
    Share,
    StrictSerializer,
    Text,
    Time,
    TimeOrDay,
)
from memgov.ingest.drafts import OPTIONAL, Metadata
from memgov.ingest.feedback import give_feedback
from memgov.knowledge.context import DEFAULT_TOKENS, MAX_TOKENS, build_context
from memgov.knowledge.expansion import expand_hits
from memgov.memories.models import SEARCHED, Memory, TtlClass
from memgov.memories.policy.models import current_policy
from memgov.memories.serialize import Document
from memgov.memories.visibility import uncertain
from memgov.search.pipeline import search
from memgov.search.query import MAX_LIMIT, MAX_QUERY_CHARACTERS, SearchQuery
from tenants.actors import Actor


def as_of_field() -> TimeOrDay:
    return TimeOrDay(
        help_text="Answer with what held at this time, from the archive too. A date alone means "
        "the end of that day in the tenant's time zone.",
        **OPTIONAL,
    )


def rerank_field() -> serializers.BooleanField:
    return serializers.BooleanField(help_text="Spend more time for a better order.", **OPTIONAL)


class SearchSerializer(StrictSerializer):
    query = Text(max_length=MAX_QUERY_CHARACTERS, source="text")
    subject = CanonicalName(
        help_text="Without one, only tenant-wide memories are searched.", **OPTIONAL
    )
    conversation = CanonicalName(help_text="Adds this conversation's own memories.", **OPTIONAL)
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, **OPTIONAL)
    tags = Items(child=Name(), max_length=100, help_text="A result has all of them.", **OPTIONAL)
    metadata = Metadata(help_text="A result has all of these values.", **OPTIONAL)
    ttl_class = Choice(TtlClass.choices, **OPTIONAL)
    agent = CanonicalName(**OPTIONAL)
    created_after = Time(help_text="Inclusive.", **OPTIONAL)
    created_before = Time(help_text="Exclusive.", **OPTIONAL)
    min_confidence = Share(help_text="By default the policy's.", **OPTIONAL)
    min_relevance = Share(**OPTIONAL)
    include_archived = serializers.BooleanField(**OPTIONAL)
    include_superseded = serializers.BooleanField(**OPTIONAL)
    as_of = as_of_field()
    rerank = rerank_field()
    explain = serializers.BooleanField(help_text="Adds each result's `explanation`.", **OPTIONAL)


class ExplanationSerializer(ResponseSerializer):
    """The score is (words + meaning + identifier + neighbours) times each of the factors."""

    words = serializers.FloatField()
    meaning = serializers.FloatField()
    identifier = serializers.FloatField()
    neighbours = serializers.FloatField()
    factors = serializers.DictField(child=serializers.FloatField())
    score = serializers.FloatField()


class HitSerializer(MemorySerializer):
    relevance = serializers.FloatField(help_text="From 0 to 1.")
    explanation = ExplanationSerializer(required=False)


class RecallSerializer(ResponseSerializer):
    recall_id = serializers.UUIDField(help_text="For feedback.")
    results = HitSerializer(many=True)
    conflicts = ConflictSerializer(
        many=True,
        required=False,
        help_text="Open ones among the results, whose sides are `uncertain`.",
    )


class Search(ApiView):
    scopes = {"POST": READ}
    durable = False
    renderer_classes = (PlainJsonRenderer,)

    @extend_schema(summary="Search memories", request=SearchSerializer, responses=RecallSerializer)
    def post(self, request: Request) -> Response:
        """Each result counts as an access. A search that matches nothing returns nothing."""
        given = {name: v for name, v in self.body(SearchSerializer).items() if v is not None}
        explain = given.pop("explain", False)
        found = search(actor=self.actor, query=SearchQuery(**given), expand=expand_hits)
        documents = serialize_memories(self.actor, found.memories, accesses=False)
        results = found.with_relevance(documents, explain=explain)
        recall = {"recall_id": str(found.recall_id), "results": results}
        if found.disputed and (conflicts := flag_conflicts(self.actor, results)):
            recall["conflicts"] = conflicts
        return Response(recall)


class ContextRequestSerializer(StrictSerializer):
    subject = CanonicalName(allow_null=True, default=None)
    conversation = CanonicalName(allow_null=True, default=None, help_text="Adds its buffer.")
    query = Text(max_length=MAX_QUERY_CHARACTERS, allow_blank=True, allow_null=True, default="")
    max_tokens = serializers.IntegerField(min_value=1, max_value=MAX_TOKENS, default=DEFAULT_TOKENS)
    as_of = as_of_field()
    rerank = rerank_field()


def context_for(actor: Actor, request: Mapping[str, Any]) -> Document:
    """Build the answer to a request that `ContextRequestSerializer` has validated."""
    given = {name: value for name, value in request.items() if value is not None}
    max_tokens, text = given.pop("max_tokens"), given.pop("query", "")
    query = SearchQuery(text=text, **given)
    context = build_context(actor=actor, query=query, max_tokens=max_tokens)
    return {
        "text": context.text,
        "tokens": context.tokens,
        "omitted": context.omitted,
        "recall_id": str(context.recall_id),
        "memory_ids": list(map(str, context.memory_ids)),
        "strategy_ids": list(map(str, context.strategies)),
        "conflicts": serialize_conflicts(actor, context.conflicts, context=context.text),
    }


class ContextSerializer(ResponseSerializer):
    text = serializers.CharField(allow_blank=True)
    tokens = serializers.IntegerField(help_text="An estimate, on the high side.")
    omitted = serializers.IntegerField(help_text="How many protected memories did not fit.")
    recall_id = serializers.UUIDField(help_text="For feedback.")
    memory_ids = serializers.ListField(
        child=serializers.UUIDField(), help_text="In the text's order."
    )
    strategy_ids = serializers.ListField(
        child=serializers.UUIDField(), help_text="In the text's order. Feedback takes them too."
    )
    conflicts = ConflictSerializer(many=True, help_text="Open ones that touch these memories.")


class Context(ApiView):
    scopes = {"POST": READ}
    durable = False
    renderer_classes = (PlainJsonRenderer,)

    @extend_schema(
        summary="Build a context for a prompt",
        request=ContextRequestSerializer,
        responses=ContextSerializer,
    )
    def post(self, request: Request) -> Response:
        """It starts with the subject's standing facts. Only its matches count as accesses."""
        return Response(context_for(self.actor, self.body(ContextRequestSerializer)))


class FeedbackSerializer(StrictSerializer):
    recall_id = Id(help_text="Needed unless the feedback is only `missing`.", **OPTIONAL)
    used = Items(child=Id(), max_length=500, required=False)
    wrong = Items(child=Id(), max_length=500, required=False)
    missing = Items(
        child=Text(max_length=2000),
        max_length=20,
        required=False,
        help_text="Ids, or texts to match against the subject's memories, archive and backups.",
    )
    task = CanonicalName(help_text="The task that the used memories served.", **OPTIONAL)
    subject = CanonicalName(
        help_text="Whose memories `missing` means; by default the recall's.", **OPTIONAL
    )


class MissedSerializer(ResponseSerializer):
    memory = serializers.UUIDField(allow_null=True, help_text="Null if the text matched nothing.")
    restored = serializers.BooleanField()


class CountedSerializer(ResponseSerializer):
    """What this feedback changed."""

    used = serializers.ListField(child=serializers.UUIDField())
    wrong = serializers.ListField(child=serializers.UUIDField())
    ignored = serializers.ListField(child=serializers.UUIDField())
    missing = MissedSerializer(many=True)


class Feedback(ApiView):
    scopes = {"POST": WRITE}

    @extend_schema(
        summary="Say what a recall was good for",
        request=FeedbackSerializer,
        responses=CountedSerializer,
    )
    def post(self, request: Request) -> Response:
        """What the recall returned and the feedback does not name was ignored."""
        result = give_feedback(actor=self.actor, **self.body(FeedbackSerializer))
        return Response(CountedSerializer(result).data)


@extend_schema_view(get=extend_schema(summary="List the memories that wait for verification"))
class Verifications(MemoryListView):
    """Confirm, edit or discard each."""

    scopes = {"GET": READ}

    def rows(self) -> QuerySet[Memory]:
        return (
            super().rows().filter(uncertain(current_policy(), timezone.now()), state__in=SEARCHED)
        )
