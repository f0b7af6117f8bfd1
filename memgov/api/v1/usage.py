from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.serializers import READ_OR_ADMIN, Shape
from memgov.api.views import ApiView
from memgov.memories.usage import usage_seen_by


class UsageSerializer(Shape):
    memories = serializers.IntegerField(help_text="Those that count toward the quota.")
    max_memories = serializers.IntegerField()
    max_archived = serializers.IntegerField()
    by_state = serializers.DictField(child=serializers.IntegerField())
    backups = serializers.IntegerField()
    bytes = serializers.IntegerField(help_text="Content and metadata, backups and indexes aside.")


class Usage(ApiView):
    scopes = {"GET": READ_OR_ADMIN}

    @extend_schema(summary="See usage against the quota", responses=UsageSerializer)
    def get(self, request: Request) -> Response:
        return Response(UsageSerializer(usage_seen_by(self.actor)).data)
