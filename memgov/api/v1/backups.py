from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.lists import ListView
from memgov.api.v1.serializers import (
    READ,
    READ_OR_ADMIN,
    WRITE_OR_ADMIN,
    MemorySerializer,
    NoteSerializer,
    ScoreField,
    Shape,
    shown,
)
from memgov.api.views import ApiView
from memgov.core.errors import NotFoundError
from memgov.core.formats import iso
from memgov.core.inputs import Id, Items, Time
from memgov.ingest.drafts import MAX_BATCH
from memgov.memories.models import Reason, State
from memgov.memories.policy.current import current_policy
from memgov.memories.visibility import get_memory
from memgov.retention.backups import backups_of, purge_at
from memgov.retention.filters import BackupFilter
from memgov.retention.models import Backup
from memgov.retention.restore import restore_memories


class BackupSerializer(Shape):
    memory = serializers.UUIDField(source="memory_id")
    deleted_at = Time()
    purge_at = serializers.SerializerMethodField(help_text="It can be restored until then.")
    reason = serializers.ChoiceField(Reason.choices, source="memory.reason")
    score = ScoreField(help_text="When it was deleted.")
    approved_by = serializers.CharField()
    policy_version = serializers.IntegerField()
    sweep = serializers.UUIDField(allow_null=True)

    @extend_schema_field(Time)
    def get_purge_at(self, backup: Backup) -> str | None:
        return iso(purge_at(backup, current_policy()))


class RestoreSerializer(NoteSerializer):
    memories = Items(child=Id(), max_length=MAX_BATCH, allow_empty=False)


class RestoredSerializer(Shape):
    restored = serializers.ListField(child=serializers.UUIDField())


@extend_schema_view(
    get=extend_schema(summary="List the deletions that can be undone, newest first")
)
class Backups(ListView):
    scopes = {"GET": READ_OR_ADMIN}
    item_serializer = BackupSerializer
    filterset_class = BackupFilter
    ordering = ("-deleted_at", "-memory_id")

    def rows(self) -> QuerySet[Backup]:
        return backups_of(self.actor)


class OneBackup(ApiView):
    scopes = {"GET": READ}

    @extend_schema(summary="Read a deleted memory in its backup", responses=MemorySerializer)
    def get(self, request: Request, id: UUID) -> Response:
        memory = get_memory(self.actor, id, backups=True)
        if memory.state != State.DELETED:
            raise NotFoundError(f"Memory {id} is not in backup.")
        return Response(shown(self.actor, [memory])[0])


class RestoreMany(ApiView):
    scopes = {"POST": WRITE_OR_ADMIN}

    @extend_schema(
        summary="Restore up to 1,000 memories, all or none",
        request=RestoreSerializer,
        responses=RestoredSerializer,
    )
    def post(self, request: Request) -> Response:
        body = self.body(RestoreSerializer)
        memories = restore_memories(actor=self.actor, ids=body["memories"], note=body["note"])
        return Response({"restored": [str(memory.pk) for memory in memories]})
