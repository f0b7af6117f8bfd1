"""The route for private statistics."""

import math
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.serializers import ResponseSerializer
from memgov.api.views import ApiView
from memgov.core.inputs import Choice, StrictSerializer
from memgov.ingest.drafts import OPTIONAL
from memgov.insights.statistics import budget
from memgov.insights.statistics.models import GroupBy
from memgov.memories.serialize import masked
from tenants.roles import Scope


class Epsilon(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if isinstance(data, bool) or not math.isfinite(number := super().to_internal_value(data)):
            self.fail("invalid")
        return number


class QuestionSerializer(StrictSerializer):
    group_by = Choice(GroupBy.choices)
    epsilon = Epsilon(
        min_value=budget.MIN_EPSILON,
        max_value=budget.MAX_EPSILON,
        default=budget.DEFAULT_EPSILON,
        help_text="What it takes from the budget. More gives less noise.",
    )
    max_groups = serializers.IntegerField(
        min_value=1,
        max_value=budget.MAX_GROUPS,
        help_text="In how many groups one subject counts. By default 3, or every class or month.",
        **OPTIONAL,
    )


class GroupCountSerializer(ResponseSerializer):
    group = serializers.CharField()
    subjects = serializers.IntegerField()


class StatisticSerializer(ResponseSerializer):
    results = GroupCountSerializer(many=True)
    margin = serializers.IntegerField(help_text="A count's noise is within this, 95 in 100 times.")
    threshold = serializers.IntegerField(
        allow_null=True, help_text="Groups whose noisy count is below this are left out."
    )
    max_groups = serializers.IntegerField()
    budget_left = serializers.FloatField()


class Statistics(ApiView):
    scopes = {"POST": (Scope.STATISTICS,)}

    def is_read(self) -> bool:
        """Let a retry run again: it gets the day's answer, so no response has to be stored."""
        return True

    @extend_schema(
        summary="Count subjects by group, with differential privacy",
        request=QuestionSerializer,
        responses=StatisticSerializer,
    )
    def post(self, request: Request) -> Response:
        """The same question on the same day gets the same answer, and costs nothing."""
        answer = budget.ask(actor=self.actor, **self.body(QuestionSerializer))
        shown = {"results": masked(self.actor, answer.results), "budget_left": budget.budget_left()}
        return Response(StatisticSerializer(vars(answer) | shown).data)
