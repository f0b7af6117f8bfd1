"""Routes for a subject's profile and its history."""

from collections.abc import Collection
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from memgov.api.schema import MAX_LIMIT
from memgov.api.v1.serializers import READ, MemorySerializer, ResponseSerializer, serialize_memories
from memgov.api.views import ApiView
from memgov.core.inputs import CanonicalName
from memgov.knowledge.background import standing_facts
from memgov.knowledge.profiles.profile import Profile, profile_of
from memgov.memories.lookups import find_subject
from memgov.memories.serialize import masked
from memgov.memories.visibility import check_subject


class ProfileQuerySerializer(serializers.Serializer[Any]):
    subject = CanonicalName()


class HistoryQuerySerializer(ProfileQuerySerializer):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=MAX_LIMIT)
    cursor = serializers.DateField(required=False, help_text="From the page before's `next`.")


class InterestSerializer(ResponseSerializer):
    label = serializers.CharField()  # type: ignore[assignment]
    weight = serializers.FloatField(help_text="By recency and use. The weights sum to 1.")
    memories = serializers.ListField(
        child=serializers.UUIDField(), help_text="The most typical first."
    )


class ProfileSerializer(ResponseSerializer):
    standing = MemorySerializer(many=True, help_text="What every context starts with.")
    interests = InterestSerializer(many=True, help_text="The strongest current one first.")


class SnapshotSerializer(ResponseSerializer):
    day = serializers.DateField()
    similarity = serializers.FloatField(
        allow_null=True,
        help_text="The cosine of the last week and the eight before. Null if either is empty.",
    )
    drifted = serializers.BooleanField(help_text="True on the day that a change became certain.")
    rising = serializers.ListField(child=serializers.CharField())
    fading = serializers.ListField(child=serializers.CharField())


class SnapshotsSerializer(ResponseSerializer):
    results = SnapshotSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class ProfileView(ApiView):
    scopes = {"GET": READ}
    query_serializer: type[ProfileQuerySerializer]

    def query_names(self) -> Collection[str]:
        return list(self.query_serializer().fields)

    def query(self) -> dict[str, Any]:
        return dict(self.query_serializer().run_validation(self.request.query_params))

    def profile(self, name: str) -> Profile:
        """An unknown subject has an empty profile, as has one whom the key may not know of."""
        check_subject(self.actor, name)
        return profile_of(self.actor, subject) if (subject := find_subject(name)) else Profile()


class SubjectProfile(ProfileView):
    query_serializer = ProfileQuerySerializer

    @extend_schema(
        summary="Read a subject's standing facts and interests",
        parameters=[ProfileQuerySerializer],
        responses=ProfileSerializer,
    )
    def get(self, request: Request) -> Response:
        name = self.query()["subject"]
        interests = [
            each.document() | {"label": masked(self.actor, each.label)}
            for each in self.profile(name).interests
        ]
        standing = serialize_memories(self.actor, standing_facts(self.actor, name))
        return Response({"standing": standing, "interests": interests})


class History(ProfileView):
    query_serializer = HistoryQuerySerializer

    @extend_schema(
        summary="List the daily snapshots of a subject's interests",
        parameters=[HistoryQuerySerializer],
        responses=SnapshotsSerializer,
    )
    def get(self, request: Request) -> Response:
        """One for each day of the last year, the oldest first."""
        query = self.query()
        after, limit = query.get("cursor"), query["limit"]
        days = [d for d in self.profile(query["subject"]).history() if not after or d.day > after]
        results = [
            vars(each) | masked(self.actor, {"rising": each.rising, "fading": each.fading})
            for each in days[:limit]
        ]
        url = request.build_absolute_uri()
        more = (
            replace_query_param(url, "cursor", str(days[limit - 1].day)) if days[limit:] else None
        )
        return Response(SnapshotsSerializer({"results": results, "next": more}).data)
