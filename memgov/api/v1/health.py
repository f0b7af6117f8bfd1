from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.serializers import ADMIN, Shape
from memgov.api.views import ApiView
from memgov.insights.health import TARGETS, health_of
from memgov.insights.latency import latency_of


class LatencySerializer(Shape):
    requests = serializers.IntegerField()
    p50_seconds = serializers.FloatField()
    p95_seconds = serializers.FloatField()


class HealthSerializer(Shape):
    """A figure is null when there is nothing to measure it on."""

    measured_at = serializers.CharField()
    memories = serializers.IntegerField()
    max_memories = serializers.IntegerField()
    recalls = serializers.IntegerField(help_text="In the last 30 days, as are hits and regrets.")
    recalls_with_feedback = serializers.IntegerField()
    hit_rate = serializers.FloatField(allow_null=True)
    freshness = serializers.FloatField(allow_null=True, help_text="The mean of 1 - age/TTL.")
    contribution = serializers.FloatField(allow_null=True, help_text="Share that was ever used.")
    bytes_per_10k = serializers.IntegerField(allow_null=True, help_text="Content and metadata.")
    regrets = serializers.IntegerField()
    regret_rate = serializers.FloatField(allow_null=True)
    queue_size = serializers.IntegerField()
    queue_age_seconds = serializers.IntegerField()
    sweep_lag_seconds = serializers.IntegerField()
    erasure_lag_seconds = serializers.IntegerField()
    latency = LatencySerializer(allow_null=True, help_text="Since this server started, rounded up.")
    targets = serializers.DictField(child=serializers.FloatField())


class Health(ApiView):
    scopes = {"GET": ADMIN}

    @extend_schema(summary="Read the health of the tenant's memory", responses=HealthSerializer)
    def get(self, request: Request) -> Response:
        tenant = self.actor.tenant
        figures = {**health_of(tenant), "latency": latency_of(tenant), "targets": TARGETS}
        return Response(HealthSerializer(figures).data)
