"""Finds and deletes the memories that a user asks, in a chat, to have forgotten."""

from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Any, NamedTuple, cast
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from memgov.core.errors import TooLargeError
from memgov.ingest.checks import apply_key_defaults
from memgov.ingest.drafts import Draft
from memgov.ingest.repair.flags import flag_memories
from memgov.knowledge.repair.models import FlagReason
from memgov.memories.lookups import name_digest
from memgov.memories.models import SEARCHED, Memory, State
from memgov.memories.visibility import owned_by, visible_to, with_names
from memgov.retention.disposal import discard_memories
from memgov.search.pipeline import search
from memgov.search.query import SearchQuery
from memgov.text.extraction.dialogue import Dialogue
from memgov.text.extraction.targets import LATEST, Match, Target
from tenants.actors import Actor
from tenants.scope import locked

MAX_REQUESTS = 50
CANDIDATES = 30
# How far back a "forget that" with no message before it reaches.
JUST_SAID = timedelta(hours=1)


class Unwanted(NamedTuple):
    """The memories that requests to forget surely name, and those that they may name."""

    sure: list[UUID]
    unsure: list[UUID]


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


def _candidates(actor: Actor, target: Target, shared: Mapping[str, Any]) -> list[Memory]:
    """Return the memories that a target may mean, the likeliest first."""
    if target.text == LATEST:
        since = (shared.get("created_at") or timezone.now()) - JUST_SAID
        own = visible_to(actor).filter(_changeable(actor, shared), state__in=SEARCHED)
        return list(own.filter(created_at__gte=since).order_by("-created_at", "-pk")[:1])
    query = SearchQuery(
        text=target.text,
        subject=shared.get("subject"),
        conversation=shared.get("conversation"),
        where=_changeable(actor, shared),
        limit=CANDIDATES,
        min_confidence=0,
        include_superseded=True,
        has_floor=False,
        states=(*SEARCHED, State.ARCHIVED),
    )
    return search(actor=actor, query=query, expand=None, record=False).memories


def find_forgotten(
    actor: Actor,
    dialogue: Dialogue,
    shared: Mapping[str, Any],
    restated: Collection[tuple[str, str]],
) -> Unwanted:
    """Return the memories that the dialogue asks to forget.

    `restated` holds each speaker and fact that it states afterwards, which stay.
    """
    asked = dict.fromkeys(dialogue.requests.targets)
    targets = [target for target in asked if target.is_sure]
    if len(targets) > MAX_REQUESTS:
        raise TooLargeError(f"These messages ask to forget over {MAX_REQUESTS} facts: send fewer.")
    targets += [target for target in asked if not target.is_sure][-MAX_REQUESTS:]
    sure: list[UUID] = []
    unsure: list[UUID] = []
    if targets:
        [shared] = apply_key_defaults(actor, [cast(Draft, {**shared, "content": ""})])
    for target in targets:
        texts = {
            memory.pk: memory.content
            for memory in _candidates(actor, target, shared)
            if memory.speaker == target.speaker and (memory.speaker, memory.content) not in restated
        }
        matches = dict(zip(texts, target.match_all(list(texts.values())), strict=True))
        sure += [pk for pk, match in matches.items() if match is Match.SURE]
        unsure += [pk for pk, match in matches.items() if match is Match.UNSURE]
    return Unwanted([*dict.fromkeys(sure)], [pk for pk in dict.fromkeys(unsure) if pk not in sure])


def forget_memories(*, actor: Actor, unwanted: Unwanted) -> Unwanted:
    """Discard the sure ones and flag the others, unless a hold or a restriction keeps them.

    Return those of each that it changed.
    """
    with locked(actor.tenant):
        memories = with_names(visible_to(actor)).filter(pk__in=[*unwanted.sure, *unwanted.unsure])
        free = {memory.pk for memory in memories if not (memory.frozen or memory.is_restricted)}
        sure, unsure = (sorted(free.intersection(ids)) for ids in unwanted)
        discard_memories(actor=actor, ids=sure)
        flag_memories(actor=actor, findings=[(pk, FlagReason.FORGET, 1) for pk in unsure])
        return Unwanted(sure, unsure)
