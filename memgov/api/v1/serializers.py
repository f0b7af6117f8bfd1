"""The serializers, scopes and base view that several routes share."""

from collections.abc import Sequence
from typing import Any, ClassVar
from uuid import UUID

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.views import ApiView
from memgov.core.inputs import StrictSerializer, Text, Time
from memgov.ingest.drafts import CarriedUsageSerializer, Metadata, RelationSerializer
from memgov.memories.models import Memory, Reason, State, TtlClass
from memgov.memories.serialize import Document, redacted, serialize_for
from memgov.memories.value import Score
from tenants.actors import Actor
from tenants.roles import Scope

READ = (Scope.READ,)
WRITE = (Scope.WRITE,)
ADMIN = (Scope.ADMIN,)
READ_OR_ADMIN = (Scope.READ, Scope.ADMIN)
WRITE_OR_ADMIN = (Scope.WRITE, Scope.ADMIN)

MAX_NOTE = 2000


class ResponseSerializer(serializers.Serializer[Any]):
    """An answer, as opposed to a request's body."""


class ScoreSerializer(ResponseSerializer):
    value = serializers.FloatField(help_text="V = α·S + β·D + γ·F")
    importance = serializers.FloatField(help_text="S")
    dynamic = serializers.FloatField(help_text="D, from tasks served and references")
    frequency = serializers.FloatField(help_text="F, from recent accesses")


@extend_schema_field(ScoreSerializer)
class ScoreField(serializers.Field[Any, Any, Any, Any]):
    def to_representation(self, value: Score) -> dict[str, float]:
        return value.rounded()


class MemorySerializer(ResponseSerializer):
    # For the schema only: `memories.serialize.serialize` writes these, several times faster.

    id = serializers.UUIDField()
    content = serializers.CharField()
    subject = serializers.CharField(allow_null=True)
    agent = serializers.CharField(allow_null=True)
    conversation = serializers.CharField(allow_null=True)
    task = serializers.CharField(allow_null=True)
    mentions = serializers.ListField(child=serializers.CharField())
    derived_from = serializers.ListField(child=serializers.UUIDField())
    tags = serializers.ListField(child=serializers.CharField())
    metadata = Metadata()
    speaker = serializers.CharField(allow_null=True)
    event = serializers.CharField(allow_null=True)
    external_id = serializers.CharField(allow_null=True)
    entity = serializers.CharField(allow_null=True)
    attribute = serializers.CharField(allow_null=True)
    relations = RelationSerializer(many=True)
    ttl_class = serializers.ChoiceField(TtlClass.choices)
    state = serializers.ChoiceField(State.choices)
    reason = serializers.ChoiceField(Reason.choices, allow_null=True)
    protected = serializers.BooleanField()
    expired = serializers.BooleanField()
    uncertain = serializers.BooleanField(
        help_text="Called wrong, in an open conflict, or an unconfirmed environment fact."
    )
    importance = serializers.FloatField()
    confidence = serializers.FloatField()
    current_confidence = serializers.FloatField(help_text="Faded since `confirmed_at`.")
    version = serializers.IntegerField()
    created_at = Time()
    updated_at = Time()
    state_changed_at = Time()
    confirmed_at = Time(help_text="Its arrival, last use or last confirmation.")
    expires_at = Time(allow_null=True)
    valid_from = Time(help_text="When this text was first stated.")
    valid_until = Time(
        allow_null=True,
        help_text="When its successor was stated, or a given expiry passed. Null while it holds.",
    )
    usage = CarriedUsageSerializer()
    score = ScoreSerializer(help_text="As of now.")


class NoteSerializer(StrictSerializer):
    note = Text(max_length=MAX_NOTE, allow_blank=True, default="", help_text="For the audit trail.")


def serialize_memories(actor: Actor, memories: Sequence[Memory], **options: Any) -> list[Document]:
    """Serialize and mask memories for the actor. Every memory in an API response passes here."""
    return redacted(actor, serialize_for(actor, memories, **options))


class DecidedSerializer(ResponseSerializer):
    applied = serializers.IntegerField()
    stale = serializers.IntegerField(help_text="Those that no longer awaited this decision.")


class DecisionsView(ApiView):
    scopes = {"POST": ADMIN}
    # It has a `decision`, and a list whose `source` is "ids".
    decision_serializer: ClassVar[type[NoteSerializer]]

    def decide(self, ids: set[UUID], decision: str, note: str) -> int:
        """Apply the decision, and return the number of items that it was applied to."""
        raise NotImplementedError

    def post(self, request: Request) -> Response:
        given = self.body(self.decision_serializer)
        ids = set(given["ids"])
        applied = self.decide(ids, given["decision"], given["note"])
        return Response({"applied": applied, "stale": len(ids) - applied})
