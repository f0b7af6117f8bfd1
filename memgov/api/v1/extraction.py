"""The route that extracts facts from chat messages, and the form of those messages."""

from typing import Any

from django.conf import settings
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.conflicts import ConflictSerializer, flag_conflicts
from memgov.api.v1.serializers import (
    WRITE,
    MemorySerializer,
    ResponseSerializer,
    serialize_memories,
)
from memgov.api.views import ApiView
from memgov.core.inputs import TOO_LARGE, CanonicalName, Choice, Items, Name, StrictSerializer, Text
from memgov.core.jobs.models import JobState
from memgov.ingest.drafts import OPTIONAL, PastTime
from memgov.ingest.extract import extract_memories
from memgov.media.chat import attachments_in, check_attachments, store_attachments
from memgov.memories.policy.models import MAX_INSTRUCTIONS
from memgov.memories.visibility import get_memories
from memgov.text.extraction.dialogue import ASSISTANT, USER

MAX_MESSAGES = 2000
# Messages of the other roles are not read, so only the size of a request limits them.
MAX_CHARACTERS = {USER: 100_000, ASSISTANT: 1_000_000}


@extend_schema_field(
    {"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "object"}}]}
)
class Content(Text):
    """A text, or a list of parts. A part may carry a file as a data URL; no URL is fetched."""

    def to_internal_value(self, data: Any) -> str:
        if isinstance(data, list | dict):
            parts = data if isinstance(data, list) else [data]
            texts = [part.get("text", "") if isinstance(part, dict) else part for part in parts]
            if not all(isinstance(text, str | None) for text in texts):
                raise serializers.ValidationError(
                    "Each part must be an object, and its text a string."
                )
            data = "\n".join(filter(None, texts))
        return super().to_internal_value(data)


class MessageSerializer(serializers.Serializer[Any]):
    """A message in OpenAI's format. Other fields, such as `tool_calls`, are ignored."""

    role = Choice([USER, ASSISTANT, "system", "developer", "tool", "function"])
    content = Content(max_length=settings.DATA_UPLOAD_MAX_MEMORY_SIZE, allow_blank=True, **OPTIONAL)
    name = Name(help_text="A user's name becomes the `speaker`.", allow_blank=True, **OPTIONAL)

    def to_internal_value(self, data: Any) -> Any:
        attrs = super().to_internal_value(data)
        return attrs | {"files": list(attachments_in(data.get("content")))}

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        # Otherwise a misspelt `content` would be ignored in silence.
        if attrs["role"] == USER and "content" not in attrs:
            raise serializers.ValidationError({"content": "A user's message needs one."})
        return {"content": "", **{name: value for name, value in attrs.items() if value}}


class ExtractionSerializer(StrictSerializer):
    messages = Items(child=MessageSerializer(), max_length=MAX_MESSAGES, allow_empty=False)
    subject = CanonicalName(**OPTIONAL)
    agent = CanonicalName(**OPTIONAL)
    conversation = CanonicalName(**OPTIONAL)
    task = CanonicalName(**OPTIONAL)
    tags = Items(child=Name(), max_length=100, **OPTIONAL)
    created_at = PastTime(help_text="When the messages were sent.", **OPTIONAL)
    instructions = Text(
        max_length=MAX_INSTRUCTIONS,
        allow_blank=True,
        help_text="Steers the language model, if one is used, in place of the policy's.",
        **OPTIONAL,
    )

    def validate_messages(self, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for role, most in MAX_CHARACTERS.items():
            if sum(len(each["content"]) for each in messages if each["role"] == role) > most:
                limit = f"At most {most:,} characters in all of the {role}'s messages."
                raise serializers.ValidationError(limit, code=TOO_LARGE)
        return messages


class AttachedSerializer(ResponseSerializer):
    message = serializers.IntegerField(help_text="Its message's index.")
    id = serializers.UUIDField(allow_null=True, help_text="Null if the file was left out.")
    state = serializers.ChoiceField(JobState.choices)
    error = serializers.CharField(allow_null=True)


class ExtractedSerializer(ResponseSerializer):
    media = AttachedSerializer(many=True, required=False, help_text="If users attached files.")
    results = MemorySerializer(many=True, help_text="`metadata.source` names each one's message.")
    conflicts = ConflictSerializer(many=True, help_text="Open ones that touch these memories.")
    forgotten = serializers.ListField(
        child=serializers.UUIDField(),
        help_text="The memories that a request to forget deleted, each with a backup.",
    )
    flagged = serializers.ListField(
        child=serializers.UUIDField(),
        help_text="The memories that such a request may mean. They stay until a person decides.",
    )


class Extract(ApiView):
    scopes = {"POST": WRITE}

    @extend_schema(
        summary="Remember the facts in some messages",
        request=ExtractionSerializer,
        responses=ExtractedSerializer,
    )
    def post(self, request: Request) -> Response:
        given = {k: v for k, v in self.body(ExtractionSerializer).items() if v is not None}
        messages, instructions = given.pop("messages"), given.pop("instructions", "")
        attached = check_attachments(messages)
        written, forgotten, flagged = extract_memories(
            actor=self.actor, messages=messages, shared=given, instructions=instructions
        )
        media = store_attachments(actor=self.actor, checked=attached, shared=given)
        results = serialize_memories(
            self.actor, get_memories(self.actor, [w.memory_id for w in written])
        )
        return Response(
            {
                "results": results,
                "conflicts": flag_conflicts(self.actor, results),
                "forgotten": list(map(str, forgotten)),
                "flagged": list(map(str, flagged)),
                **({"media": media} if media else {}),
            }
        )
