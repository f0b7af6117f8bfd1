"""The two ends of an agent's turn: what it should know, and what it should remember."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.conflicts import ConflictSerializer, flag_conflicts, mask_for, shown_conflicts
from memgov.api.v1.serializers import READ, WRITE, MemorySerializer, Shape, shown
from memgov.api.views import ApiView
from memgov.core.inputs import TOO_LARGE, Choice, Items, Name, StrictSerializer, Text
from memgov.ingest.drafts import MAX_CONTENT, OPTIONAL, PastTime
from memgov.ingest.extract import ASSISTANT, USER, extract_memories
from memgov.knowledge.context import build_context
from memgov.memories.visibility import get_memories
from memgov.search.query import MAX_QUERY_CHARACTERS

DEFAULT_TOKENS = 1000
MAX_TOKENS = 100_000
MAX_MESSAGES = 200
MAX_EXTRACTED_CHARACTERS = 100_000


class ContextRequestSerializer(StrictSerializer):
    subject = Name(allow_null=True, default=None)
    conversation = Name(allow_null=True, default=None, help_text="Adds its buffer.")
    query = Text(max_length=MAX_QUERY_CHARACTERS, allow_blank=True, allow_null=True, default="")
    max_tokens = serializers.IntegerField(min_value=1, max_value=MAX_TOKENS, default=DEFAULT_TOKENS)


class ContextSerializer(Shape):
    text = serializers.CharField(allow_blank=True)
    tokens = serializers.IntegerField(help_text="An estimate, on the high side.")
    recall_id = serializers.UUIDField(help_text="For feedback.")
    memory_ids = serializers.ListField(
        child=serializers.UUIDField(), help_text="In the text's order."
    )
    conflicts = ConflictSerializer(many=True, help_text="Open ones that touch these memories.")


class Context(ApiView):
    scopes = {"POST": READ}

    @extend_schema(
        summary="Build a context for a prompt",
        request=ContextRequestSerializer,
        responses=ContextSerializer,
    )
    def post(self, request: Request) -> Response:
        asked = self.body(ContextRequestSerializer)
        asked["query"] = asked["query"] or ""
        context = build_context(actor=self.actor, mask=mask_for(self.actor), **asked)
        return Response(
            {
                "text": context.text,
                "tokens": context.tokens,
                "recall_id": str(context.recall_id),
                "memory_ids": [str(memory.pk) for memory in context.memories],
                "conflicts": shown_conflicts(self.actor, context.conflicts, for_prompt=True),
            }
        )


class MessageSerializer(StrictSerializer):
    role = Choice([USER, ASSISTANT, "system", "developer", "tool"])
    content = Text(max_length=MAX_CONTENT, allow_blank=True)


class ExtractionSerializer(StrictSerializer):
    messages = Items(child=MessageSerializer(), max_length=MAX_MESSAGES, allow_empty=False)
    subject = Name(**OPTIONAL)
    agent = Name(**OPTIONAL)
    conversation = Name(**OPTIONAL)
    task = Name(**OPTIONAL)
    tags = Items(child=Name(), max_length=100, **OPTIONAL)
    created_at = PastTime(help_text="When the messages were sent.", **OPTIONAL)

    def validate_messages(self, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if sum(len(message["content"]) for message in messages) > MAX_EXTRACTED_CHARACTERS:
            limit = f"At most {MAX_EXTRACTED_CHARACTERS:,} characters in all."
            raise serializers.ValidationError(limit, code=TOO_LARGE)
        return messages


class ExtractedSerializer(Shape):
    results = MemorySerializer(many=True, help_text="`metadata.source` names each one's message.")
    conflicts = ConflictSerializer(many=True, help_text="Open ones that touch these memories.")


class Extract(ApiView):
    scopes = {"POST": WRITE}

    @extend_schema(
        summary="Remember the facts in some messages",
        request=ExtractionSerializer,
        responses=ExtractedSerializer,
    )
    def post(self, request: Request) -> Response:
        given = {k: v for k, v in self.body(ExtractionSerializer).items() if v is not None}
        written = extract_memories(actor=self.actor, messages=given.pop("messages"), shared=given)
        results = shown(self.actor, get_memories(self.actor, [w.memory_id for w in written]))
        return Response({"results": results, "conflicts": flag_conflicts(self.actor, results)})
