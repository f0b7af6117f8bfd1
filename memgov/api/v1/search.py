from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.conflicts import ConflictSerializer, flag_conflicts
from memgov.api.v1.serializers import READ, MemorySerializer, Shape, shown
from memgov.api.views import ApiView, PlainJsonRenderer
from memgov.core.inputs import Choice, Items, Name, Share, StrictSerializer, Text, Time
from memgov.ingest.drafts import OPTIONAL, Metadata
from memgov.knowledge.expansion import expand_hits
from memgov.memories.models import TtlClass
from memgov.search.pipeline import search
from memgov.search.query import MAX_LIMIT, MAX_QUERY_CHARACTERS, SearchQuery


class SearchSerializer(StrictSerializer):
    query = Text(max_length=MAX_QUERY_CHARACTERS, source="text")
    subject = Name(help_text="Without one, only tenant-wide memories are searched.", **OPTIONAL)
    conversation = Name(help_text="Adds this conversation's own memories.", **OPTIONAL)
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, **OPTIONAL)
    tags = Items(child=Name(), max_length=100, help_text="A result has all of them.", **OPTIONAL)
    metadata = Metadata(help_text="A result has all of these values.", **OPTIONAL)
    ttl_class = Choice(TtlClass.choices, **OPTIONAL)
    agent = Name(**OPTIONAL)
    created_after = Time(help_text="Inclusive.", **OPTIONAL)
    created_before = Time(help_text="Exclusive.", **OPTIONAL)
    min_confidence = Share(help_text="By default the policy's.", **OPTIONAL)
    min_relevance = Share(**OPTIONAL)
    include_archived = serializers.BooleanField(**OPTIONAL)
    include_superseded = serializers.BooleanField(**OPTIONAL)
    explain = serializers.BooleanField(help_text="Adds each result's `explanation`.", **OPTIONAL)


class ExplanationSerializer(Shape):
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


class RecallSerializer(Shape):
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
        documents = shown(self.actor, found.memories, accesses=False)
        results = found.with_relevance(documents, explain=explain)
        answer = {"recall_id": str(found.recall_id), "results": results}
        if found.disputed and (conflicts := flag_conflicts(self.actor, results)):
            answer["conflicts"] = conflicts
        return Response(answer)
