"""Turns the chat in an import's record into drafts, by extraction."""

from typing import Any, cast

from django.utils import timezone
from rest_framework import serializers

from memgov.core.errors import ServiceError
from memgov.core.inputs import (
    CanonicalName,
    Choice,
    Items,
    StrictSerializer,
    Text,
    to_service_error,
)
from memgov.ingest.drafts import MAX_BATCH, MAX_CONTENT, Draft, PastTime
from memgov.ingest.extract import extract_drafts
from memgov.ingest.imports.records import CHAT, Record
from memgov.memories.policy.models import current_policy
from tenants.actors import Actor
from tenants.scope import tenant_scope


class _Message(StrictSerializer):
    role = Choice(["user", "assistant"])
    content = Text(max_length=MAX_CONTENT)
    created_at = PastTime(allow_null=True, default=None)


class _Chat(StrictSerializer):
    chat = Items(child=_Message(), max_length=MAX_BATCH, allow_empty=False)
    subject = CanonicalName()


def is_chat(record: Record) -> bool:
    return isinstance(record.fields, dict) and CHAT in record.fields


def _parse(record: Record) -> tuple[str, list[dict[str, Any]]]:
    try:
        given = _Chat().run_validation(record.fields)
    except serializers.ValidationError as error:
        raise to_service_error(error) from None
    return given["subject"], given[CHAT]


def _dated(draft: Draft, message: dict[str, Any]) -> Draft:
    return {**draft, "created_at": message["created_at"]} if message["created_at"] else draft


def opening_of(record: Record) -> Draft:
    """Return the user's first message, for a preview. Extraction would take too long."""
    subject, messages = _parse(record)
    first = next((message for message in messages if message["role"] == "user"), messages[0])
    return _dated({"content": first["content"], "subject": subject}, first)


def facts_of(actor: Actor, record: Record) -> list[Draft] | ServiceError:
    """Extract a chat's facts, each with its message's date. An old chat deletes nothing."""
    try:
        with tenant_scope(actor.tenant), timezone.override(current_policy().zone):
            subject, messages = _parse(record)
            said = [{"role": each["role"], "content": each["content"]} for each in messages]
            _, drafts = extract_drafts(cast(Any, said), {"subject": subject})
    except ServiceError as error:
        return error
    return [_dated(d, messages[d["metadata"]["source"]["message"]]) for d in drafts.values()]
