from django.db.models import QuerySet
from django.utils import timezone
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.memories import MemoryListView
from memgov.api.v1.serializers import READ, WRITE, Shape
from memgov.api.views import ApiView
from memgov.core.inputs import Id, Items, Name, StrictSerializer, Text
from memgov.ingest.drafts import OPTIONAL
from memgov.ingest.feedback import give_feedback
from memgov.memories.models import SEARCHED, Memory
from memgov.memories.policy.current import current_policy
from memgov.memories.visibility import uncertain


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
    task = Name(help_text="The task that the used memories served.", **OPTIONAL)
    subject = Name(help_text="Whose memories `missing` means; by default the recall's.", **OPTIONAL)


class MissedSerializer(Shape):
    memory = serializers.UUIDField(allow_null=True, help_text="Null if the text matched nothing.")
    restored = serializers.BooleanField()


class CountedSerializer(Shape):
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
        counted = give_feedback(actor=self.actor, **self.body(FeedbackSerializer))
        return Response(CountedSerializer(counted).data)


@extend_schema_view(get=extend_schema(summary="List the memories that wait for verification"))
class Verifications(MemoryListView):
    """Confirm, edit or discard each."""

    scopes = {"GET": READ}

    def rows(self) -> QuerySet[Memory]:
        return (
            super().rows().filter(uncertain(current_policy(), timezone.now()), state__in=SEARCHED)
        )
