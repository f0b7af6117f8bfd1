"""Routes for finding and reviewing patterns."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django_filters import ChoiceFilter, FilterSet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.serializers import ADMIN, NoteSerializer, ResponseSerializer
from memgov.api.views import ApiView, ListView
from memgov.core.errors import NotFoundError
from memgov.core.inputs import StrictSerializer, Text, Time
from memgov.core.jobs.models import JobState
from memgov.knowledge.patterns.models import MAX_WORDING, Pattern, PatternRun, PatternState
from memgov.knowledge.patterns.review import (
    counted_patterns,
    decide_pattern,
    get_pattern,
    start_run,
)
from memgov.memories.serialize import masked
from tenants.actors import Actor


class PatternRunSerializer(ResponseSerializer):
    id = serializers.UUIDField(source="pk")
    state = serializers.ChoiceField(JobState.choices, source="job.state")
    events = serializers.IntegerField(help_text="How many it compared.")
    patterns = serializers.IntegerField(help_text="How many there were after it.")


class Runs(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Look for patterns now", request=None, responses={202: PatternRunSerializer}
    )
    def post(self, request: Request) -> Response:
        self.body(StrictSerializer)
        return Response(PatternRunSerializer(start_run(actor=self.actor)).data, 202)


class OneRun(ApiView):
    scopes = {"GET": ADMIN}

    @extend_schema(summary="Read a search for patterns", responses=PatternRunSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        run = PatternRun.objects.select_related("job").filter(pk=id).first()
        if run is None:
            raise NotFoundError(f"There is no run {id}.")
        return Response(PatternRunSerializer(run).data)


class PatternSerializer(ResponseSerializer):
    id = serializers.UUIDField()
    then = serializers.CharField(source="then_event")
    window_days = serializers.IntegerField()
    subjects = serializers.IntegerField(help_text="For how many `then` followed `if`.")
    confidence = serializers.FloatField(help_text="Their share of the subjects who have `if`.")
    lift = serializers.FloatField(help_text="How many times likelier `then` is than for anybody.")
    state = serializers.ChoiceField(PatternState.choices)
    text = serializers.CharField(help_text="What a context says, once it is approved.")
    used = serializers.IntegerField(help_text="Of its latest 100 contexts with feedback.")
    wrong = serializers.IntegerField()
    ignored = serializers.IntegerField()
    kept_failing = serializers.BooleanField(help_text="Feedback sent it back to review.")
    found_at = Time()

    def get_fields(self) -> dict[str, Any]:
        # Python reserves the name.
        return {"if": serializers.CharField(source="if_event"), **super().get_fields()}


def _serialize(actor: Actor, pattern: Pattern) -> dict[str, Any]:
    document = dict(PatternSerializer(pattern).data)
    return document | {name: masked(actor, document[name]) for name in ("if", "then", "text")}


class PatternFilter(FilterSet):
    state = ChoiceFilter(choices=PatternState.choices)


@extend_schema_view(get=extend_schema(summary="List patterns, those of most subjects first"))
class Patterns(ListView):
    scopes = {"GET": ADMIN}
    item_serializer = PatternSerializer
    filterset_class = PatternFilter
    ordering = ("-subjects", "id")

    def rows(self) -> QuerySet[Pattern]:
        return counted_patterns()

    def serialize_page(self, page: list[Any]) -> Any:
        return [_serialize(self.actor, pattern) for pattern in page]


class OnePattern(ApiView):
    scopes = {"GET": ADMIN}

    @extend_schema(summary="Read a pattern", responses=PatternSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(_serialize(self.actor, get_pattern(id)))


class PatternApprovalSerializer(NoteSerializer):
    text = Text(
        max_length=MAX_WORDING,
        source="wording",
        required=False,
        allow_blank=True,
        help_text="What a context says. Empty for the default.",
    )


class Approve(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Make a pattern a strategy, or reword one",
        request=PatternApprovalSerializer,
        responses=PatternSerializer,
    )
    def post(self, request: Request, id: UUID) -> Response:
        given = self.body(PatternApprovalSerializer)
        pattern = decide_pattern(actor=self.actor, pattern_id=id, approve=True, **given)
        return Response(_serialize(self.actor, pattern))


class Reject(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Reject a pattern, or withdraw a strategy",
        request=NoteSerializer,
        responses=PatternSerializer,
    )
    def post(self, request: Request, id: UUID) -> Response:
        given = self.body(NoteSerializer)
        pattern = decide_pattern(actor=self.actor, pattern_id=id, approve=False, **given)
        return Response(_serialize(self.actor, pattern))
