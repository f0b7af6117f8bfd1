from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.lists import ListView, filtered
from memgov.api.v1.serializers import ADMIN, NoteSerializer, ScoreField, Shape
from memgov.api.views import ApiView
from memgov.core.inputs import Choice, Id, Items, Name, Share, StrictSerializer, Time
from memgov.memories.models import Reason, TtlClass
from memgov.retention.filters import QueueFilter
from memgov.retention.models import Decision, QueueItem
from memgov.retention.queue import open_items
from memgov.retention.review import MAX_ITEMS, Outcome, assign, decide


class QueueItemSerializer(Shape):
    id = serializers.UUIDField()
    memory = serializers.UUIDField(source="memory_id")
    reason = serializers.ChoiceField(Reason.choices)
    score = ScoreField(help_text="When it was queued.")
    queued_at = Time()
    assignee = serializers.EmailField(source="assignee.email", allow_null=True)
    first_approver = serializers.CharField(allow_blank=True)


class MatchingSerializer(StrictSerializer):
    """The filters of `GET /queue`."""

    queued_before = Time(help_text="Required, so that nothing queued since you looked is included.")
    subject = Name(required=False)
    reason = Choice(Reason.choices, required=False)
    ttl_class = Choice(TtlClass.choices, required=False)
    assignee = Name(required=False)
    unassigned = serializers.BooleanField(required=False)
    min_value = Share(required=False)
    max_value = Share(required=False)


class SelectionSerializer(StrictSerializer):
    items = Items(child=Id(), max_length=MAX_ITEMS, required=False)
    matching = MatchingSerializer(required=False, help_text="Instead of `items`; up to 10,000.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("items" in attrs) == ("matching" in attrs):
            raise serializers.ValidationError({"items": "Give either `items` or `matching`."})
        return attrs


class DecisionSerializer(SelectionSerializer, NoteSerializer):
    decision = Choice(Decision.choices)
    ttl_class = Choice(TtlClass.choices, required=False, help_text="For `reclassify`.")


class AssignmentSerializer(SelectionSerializer):
    reviewer = serializers.EmailField(allow_null=True, help_text="A member's address, or null.")


class OutcomeSerializer(Shape):
    applied = serializers.ListField(child=serializers.UUIDField())
    awaiting_second = serializers.ListField(child=serializers.UUIDField())
    stale = serializers.ListField(child=serializers.UUIDField(), help_text="Left as they are.")
    stale_reasons = serializers.DictField(child=serializers.CharField(), source="stale")


def _selected(body: dict[str, Any]) -> list[UUID]:
    if "items" in body:
        return list(body.pop("items"))
    matching = filtered(QueueFilter, body.pop("matching"), open_items())
    return list(matching.order_by("value", "id").values_list("pk", flat=True)[:MAX_ITEMS])


def _answer(outcome: Outcome) -> Response:
    return Response(OutcomeSerializer(outcome).data)


@extend_schema_view(get=extend_schema(summary="List what awaits review, lowest value first"))
class Queue(ListView):
    scopes = {"GET": ADMIN}
    item_serializer = QueueItemSerializer
    filterset_class = QueueFilter
    ordering = ("value", "id")

    def rows(self) -> QuerySet[QueueItem]:
        return open_items().select_related("assignee")


class Decisions(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Decide on items", request=DecisionSerializer, responses=OutcomeSerializer
    )
    def post(self, request: Request) -> Response:
        """Carried out at once. An item that was used, edited, protected or held since is stale."""
        body = self.body(DecisionSerializer)
        item_ids = _selected(body)
        return _answer(decide(actor=self.actor, item_ids=item_ids, **body))


class Assignments(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Assign items to a reviewer",
        request=AssignmentSerializer,
        responses=OutcomeSerializer,
    )
    def post(self, request: Request) -> Response:
        body = self.body(AssignmentSerializer)
        return _answer(assign(actor=self.actor, item_ids=_selected(body), email=body["reviewer"]))
