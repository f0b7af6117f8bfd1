"""Defines and validates drafts: memories as a caller sends them, with only the given fields."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Required, TypedDict, cast
from uuid import UUID

from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from memgov.core.inputs import (
    TOO_LARGE,
    CanonicalName,
    Choice,
    Id,
    Items,
    Name,
    Share,
    StrictSerializer,
    Text,
    Time,
    check_storable,
    to_service_error,
)
from memgov.ingest.imports.records import MAX_LINE
from memgov.memories.models import Reason, State, TtlClass

MAX_CONTENT = 32_000
MAX_METADATA_BYTES = 16 * 1024
MAX_METADATA_DEPTH = 8
MAX_BATCH = 1000
# The maximum length of a list in an exported memory, into which many duplicates may be merged.
MAX_MERGED = 100_000
MAX_COUNT = 1_000_000_000
CLOCK_SKEW = timedelta(days=1)

OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}


class Usage(TypedDict, total=False):
    tasks: int
    references: int
    accessed_at: list[datetime]


class Effect(StrEnum):
    CREATED = "created"
    REINFORCED = "reinforced"
    UPDATED = "updated"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class Written:
    """The result of writing one draft."""

    memory_id: UUID
    effect: Effect


class Draft(TypedDict, total=False):
    content: Required[str]
    subject: str
    agent: str
    conversation: str
    task: str
    speaker: str
    # Whether the holds and restrictions of a subject with the speaker's name apply.
    link_speaker: bool
    # If false, a person decides any conflict that it causes.
    may_supersede: bool
    event: str
    mentions: list[str]
    derived_from: list[UUID]
    ttl_class: str
    importance: float
    confidence: float
    protected: bool
    created_at: datetime
    expires_at: datetime
    tags: list[str]
    metadata: dict[str, Any]
    external_id: str
    entity: str
    attribute: str
    relations: list[dict[str, str]]
    usage: Usage
    # Only from memgov itself, where the importance comes from other memories.
    importance_trusted: bool
    # Only from an export.
    id: UUID
    state: str
    reason: str
    version: int
    updated_at: datetime
    confirmed_at: datetime
    state_changed_at: datetime
    valid_from: datetime
    valid_until: datetime
    earlier_versions: list[dict[str, Any]]


@extend_schema_field({"type": "object", "additionalProperties": {}})
class Metadata(serializers.Field[Any, Any, Any, Any]):
    max_bytes: float = MAX_METADATA_BYTES

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise serializers.ValidationError("Give an object.")
        self._check(data, depth=1)
        try:
            size = len(
                json.dumps(
                    data, ensure_ascii=False, separators=(",", ":"), allow_nan=False
                ).encode()
            )
        except ValueError:
            raise serializers.ValidationError("A number is too large.") from None
        if size > self.max_bytes:
            raise serializers.ValidationError("At most 16 KB.", code=TOO_LARGE)
        return data

    def _check(self, value: Any, depth: int) -> None:
        if isinstance(value, str):
            check_storable(value)
        elif isinstance(value, dict | list):
            if depth > MAX_METADATA_DEPTH:
                raise serializers.ValidationError(f"At most {MAX_METADATA_DEPTH} levels.")
            if len(value) > self.max_bytes:
                raise serializers.ValidationError("At most 16 KB.", code=TOO_LARGE)
            for inner in [*value, *value.values()] if isinstance(value, dict) else value:
                self._check(inner, depth + 1)

    def to_representation(self, value: Any) -> Any:
        return value


class MergedMetadata(Metadata):
    max_bytes = MAX_LINE


class PastTime(Time):
    def to_internal_value(self, value: Any) -> datetime:
        at = super().to_internal_value(value)
        if at > timezone.now() + CLOCK_SKEW:
            raise serializers.ValidationError("This time is in the future.")
        return at


class RelationSerializer(StrictSerializer):
    type = Name()
    entity = Name()


class CarriedUsageSerializer(StrictSerializer):
    tasks = serializers.IntegerField(min_value=0, max_value=MAX_COUNT, required=False)
    references = serializers.IntegerField(min_value=0, max_value=MAX_COUNT, required=False)
    accessed_at = Items(child=PastTime(), max_length=10_000, required=False)


class MemoryChangesSerializer(StrictSerializer):
    """What can be edited. A field that is left out stays as it is."""

    content = Text(max_length=MAX_CONTENT, required=False)
    mentions = Items(
        child=CanonicalName(),
        max_length=100,
        help_text="Other subjects that it names. Erasing one of them erases it.",
        **OPTIONAL,
    )
    derived_from = Items(
        child=Id(),
        max_length=1000,
        help_text="Memories that it was made from. Erasing one of them erases it.",
        **OPTIONAL,
    )
    ttl_class = Choice(TtlClass.choices, help_text="Inferred when left out.", **OPTIONAL)
    importance = Share(help_text="Rated when left out.", **OPTIONAL)
    confidence = Share(help_text="0.95, the default, if stated; 0.6 if inferred.", **OPTIONAL)
    protected = serializers.BooleanField(
        help_text="When left out, a lasting memory is protected if it is important.", **OPTIONAL
    )
    expires_at = Time(help_text="When left out, it follows from the class.", **OPTIONAL)
    tags = Items(child=Name(), max_length=100, **OPTIONAL)
    metadata = Metadata(**OPTIONAL)
    event = Name(
        help_text="What happened, such as `bought:phone`. Such a memory is never merged.",
        **OPTIONAL,
    )
    entity = Name(**OPTIONAL)
    attribute = Name(**OPTIONAL)
    relations = Items(child=RelationSerializer(), max_length=100, **OPTIONAL)


class DraftSerializer(MemoryChangesSerializer):
    """Only `content` is required. A null is the same as a field that is left out."""

    content = Text(max_length=MAX_CONTENT)
    subject = CanonicalName(help_text="The end user whom it belongs to.", **OPTIONAL)
    agent = CanonicalName(**OPTIONAL)
    conversation = CanonicalName(**OPTIONAL)
    task = CanonicalName(**OPTIONAL)
    speaker = Name(help_text="Who said it, in a chat of several people.", **OPTIONAL)
    external_id = Name(help_text="Unique in the tenant: writing it again updates.", **OPTIONAL)
    created_at = PastTime(help_text="When it was stated.", **OPTIONAL)
    usage = CarriedUsageSerializer(help_text="History from another system.", **OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs.get("ttl_class") == TtlClass.EPHEMERAL and not attrs.get("conversation"):
            raise serializers.ValidationError({"conversation": "An ephemeral memory needs one."})
        return {name: value for name, value in attrs.items() if value is not None}


class EarlierVersionSerializer(StrictSerializer):
    version = serializers.IntegerField(min_value=1, max_value=MAX_COUNT)
    created_at = PastTime()
    valid_from = PastTime(**OPTIONAL)
    content = Text(max_length=MAX_CONTENT)
    tags = Items(child=Name(), max_length=MAX_MERGED)
    metadata = MergedMetadata()
    event = Name(allow_blank=True, required=False)
    entity = Name(allow_blank=True)
    attribute = Name(allow_blank=True)
    relations = Items(child=RelationSerializer(), max_length=MAX_MERGED)


class ExportedSerializer(DraftSerializer):
    """A line of an import file, which may carry what an export adds."""

    DERIVED = (
        "score",
        "uncertain",
        "expired",
        "current_confidence",
        "relevance",
        "subject_record",
    )

    id = Id(**OPTIONAL)
    state = Choice(State.choices, **OPTIONAL)
    reason = Choice(Reason.choices, **OPTIONAL)
    version = serializers.IntegerField(min_value=1, max_value=MAX_COUNT, **OPTIONAL)
    updated_at = PastTime(**OPTIONAL)
    confirmed_at = PastTime(**OPTIONAL)
    state_changed_at = PastTime(**OPTIONAL)
    valid_from = PastTime(**OPTIONAL)
    valid_until = PastTime(**OPTIONAL)
    earlier_versions = Items(child=EarlierVersionSerializer(), max_length=MAX_MERGED, **OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        numbers = [earlier["version"] for earlier in attrs.get("earlier_versions") or ()]
        if len(set(numbers)) < len(numbers) or max(numbers, default=0) >= (
            attrs.get("version") or 1
        ):
            raise serializers.ValidationError(
                {"earlier_versions": "Each needs a number of its own, below `version`."}
            )
        if attrs.get("valid_until") and attrs.get("state") in (None, State.ACTIVE):
            raise serializers.ValidationError(
                {"valid_until": "An active memory has none. To end it, give `expires_at`."}
            )
        return super().validate(attrs)

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict):
            data = {name: value for name, value in data.items() if name not in self.DERIVED}
        return super().to_internal_value(data)


class ExportedMemorySerializer(ExportedSerializer):
    """A line that memgov exported. Merged repeats may have taken it past the limits of a write."""

    mentions = Items(child=CanonicalName(), max_length=MAX_MERGED, **OPTIONAL)
    derived_from = Items(child=Id(), max_length=MAX_MERGED, **OPTIONAL)
    tags = Items(child=Name(), max_length=MAX_MERGED, **OPTIONAL)
    metadata = MergedMetadata(**OPTIONAL)
    relations = Items(child=RelationSerializer(), max_length=MAX_MERGED, **OPTIONAL)


_DRAFT, _LINE, _EXPORTED = DraftSerializer(), ExportedSerializer(), ExportedMemorySerializer()


def parse_draft(data: Any, *, exported: bool = False) -> Draft:
    """Validate data as a draft. Times without an offset are read in the active time zone."""
    line = _EXPORTED if isinstance(data, dict) and data.get("id") else _LINE
    try:
        return cast(Draft, (line if exported else _DRAFT).run_validation(data))
    except serializers.ValidationError as error:
        raise to_service_error(error) from None
