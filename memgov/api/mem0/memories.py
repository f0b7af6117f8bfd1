"""mem0's routes that add, read, update, rate and delete memories, and list their owners."""

import ast
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, cast
from uuid import UUID, uuid5

from django.db.models import Count, Max, Min, Q, QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.mem0.base import (
    PAGING,
    Day,
    Mem0View,
    Options,
    UnsupportedError,
    page_of,
    serialize_for_mem0,
)
from memgov.api.mem0.filters import (
    ANY,
    condition_of,
    filter_error,
    name_condition,
    presence_condition,
    unix_time,
)
from memgov.api.v1.erasures import ERASE
from memgov.api.v1.extraction import MAX_MESSAGES, ExtractionSerializer, MessageSerializer
from memgov.api.v1.serializers import MAX_NOTE, READ, WRITE
from memgov.client.field_mapping import APP_LENGTH, IMMUTABLE, app_of, end_of, fields_of
from memgov.compliance.requests import discard_then_erase, erase_memory, request_erasure
from memgov.core.errors import ConflictError, GoneError, InvalidError, NotFoundError, TooLargeError
from memgov.core.formats import iso
from memgov.core.inputs import CanonicalName, Choice, Id, Items, Text, parse_json
from memgov.ingest.drafts import (
    MAX_BATCH,
    MAX_CONTENT,
    OPTIONAL,
    Draft,
    Effect,
    Metadata,
    PastTime,
)
from memgov.ingest.edit import edit_each, versions_of
from memgov.ingest.extract import Extracted, extract_memories
from memgov.ingest.feedback import give_feedback
from memgov.ingest.idempotency import Result, run_once
from memgov.ingest.write import write_memories
from memgov.knowledge.models import Conflict, Outcome
from memgov.media.chat import check_attachments, store_attachments
from memgov.memories.models import Access, Agent, Conversation, Memory, Reason, Subject
from memgov.memories.policy.models import MAX_INSTRUCTIONS
from memgov.memories.serialize import Document, masked, redacted
from memgov.memories.usage import record_recall_by_name
from memgov.memories.visibility import get_memory, owned_by, visible_to, with_names
from tenants.actors import Actor
from tenants.ids import new_id

ENTITIES = ("user_id", "agent_id", "run_id", "app_id")
SUCCEEDED = "SUCCEEDED"
_DELETE = "DELETE"
_EVENTS = {Effect.CREATED: "ADD", Effect.UPDATED: "UPDATE"}

MAX_PAGE_SIZE = 10_000


class ChatMessageSerializer(MessageSerializer):
    """mem0 takes a message without a role as the user's."""

    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(
            {"role": "user", **data} if isinstance(data, dict) else data
        )


class UnixTime(PastTime):
    def to_internal_value(self, value: Any) -> Any:
        return super().to_internal_value(unix_time(value) if type(value) in (int, float) else value)


class EntitiesSerializer(Options):
    user_id = CanonicalName(required=False)
    agent_id = CanonicalName(required=False)
    run_id = CanonicalName(required=False)
    app_id = CanonicalName(required=False, max_length=APP_LENGTH)


class AddSerializer(EntitiesSerializer):
    unsupported = frozenset(
        {"agent_custom_instructions", "custom_categories", "enable_graph"}
        | {"excludes", "includes", "structured_data_schema"}
    )

    messages = Items(child=ChatMessageSerializer(), max_length=MAX_MESSAGES, allow_empty=False)
    filters = EntitiesSerializer(required=False)
    infer = serializers.BooleanField(default=True)
    custom_instructions = Text(max_length=MAX_INSTRUCTIONS, allow_blank=True, default="")
    metadata = Metadata(required=False)
    timestamp = UnixTime(required=False)
    expiration_date = Day(required=False)
    immutable = serializers.BooleanField(required=False)

    validate_messages = ExtractionSerializer.validate_messages

    def to_internal_value(self, data: Any) -> Any:
        attrs = super().to_internal_value(data)
        has_parts = any(isinstance(sent.get("content"), list | dict) for sent in data["messages"])
        if has_parts and not any(m["content"] or "files" in m for m in attrs["messages"]):
            raise UnsupportedError("memgov fetches no URL: send images and documents as data URLs.")
        return attrs

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        for name, value in attrs.pop("filters", {}).items():
            if attrs.setdefault(name, value) != value:
                raise InvalidError.of(name, "It differs from the one in filters.")
        if stars := [name for name in ENTITIES if attrs.get(name) == ANY]:
            raise InvalidError.of(stars[0], "In a filter, * means any. It cannot be a name.")
        return attrs


def _speaker_of(message: Mapping[str, str]) -> dict[str, str]:
    return {"speaker": message["name"]} if message["role"] == "user" and "name" in message else {}


def _shared_fields(actor: Actor, data: Mapping[str, Any]) -> dict[str, Any]:
    if not (actor.subject_digest or actor.agent or data.keys() & set(ENTITIES)):
        raise InvalidError(f"Give at least one of {', '.join(ENTITIES)}.")
    return fields_of(data) | ({"created_at": data["timestamp"]} if "timestamp" in data else {})


def _write(actor: Actor, data: Mapping[str, Any], shared: Mapping[str, Any]) -> Extracted:
    if data["infer"]:
        return extract_memories(
            actor=actor,
            messages=data["messages"],
            shared=shared,
            instructions=data["custom_instructions"],
        )
    said = [m for m in data["messages"] if m["role"] not in ("system", "developer")]
    if len(said) > MAX_BATCH or any(len(m["content"]) > MAX_CONTENT for m in said):
        raise TooLargeError(
            f"With infer=False, send at most {MAX_BATCH:,} messages of {MAX_CONTENT:,} characters."
        )
    drafts = [
        cast(Draft, {**shared, "content": m["content"]} | _speaker_of(m))
        for m in said
        if m["content"].strip()
    ]
    return Extracted(write_memories(actor=actor, drafts=drafts) if drafts else [], [], [])


def _results(actor: Actor, events: Sequence[Sequence[str]]) -> list[Document]:
    memories = with_names(visible_to(actor)).filter(pk__in=[pk for pk, _ in events])
    texts = {each["id"]: each["memory"] for each in serialize_for_mem0(actor, list(memories))}
    # What the user asked to have forgotten is not repeated.
    texts |= {pk: "" for pk, event in events if event == _DELETE}
    return [
        {"id": pk, "memory": texts[pk], "data": {"memory": texts[pk]}, "event": event}
        for pk, event in events
        if pk in texts
    ]


def _event(actor: Actor, event_id: UUID, otherwise: Callable[[], Result]) -> list[list[str]]:
    """Store or load an event.

    It is a stored response of ids, so it expires and is erased as one.
    """
    key = f"mem0 event {event_id}"
    return cast(list[list[str]], run_once(actor=actor, key=key, request=key, work=otherwise).body)


class Add(Mem0View):
    """mem0's `add`. It finishes before it responds, but records an event for clients that poll."""

    scopes = {"POST": WRITE}

    def post(self, request: Request) -> Response:
        data = self.body(AddSerializer)
        shared, infer = _shared_fields(self.actor, data), data["infer"]
        attached = check_attachments(data["messages"], infer=infer)
        (written, forgotten, _), event_id = _write(self.actor, data, shared), new_id()
        media = store_attachments(actor=self.actor, checked=attached, shared=shared, infer=infer)
        events = [[str(each.memory_id), _EVENTS.get(each.effect, "NONE")] for each in written]
        events += [[str(pk), _DELETE] for pk in forgotten]
        _event(self.actor, event_id, lambda: Result(200, events))
        results = _results(self.actor, events)
        answer = {"status": SUCCEEDED, "event_id": str(event_id), "results": results}
        return Response(answer | ({"media": media} if media else {}))


class Event(Mem0View):
    scopes = {"GET": (*READ, *WRITE)}

    def get(self, request: Request, id: UUID) -> Response:
        def unknown() -> Result:
            raise NotFoundError(f"There is no event {id}. Events are kept for a week.")

        try:
            events = _event(self.actor, id, unknown)
        except GoneError:
            raise GoneError("What this event added has since been erased.") from None
        results = _results(self.actor, events)
        return Response({"id": str(id), "status": SUCCEEDED, "results": results})


class UpdateSerializer(Options):
    unsupported = frozenset({"timestamp"})

    text = Text(max_length=MAX_CONTENT, required=False, source="content")
    metadata = Metadata(required=False)
    expiration_date = Day(source="expires_at", **OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not attrs.keys() - {"memory_id"}:
            raise serializers.ValidationError("Give text, metadata or expiration_date.")
        if attrs.get("expires_at"):
            attrs["expires_at"] = end_of(attrs["expires_at"])
        return attrs


class BatchUpdateItemSerializer(UpdateSerializer):
    memory_id = Id()


class BatchUpdateSerializer(Options):
    memories = Items(child=BatchUpdateItemSerializer(), max_length=MAX_BATCH, allow_empty=False)


class MemoryIdSerializer(Options):
    memory_id = Id()


class BatchDeleteSerializer(Options):
    memories = Items(child=MemoryIdSerializer(), max_length=MAX_BATCH, allow_empty=False)


class FeedbackSerializer(MemoryIdSerializer):
    feedback = Choice(["positive", "negative", "very_negative"], required=False)
    feedback_reason = Text(max_length=MAX_NOTE, allow_blank=True, required=False)


def _check_mutable(memory: Memory) -> None:
    if IMMUTABLE in memory.tags:
        raise ConflictError(f"Memory {memory.pk} was added as immutable.", code="immutable")


def _superseded_by(actor: Actor, memory_id: UUID) -> set[UUID]:
    """Return the memories that this one superseded, directly or through others."""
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
        return Response(serialize_for_mem0(self.actor, [get_memory(self.actor, id)])[0])

    def put(self, request: Request, id: UUID) -> Response:
        edits = [([id], self.body(UpdateSerializer))]
        edit_each(actor=self.actor, edits=edits, check=_check_mutable)
        return self.get(request, id)

    def delete(self, request: Request, id: UUID) -> Response:
        delete_linked = request.query_params.get("delete_linked", "false").lower()
        if delete_linked not in ("true", "false"):
            raise InvalidError.of("delete_linked", "Give true or false.")
        if delete_linked == "true" and (linked := _superseded_by(self.actor, id)):
            erasure = request_erasure(actor=self.actor, memories=[id, *linked])
        else:
            erasure = erase_memory(actor=self.actor, memory_id=id)
        return Response({"message": "Memory deleted successfully!", "erasure": str(erasure.pk)})


class History(Mem0View):
    scopes = {"GET": READ}

    def get(self, request: Request, id: UUID) -> Response:
        memory = get_memory(self.actor, id)
        [current] = serialize_for_mem0(self.actor, [memory])
        versions = redacted(self.actor, versions_of(memory))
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
                    "updated_at": iso(version["created_at"]),
                    "user_id": current["user_id"],
                    "categories": current["categories"],
                    # The messages themselves are never stored.
                    "input": [],
                }
                for old, version in zip(before, versions, strict=False)
            ]
        )


class Batch(Mem0View):
    """Updates or deletes several memories atomically."""

    scopes = {"PUT": WRITE, "DELETE": ERASE}

    def put(self, request: Request) -> Response:
        updates = self.body(BatchUpdateSerializer)["memories"]
        edits = [([changes.pop("memory_id")], changes) for changes in updates]
        edit_each(actor=self.actor, edits=edits, check=_check_mutable)
        return Response({"message": f"Successfully updated {len(updates)} memories"})

    def delete(self, request: Request) -> Response:
        ids = sorted({each["memory_id"] for each in self.body(BatchDeleteSerializer)["memories"]})
        erasure = request_erasure(actor=self.actor, memories=ids)
        message = f"Successfully deleted {len(ids)} memories"
        return Response({"message": message, "erasure": str(erasure.pk)})


def _recall_of(actor: Actor, memory: Memory) -> UUID:
    """Return a recall of this memory alone, so that feedback counts no others as ignored.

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
        data = self.body(FeedbackSerializer)
        if "feedback" not in data:
            raise UnsupportedError("memgov cannot take feedback back. Confirm the memory instead.")
        memory, is_positive = (
            get_memory(self.actor, data["memory_id"]),
            data["feedback"] == "positive",
        )
        recall_id, ids = _recall_of(self.actor, memory), [memory.pk]
        used, wrong = (ids, []) if is_positive else ([], ids)
        give_feedback(actor=self.actor, recall_id=recall_id, used=used, wrong=wrong)
        return Response(
            {
                "id": str(recall_id),
                "memory_id": str(memory.pk),
                "feedback": data["feedback"].upper(),
                "feedback_reason": data.get("feedback_reason"),
            }
        )


class Totals(NamedTuple):
    memories: int
    first: datetime
    last: datetime


def _totals(memories: QuerySet[Memory], field: str) -> dict[int, Totals]:
    groups = memories.order_by().values_list(field)
    rows = groups.annotate(Count("pk"), Min("created_at"), Max("updated_at"))
    return {owner: Totals(*totals) for owner, *totals in rows}


def _entities(actor: Actor) -> Iterator[tuple[str, str, Totals]]:
    own = visible_to(actor).filter(owned_by(actor))
    owners: dict[str, tuple[type[Subject | Agent | Conversation], str]] = {
        "user": (Subject, "subject"),
        "agent": (Agent, "agent"),
        "run": (Conversation, "conversation"),
    }
    for kind, (model, field) in owners.items():
        totals = _totals(own, field)
        names = model.objects.filter(pk__in=own.values(field)).values_list("pk", "name")
        yield from sorted((kind, name, totals[pk]) for pk, name in names if pk in totals)
    # An app is part of its memories' task, so one memory of each task names them all.
    in_apps = own.filter(presence_condition("app_id"))
    totals, by_app = _totals(in_apps, "task"), defaultdict(list)
    for task, tags in in_apps.order_by("task").distinct("task").values_list("task", "tags"):
        if (app := app_of(tags or ())) and task in totals:
            by_app[app].append(totals[task])
    for app, tasks in by_app.items():
        counts, firsts, lasts = zip(*tasks, strict=True)
        yield "app", app, Totals(sum(counts), min(firsts), max(lasts))


def _delete(actor: Actor, condition: Q) -> Response:
    """Delete the matching memories with backups, and erase them when the backups expire.

    The client's `reset()` deletes every user, agent, run and app in turn, and the server cannot
    tell that from intent. So these deletions can be undone.
    """
    memories = visible_to(actor).filter(owned_by(actor), condition)
    count = discard_then_erase(actor=actor, memories=memories)
    message = (
        f"Memories deleted: {count:,}. They are hidden now, can be restored until their backups "
        "expire, and are then erased. To erase a person at once, POST /api/v1/erasures."
    )
    return Response({"message": message, "count": count})


def parse_object(text: str) -> Any:
    """Parse a query parameter as JSON, or as a dict's repr(), which the Python client sends."""
    with suppress(InvalidError):
        return parse_json(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return parse_json(json.dumps(ast.literal_eval(text)))
    raise filter_error('Give an object, such as {"user_id": "alice"}.')


class EntityList(Mem0View):
    scopes = {"GET": READ}

    def query_names(self) -> Collection[str]:
        return PAGING

    def get(self, request: Request) -> Response:
        actor, entities = self.actor, list(_entities(self.actor))

        def serialize(part: slice) -> Any:
            names = masked(actor, [name for _, name, _ in entities[part]])
            return [
                {
                    "id": str(uuid5(actor.tenant.uid, f"{kind}/{name}")),
                    "name": name,
                    "type": kind,
                    "owner": actor.tenant.slug,
                    "total_memories": count,
                    "created_at": iso(first),
                    "updated_at": iso(last),
                }
                for name, (kind, _, (count, first, last)) in zip(names, entities[part], strict=True)
            ]

        # The client reads only the first page, also to decide what `reset()` deletes.
        count = len(entities)
        return Response(
            page_of(
                request, self.paging(), count, serialize, size=count or 1, max_size=MAX_PAGE_SIZE
            )
        )


class OneEntity(Mem0View):
    scopes = {"DELETE": ERASE}

    def delete(self, request: Request, kind: str, name: str) -> Response:
        """Delete an entity's memories. Having none is no error: `reset()` deletes users first."""
        if f"{kind}_id" not in ENTITIES:
            raise InvalidError.of("type", "Choose one of user, agent, run, app.")
        return _delete(self.actor, name_condition(self.actor, f"{kind}_id", [name]))


class DeleteAll(Mem0View):
    scopes = {"DELETE": ERASE}

    def query_names(self) -> Collection[str]:
        return (*ENTITIES, "filters", "metadata")

    def delete(self, request: Request) -> Response:
        parts: list[Any] = []
        for name, values in request.query_params.lists():
            if name in ENTITIES:
                parts.append({name: values if len(values) > 1 else values[0]})
            elif name not in self.ignored_in_query:
                objects = map(parse_object, values)
                parts += objects if name == "filters" else ({name: each} for each in objects)
        if not parts:
            raise filter_error(f"Give at least one of {', '.join(ENTITIES)}.")
        return _delete(self.actor, condition_of(self.actor, {"AND": parts}))
