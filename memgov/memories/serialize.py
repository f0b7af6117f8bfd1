"""Serializes memories for the API and exports, and masks the fields that a key may not see."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.utils import timezone

from memgov.core.binary_sql import MAX_PREPARED_IDS, fetch
from memgov.core.errors import ForbiddenError
from memgov.core.formats import iso
from memgov.memories.models import Memory
from memgov.memories.policy.models import current_policy, policy_of
from memgov.memories.value import ACCESSES_COUNTED, JOIN_SCORE, Score, score_params
from memgov.memories.visibility import hidden_sources, visible_mentions
from memgov.text.masking import Masker
from tenants.actors import Actor
from tenants.roles import Scope
from tenants.scope import current_keyring

Document = dict[str, Any]

_WITHOUT_TEXT: Document = {
    "content": "",
    "metadata": {},
    **{name: [] for name in ("tags", "mentions", "relations")},
    **dict.fromkeys(
        ("subject", "agent", "conversation", "task", "external_id", "entity", "attribute")
    ),
    "speaker": None,
    "event": None,
}

_ACCESSED_AT = f"""ARRAY(
    SELECT at FROM memories_access WHERE memory_id = m.id AND NOT ignored
    ORDER BY at DESC LIMIT {ACCESSES_COUNTED}
)"""
_ACCESS_TIMES = f"SELECT m.id, {_ACCESSED_AT} FROM unnest(%(ids)b::uuid[]) m (id)"
_DETAILS = f"""
SELECT m.id, CASE WHEN %(accesses)s THEN {_ACCESSED_AT} END,
    ARRAY(
        SELECT (SELECT name FROM memories_subject WHERE id = link.subject_id)
        FROM memories_mention link WHERE memory_id = m.id ORDER BY link.id
    ),
    ARRAY(SELECT source_id FROM memories_derivation link WHERE memory_id = m.id ORDER BY link.id),
    score.value, m.importance, score.dynamic, score.frequency
FROM memories_memory m {JOIN_SCORE} WHERE m.id = ANY(%(ids)b::uuid[])
"""

# Each field of a memory that a caller can put text into.
TEXT_FIELDS = (
    *("content", "metadata", "tags", "entity", "attribute", "speaker", "event"),
    *("subject", "mentions", "agent", "conversation", "task", "external_id"),
)
# The same fields, and their names in conflicts and in mem0's responses.
_RESPONSE_FIELDS = {*TEXT_FIELDS, "relations", "question", "memory"}
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def access_times(ids: Collection[UUID]) -> dict[UUID, list[datetime]]:
    """Return the times of the accesses that count for each memory's score, newest first."""
    return dict(fetch(_ACCESS_TIMES, {"ids": list(ids)}, prepare=False))


def serialize(
    memories: Sequence[Memory],
    *,
    scored: Mapping[UUID, Score] | None = None,
    accesses: bool = True,
) -> list[Document]:
    """Serialize memories that were loaded through `with_names`.

    With `accesses=False`, as search uses it, the access times are left out.
    """
    if not memories:
        return []
    policy, now, ids = current_policy(), timezone.now(), [memory.id for memory in memories]
    params = {**score_params(policy, now), "ids": ids, "accesses": accesses}
    computed, accessed, mentions, sources = {}, {}, {}, {}
    for pk, times, names, source_ids, *parts in fetch(
        _DETAILS, params, prepare=len(ids) <= MAX_PREPARED_IDS
    ):
        computed[pk], accessed[pk], sources[pk] = Score(*parts), times, list(map(str, source_ids))
        mentions[pk] = [current_keyring().decrypt(name).decode() for name in names]
    scored = scored or computed

    def document(memory: Memory) -> Document:
        state, reason = memory.effective_state(now)
        usage: Document = {"tasks": memory.tasks_served, "references": memory.reference_count}
        if accesses:
            usage["accessed_at"] = [iso(at) for at in reversed(accessed[memory.id])]
        return {
            "id": str(memory.id),
            "content": memory.content,
            "subject": memory.subject and memory.subject.name,
            "agent": memory.agent and memory.agent.name,
            "conversation": memory.conversation and memory.conversation.name,
            "task": memory.task and memory.task.name,
            "speaker": memory.speaker or None,
            "event": memory.event or None,
            "mentions": mentions[memory.id],
            "derived_from": sources[memory.id],
            "tags": memory.tags,
            "metadata": memory.metadata,
            "external_id": memory.external_id or None,
            "entity": memory.entity or None,
            "attribute": memory.attribute or None,
            "relations": memory.relations,
            "ttl_class": memory.ttl_class,
            "state": state,
            "reason": reason or None,
            "protected": memory.protected,
            "expired": memory.is_expired(now),
            "uncertain": memory.is_uncertain(policy, now),
            "importance": memory.importance,
            "confidence": round(memory.confidence, 6),
            "current_confidence": round(memory.current_confidence(policy, now), 4),
            "version": memory.version,
            "created_at": iso(memory.created_at),
            "updated_at": iso(memory.updated_at),
            "state_changed_at": iso(memory.state_changed_at),
            "confirmed_at": iso(memory.confirmed_at),
            "expires_at": iso(memory.expires_at),
            "valid_from": iso(memory.valid_from),
            "valid_until": iso(memory.valid_until(now)),
            "usage": usage,
            "score": scored[memory.id].rounded(),
        }

    # One that was erased since it was read has no score.
    return [document(m) for m in memories if m.id in scored and m.id in computed]


def serialize_for(actor: Actor, memories: Sequence[Memory], **options: Any) -> list[Document]:
    """Serialize memories without the text, mentions and sources that the actor may not see."""
    documents = serialize(memories, **options)
    by_id = {str(memory.pk): memory for memory in memories}
    if actor.key and set(actor.key.scopes) == {Scope.WRITE}:
        # Otherwise an empty edit, or a write with a known external id, would be a way to read.
        for document in documents:
            if by_id[document["id"]].source != actor.id:
                document |= _WITHOUT_TEXT
    if not actor.is_bound:
        return documents
    hidden = hidden_sources(actor, {UUID(pk) for d in documents for pk in d["derived_from"]})
    for document in documents:
        document["mentions"] = visible_mentions(actor, by_id[document["id"]], document["mentions"])
        document["derived_from"] = [pk for pk in document["derived_from"] if UUID(pk) not in hidden]
    return documents


def masker_for(actor: Actor) -> Masker | None:
    """Return the actor's masker, or None if it sees text unmasked.

    Only API keys are masked. What a member sees depends on their role instead.
    """
    policy = policy_of(actor.tenant)
    if actor.key and (actor.key.redact or policy.redact):
        return Masker(policy.redact_patterns)
    return None


def masked(actor: Actor, value: Any) -> Any:
    """Mask a text or any JSON value for the actor. Call it once for each response."""
    masker = masker_for(actor)
    return masker.value(value) if masker else value


def redacted(actor: Actor, documents: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Mask the text fields of serialized memories or versions for the actor."""
    masker = masker_for(actor)
    if masker is None:
        return list(documents)

    def mask_fields(document: dict[str, Any]) -> dict[str, Any]:
        fields = {name: masker.value(document[name]) for name in TEXT_FIELDS if name in document}
        if relations := document.get("relations"):
            fields["relations"] = [{k: masker.value(v) for k, v in r.items()} for r in relations]
        return document | fields

    return [mask_fields(document) for document in documents]


def masked_response(actor: Actor, body: Any) -> Any:
    """Mask a stored response of any entry point. Its ids, times and states stay as they are."""
    masker = masker_for(actor)

    def walk(value: Any, name: str = "") -> Any:
        if masker and name in _RESPONSE_FIELDS and not _is_id(value):
            return masker.value(value)
        if isinstance(value, list):
            return [walk(inner) for inner in value]
        if not isinstance(value, dict):
            return value
        if "structuredContent" in value:
            # An MCP result has the same document twice, once as JSON text.
            document = walk(value["structuredContent"])
            text = {"type": "text", "text": json.dumps(document, ensure_ascii=False)}
            return value | {"structuredContent": document, "content": [text]}
        if value.get("isError"):
            return value
        return {field: walk(inner, field) for field, inner in value.items()}

    return walk(body) if masker else body


def _is_id(value: Any) -> bool:
    return isinstance(value, str) and bool(_ID.fullmatch(value))


def require_unredacted(actor: Actor) -> None:
    """Refuse an export to a key that redacts, because a masked export would be incomplete."""
    if actor.key and actor.key.redact:
        raise ForbiddenError("A key that redacts cannot export.", code="redacting_key")
