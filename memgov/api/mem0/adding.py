"""`add`, which is done when it answers, and its event for clients that poll anyway."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast
from uuid import UUID

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.mem0.base import LackingError, Mem0View, Options
from memgov.api.mem0.conditions import ANY, unix_time
from memgov.api.mem0.shapes import Day, documents
from memgov.api.v1.context import MAX_MESSAGES, ExtractionSerializer, MessageSerializer
from memgov.api.v1.serializers import READ, WRITE
from memgov.client.field_mapping import APP_LENGTH, fields_of
from memgov.core.errors import GoneError, InvalidError, NotFoundError
from memgov.core.inputs import Items, Name
from memgov.ingest.drafts import Draft, Effect, Metadata, PastTime, Written
from memgov.ingest.extract import extract_memories
from memgov.ingest.idempotency import Answer, once
from memgov.ingest.write import write_memories
from memgov.memories.serialize import Document
from memgov.memories.visibility import visible_to, with_names
from tenants.actors import Actor
from tenants.ids import new_id

ENTITIES = ("user_id", "agent_id", "run_id", "app_id")
SUCCEEDED = "SUCCEEDED"
_EVENTS = {Effect.CREATED: "ADD", Effect.UPDATED: "UPDATE"}


class ChatMessage(MessageSerializer):
    """As chat APIs write them: with further fields, and content that is null or in parts."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and "content" in data:
            content = "" if data["content"] is None else data["content"]
            if isinstance(content, list | dict):
                parts = content if isinstance(content, list) else [content]
                texts = [part.get("text") if isinstance(part, dict) else None for part in parts]
                if not all(isinstance(text, str) for text in texts):
                    raise LackingError("memgov remembers text, and no images or documents.")
                content = "\n".join(map(str, texts))
            data = {"role": data.get("role", "user"), "content": content}
        return super().to_internal_value(data)


class UnixTime(PastTime):
    def to_internal_value(self, value: Any) -> Any:
        return super().to_internal_value(unix_time(value) if type(value) in (int, float) else value)


class Entities(Options):
    user_id = Name(required=False)
    agent_id = Name(required=False)
    run_id = Name(required=False)
    app_id = Name(required=False, max_length=APP_LENGTH)


class Addition(Entities):
    lacking = frozenset(
        {"agent_custom_instructions", "custom_categories", "custom_instructions", "enable_graph"}
        | {"excludes", "includes", "structured_data_schema"}
    )

    messages = Items(child=ChatMessage(), max_length=MAX_MESSAGES, allow_empty=False)
    filters = Entities(required=False)
    infer = serializers.BooleanField(default=True)
    metadata = Metadata(required=False)
    timestamp = UnixTime(required=False)
    expiration_date = Day(required=False)
    immutable = serializers.BooleanField(required=False)

    validate_messages = ExtractionSerializer.validate_messages

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        for name, value in attrs.pop("filters", {}).items():
            if attrs.setdefault(name, value) != value:
                raise InvalidError.of(name, "It differs from the one in filters.")
        if stars := [name for name in ENTITIES if attrs.get(name) == ANY]:
            raise InvalidError.of(stars[0], "In a filter, * means any. It cannot be a name.")
        return attrs


def _write(actor: Actor, asked: Mapping[str, Any]) -> list[Written]:
    if not (actor.subject_digest or actor.agent or asked.keys() & set(ENTITIES)):
        raise InvalidError(f"Give at least one of {', '.join(ENTITIES)}.")
    shared = fields_of(asked) | ({"created_at": asked["timestamp"]} if "timestamp" in asked else {})
    if asked["infer"]:
        return extract_memories(actor=actor, messages=asked["messages"], shared=shared)
    said = [m["content"] for m in asked["messages"] if m["role"] not in ("system", "developer")]
    drafts = [cast(Draft, {**shared, "content": text}) for text in said if text.strip()]
    return write_memories(actor=actor, drafts=drafts) if drafts else []


def _results(actor: Actor, events: Sequence[Sequence[str]]) -> list[Document]:
    memories = with_names(visible_to(actor)).filter(pk__in=[pk for pk, _ in events])
    texts = {each["id"]: each["memory"] for each in documents(actor, list(memories))}
    return [
        {"id": pk, "memory": texts[pk], "data": {"memory": texts[pk]}, "event": event}
        for pk, event in events
        if pk in texts
    ]


def _event(actor: Actor, event_id: UUID, otherwise: Callable[[], Answer]) -> list[list[str]]:
    """Kept as a stored response, of ids alone, so it expires and is erased as those are."""
    key = f"mem0 event {event_id}"
    return cast(list[list[str]], once(actor=actor, key=key, request=key, work=otherwise).body)


class Add(Mem0View):
    scopes = {"POST": WRITE}

    def post(self, request: Request) -> Response:
        written, event_id = _write(self.actor, self.body(Addition)), new_id()
        events = [[str(each.memory_id), _EVENTS.get(each.effect, "NONE")] for each in written]
        _event(self.actor, event_id, lambda: Answer(200, events))
        results = _results(self.actor, events)
        return Response({"status": SUCCEEDED, "event_id": str(event_id), "results": results})


class Event(Mem0View):
    scopes = {"GET": (*READ, *WRITE)}

    def get(self, request: Request, id: UUID) -> Response:
        def unknown() -> Answer:
            raise NotFoundError(f"There is no event {id}. Events are kept for a week.")

        try:
            events = _event(self.actor, id, unknown)
        except GoneError:
            raise GoneError("What this event added has since been erased.") from None
        results = _results(self.actor, events)
        return Response({"id": str(id), "status": SUCCEEDED, "results": results})
