"""Whose answers are masked, and in which fields."""

from collections.abc import Sequence
from typing import Any

from memgov.policy.current import policy_of
from memgov.redaction.masking import Masker
from tenants.actors import Actor
from tenants.errors import ForbiddenError

# Each field of a memory that a caller can put text into.
TYPED_FIELDS = (
    *("content", "metadata", "tags", "entity", "attribute"),
    *("subject", "mentions", "agent", "conversation", "task", "external_id"),
)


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


def require_unredacted(actor: Actor) -> None:
    """An export must be whole and import again, so it is refused rather than masked."""
    if actor.key and actor.key.redact:
        raise ForbiddenError("A key that redacts cannot export.", code="redacting_key")
