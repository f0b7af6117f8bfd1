"""Reading, changing, judging and deleting memories by their ids."""

from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID, uuid5

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.mem0.base import LackingError, Mem0View, Options
from memgov.api.mem0.shapes import Day, documents
from memgov.api.v1.erasures import ERASE
from memgov.api.v1.serializers import MAX_NOTE, READ, WRITE
from memgov.client.field_mapping import IMMUTABLE, end_of
from memgov.compliance.requests import erase_memory, request_erasure
from memgov.core.errors import ConflictError, InvalidError
from memgov.core.formats import iso
from memgov.core.inputs import Choice, Id, Items, Text
from memgov.ingest.drafts import MAX_BATCH, MAX_CONTENT, OPTIONAL, Metadata
from memgov.ingest.edit import edit_memory, versions_of
from memgov.ingest.feedback import give_feedback
from memgov.knowledge.models import Conflict, Outcome
from memgov.memories.models import Access, Memory, Reason
from memgov.memories.output import redacted
from memgov.memories.recalls import record_recall_by_name
from memgov.memories.visibility import get_memory, owned_by, visible_to
from tenants.actors import Actor


class Update(Options):
    lacking = frozenset({"timestamp"})

    text = Text(max_length=MAX_CONTENT, required=False, source="content")
    metadata = Metadata(required=False)
    expiration_date = Day(source="expires_at", **OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not attrs.keys() - {"memory_id"}:
            raise serializers.ValidationError("Give text, metadata or expiration_date.")
        if attrs.get("expires_at"):
            attrs["expires_at"] = end_of(attrs["expires_at"])
        return attrs


class NamedUpdate(Update):
    memory_id = Id()


class Updates(Options):
    memories = Items(child=NamedUpdate(), max_length=MAX_BATCH, allow_empty=False)


class Named(Options):
    memory_id = Id()


class Deletions(Options):
    memories = Items(child=Named(), max_length=MAX_BATCH, allow_empty=False)


class Verdict(Named):
    feedback = Choice(["positive", "negative", "very_negative"], required=False)
    feedback_reason = Text(max_length=MAX_NOTE, allow_blank=True, required=False)


def _update(actor: Actor, memory_id: UUID, changes: Mapping[str, Any]) -> Memory:
    if IMMUTABLE in get_memory(actor, memory_id).tags:
        raise ConflictError(f"Memory {memory_id} was added as immutable.", code="immutable")
    return edit_memory(actor=actor, memory_id=memory_id, changes=changes)


def _superseded_by(actor: Actor, memory_id: UUID) -> set[UUID]:
    """The statements that lost to it, and those that lost to them."""
    superseded = visible_to(actor).filter(owned_by(actor), reason=Reason.SUPERSEDED)
    found: set[UUID] = set()
    winners = {memory_id}
    while winners:
        older = Conflict.objects.filter(newer__in=winners, outcome=Outcome.NEWER).values("older")
        newer = Conflict.objects.filter(older__in=winners, outcome=Outcome.OLDER).values("newer")
        losers = superseded.filter(pk__in=older) | superseded.filter(pk__in=newer)
        winners = set(losers.values_list("pk", flat=True)) - found - {memory_id}
        found |= winners
    return found


class OneMemory(Mem0View):
    scopes = {"GET": READ, "PUT": WRITE, "DELETE": ERASE}

    def query_names(self) -> Collection[str]:
        return ("delete_linked",) if self.request.method == "DELETE" else ()

    def get(self, request: Request, id: UUID) -> Response:
        return Response(documents(self.actor, [get_memory(self.actor, id)])[0])

    def put(self, request: Request, id: UUID) -> Response:
        return Response(documents(self.actor, [_update(self.actor, id, self.body(Update))])[0])

    def delete(self, request: Request, id: UUID) -> Response:
        asked = request.query_params.get("delete_linked", "false").lower()
        if asked not in ("true", "false"):
            raise InvalidError.of("delete_linked", "Give true or false.")
        if asked == "true" and (linked := _superseded_by(self.actor, id)):
            erasure = request_erasure(actor=self.actor, memories=[id, *linked])
        else:
            erasure = erase_memory(actor=self.actor, memory_id=id)
        return Response({"message": "Memory deleted successfully!", "erasure": str(erasure.pk)})


class History(Mem0View):
    scopes = {"GET": READ}

    def get(self, request: Request, id: UUID) -> Response:
        versions = redacted(self.actor, versions_of(get_memory(self.actor, id)))
        before = [None, *(version["content"] for version in versions)]
        return Response(
            [
                {
                    "id": str(uuid5(id, str(version["version"]))),
                    "memory_id": str(id),
                    "old_memory": old,
                    "new_memory": version["content"],
                    "metadata": version["metadata"],
                    "event": "ADD" if version["version"] == 1 else "UPDATE",
                    "created_at": iso(version["created_at"]),
                }
                for old, version in zip(before, versions, strict=False)
            ]
        )


class Batch(Mem0View):
    """All or none."""

    scopes = {"PUT": WRITE, "DELETE": ERASE}

    def put(self, request: Request) -> Response:
        updates = self.body(Updates)["memories"]
        for changes in updates:
            _update(self.actor, changes.pop("memory_id"), changes)
        return Response({"message": f"Successfully updated {len(updates)} memories"})

    def delete(self, request: Request) -> Response:
        ids = sorted({each["memory_id"] for each in self.body(Deletions)["memories"]})
        erasure = request_erasure(actor=self.actor, memories=ids)
        message = f"Successfully deleted {len(ids)} memories"
        return Response({"message": message, "erasure": str(erasure.pk)})


def _recall_of(actor: Actor, memory: Memory) -> UUID:
    """One that returned this memory alone, or the feedback would count others as ignored.

    It is reused until a search returns the memory again, so the same feedback counts once.
    """
    accesses = Access.objects.filter(memory=memory, recall__actor=actor.id)
    latest = accesses.order_by("-at", "-pk").values_list("recall", "recall__result_count").first()
    if latest and latest[1] == 1:
        return UUID(str(latest[0]))
    return record_recall_by_name(actor, memory.subject.name if memory.subject else None, [memory])


class Feedback(Mem0View):
    scopes = {"POST": WRITE}

    def post(self, request: Request) -> Response:
        said = self.body(Verdict)
        if "feedback" not in said:
            raise LackingError("memgov cannot take feedback back. Confirm the memory instead.")
        memory, praised = get_memory(self.actor, said["memory_id"]), said["feedback"] == "positive"
        recall_id, ids = _recall_of(self.actor, memory), [memory.pk]
        used, wrong = (ids, []) if praised else ([], ids)
        give_feedback(actor=self.actor, recall_id=recall_id, used=used, wrong=wrong)
        return Response(
            {
                "id": str(recall_id),
                "memory_id": str(memory.pk),
                "feedback": said["feedback"].upper(),
                "feedback_reason": said.get("feedback_reason"),
            }
        )
