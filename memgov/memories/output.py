"""Whose answers are masked, and in which fields."""

import json
import re
from collections.abc import Sequence
from typing import Any

from memgov.core.errors import ForbiddenError
from memgov.memories.policy.current import policy_of
from memgov.text.masking import Masker
from tenants.actors import Actor

# Each field of a memory that a caller can put text into.
TYPED_FIELDS = (
    *("content", "metadata", "tags", "entity", "attribute"),
    *("subject", "mentions", "agent", "conversation", "task", "external_id"),
)
# The same, and the names that they have in conflicts and in mem0's answers.
_ANSWER_FIELDS = {*TYPED_FIELDS, "relations", "question", "memory"}
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def masker_for(actor: Actor) -> Masker | None:
    """None if the actor sees text as it is. A member's view is governed by their role instead."""
    policy = policy_of(actor.tenant)
    if actor.key and (actor.key.redact or policy.redact):
        return Masker(policy.redact_patterns)
    return None


def masked(actor: Actor, value: Any) -> Any:
    """A text, or any JSON value, as the actor may see it. Call it once for an answer."""
    masker = masker_for(actor)
    return masker.value(value) if masker else value


def redacted(actor: Actor, documents: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Memories, or versions of them, as the actor may see them."""
    masker = masker_for(actor)
    if masker is None:
        return list(documents)

    def hidden(document: dict[str, Any]) -> dict[str, Any]:
        fields = {name: masker.value(document[name]) for name in TYPED_FIELDS if name in document}
        if relations := document.get("relations"):
            fields["relations"] = [{k: masker.value(v) for k, v in r.items()} for r in relations]
        return document | fields

    return [hidden(document) for document in documents]


def masked_answer(actor: Actor, body: Any) -> Any:
    """Mask a stored answer of any entry point. Its ids, times and states stay as they are."""
    masker = masker_for(actor)

    def walk(value: Any, name: str = "") -> Any:
        if masker and name in _ANSWER_FIELDS and not _is_id(value):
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
    """An export must be whole and import again, so it is refused rather than masked."""
    if actor.key and actor.key.redact:
        raise ForbiddenError("A key that redacts cannot export.", code="redacting_key")
