"""Finds and deletes the memories that a user asks, in a chat, to have forgotten."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast
from uuid import UUID

from django.db.models import Q

from memgov.core.errors import TooLargeError
from memgov.ingest.checks import apply_key_defaults
from memgov.ingest.drafts import Draft
from memgov.memories.lookups import name_digest
from memgov.memories.models import SEARCHED, State
from memgov.memories.visibility import owned_by, visible_to, with_names
from memgov.retention.disposal import discard_memories
from memgov.search.pipeline import search
from memgov.search.query import SearchQuery
from memgov.text.extraction.dialogue import Dialogue
from tenants.actors import Actor
from tenants.scope import locked

MAX_REQUESTS = 50
CANDIDATES = 30


def _changeable(actor: Actor, shared: Mapping[str, Any]) -> Q:
    """Return a filter for the memories of whoever is talking."""
    own = owned_by(actor, shared.get("subject"))
    if "created_at" in shared:
        own &= Q(created_at__lte=shared["created_at"])
    if shared.get("subject"):
        return own
    # With no subject, a chat reaches only the place where its own facts are written.
    if conversation := shared.get("conversation"):
        return own & Q(subject=None, conversation__digest=name_digest(conversation))
    agent = shared.get("agent")
    return (
        own
        & Q(subject=None, conversation=None)
        & (Q(agent__name=agent) if agent else Q(agent=None))
    )


def find_forgotten(
    actor: Actor,
    dialogue: Dialogue,
    shared: Mapping[str, Any],
    restated: Collection[tuple[str, str]],
) -> list[UUID]:
    """Return the memories that the dialogue asks to forget.

    `restated` holds each speaker and fact that it states afterwards, which stay.
    """
    targets = dict.fromkeys(dialogue.to_forget)
    if len(targets) > MAX_REQUESTS:
        raise TooLargeError(f"These messages ask to forget over {MAX_REQUESTS} facts: send fewer.")
    found: list[UUID] = []
    if targets:
        [shared] = apply_key_defaults(actor, [cast(Draft, {**shared, "content": ""})])
    for target in targets:
        query = SearchQuery(
            text=target.text,
            subject=shared.get("subject"),
            conversation=shared.get("conversation"),
            where=_changeable(actor, shared),
            limit=CANDIDATES,
            min_confidence=0,
            include_superseded=True,
            states=(*SEARCHED, State.ARCHIVED),
        )
        found += [
            memory.pk
            for memory in search(actor=actor, query=query, expand=None, record=False).memories
            if memory.speaker == target.speaker
            and (memory.speaker, memory.content) not in restated
            and target.matches(memory.content)
        ]
    return list(dict.fromkeys(found))


def forget_memories(*, actor: Actor, ids: Sequence[UUID]) -> list[UUID]:
    """Discard those of the memories that no hold or restriction keeps, and return their ids."""
    with locked(actor.tenant):
        memories = with_names(visible_to(actor)).filter(pk__in=ids).order_by("pk")
        free = [memory.pk for memory in memories if not (memory.frozen or memory.is_restricted)]
        discard_memories(actor=actor, ids=free)
        return free
