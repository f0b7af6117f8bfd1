"""Builds new memories from drafts and inserts them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from memgov.audit.trail import Entry
from memgov.core.sql import execute
from memgov.ingest import links
from memgov.ingest.classify import Item
from memgov.ingest.drafts import Draft
from memgov.memories import lookups
from memgov.memories.bulk import insert
from memgov.memories.expiry import derive_expiry
from memgov.memories.models import (
    STATED_CONFIDENCE,
    Agent,
    Conversation,
    Memory,
    Reason,
    State,
    Subject,
    Task,
    Version,
)
from memgov.memories.policy.models import current_policy
from memgov.memories.quota import adjust_counts
from memgov.memories.value import ACCESSES_COUNTED, scores
from memgov.retention.disposal import back_up
from memgov.retention.review import add_items
from tenants.actors import Actor

_INSERT_ACCESSES = """
INSERT INTO memories_access (tenant_id, memory_id, at)
SELECT %(tenant)s, * FROM unnest(%(ids)s::uuid[], %(times)s::timestamptz[])
"""


@dataclass(frozen=True)
class _Names:
    """The subjects, agents, conversations and tasks that some drafts name."""

    subjects: dict[str, Subject]
    agents: dict[str, Agent]
    conversations: dict[str, Conversation]
    tasks: dict[str, Task]

    @classmethod
    def ensure(cls, drafts: Sequence[Draft]) -> "_Names":
        return cls(
            lookups.ensure_subjects({d["subject"] for d in drafts if "subject" in d}),
            lookups.ensure_agents({d["agent"] for d in drafts if "agent" in d}),
            lookups.ensure_named(
                Conversation, {d["conversation"] for d in drafts if "conversation" in d}
            ),
            lookups.ensure_named(Task, {d["task"] for d in drafts if "task" in d}),
        )


def build_memories(actor: Actor, items: Sequence[Item]) -> None:
    """Give each item its unsaved memory."""
    now, names = timezone.now(), _Names.ensure([item.draft for item in items])
    for item in items:
        item.memory = _build(actor, item, names, now)


def _build(actor: Actor, item: Item, names: _Names, now: datetime) -> Memory:
    draft = item.draft
    policy, usage = current_policy(), draft.get("usage", {})
    stated_at, state = draft.get("created_at", now), draft.get("state", State.ACTIVE)
    memory = Memory(
        id=item.id,
        subject=names.subjects.get(draft.get("subject", "")),
        agent=names.agents.get(draft.get("agent", "")),
        conversation=names.conversations.get(draft.get("conversation", "")),
        task=names.tasks.get(draft.get("task", "")),
        content=draft["content"],
        metadata=draft.get("metadata", {}),
        tags=list(dict.fromkeys(draft.get("tags", []))),
        external_id=draft.get("external_id", ""),
        speaker=draft.get("speaker", ""),
        event=draft.get("event", ""),
        entity=draft.get("entity", ""),
        attribute=draft.get("attribute", ""),
        relations=draft.get("relations", []),
        topics=item.findings.topics,
        spans=item.findings.spans,
        ttl_class=item.ttl_class,
        state=state,
        reason="" if state == State.ACTIVE else draft.get("reason", Reason.MANUAL),
        importance=item.rating.importance,
        importance_reasons=list(item.rating.reasons),
        importance_trusted=item.importance_trusted,
        confidence=draft.get("confidence", STATED_CONFIDENCE),
        tasks_served=usage.get("tasks", 0),
        reference_count=usage.get("references", 0),
        version=draft.get("version", 1),
        source=actor.id,
        created_at=stated_at,
        written_at=now,
        updated_at=draft.get("updated_at", now),
        restated_at=draft.get("updated_at"),
        state_changed_at=draft.get("state_changed_at", now),
        # Writing an old statement confirms it. Otherwise imported memories would arrive with
        # decayed confidence.
        confirmed_at=draft.get("confirmed_at", now),
        renewed_at=stated_at,
        expires_at=draft.get("expires_at"),
        expiry_given="expires_at" in draft or item.ends_with_task,
    )
    derive_expiry(memory, policy)
    if memory.task_is_done and not memory.is_expired(now):
        memory.expires_at, memory.expiry_given = now, True
    memory.protected = draft.get("protected", memory.earns_protection(policy))
    _carry_validity(memory, draft, now)
    lookups.refresh_lookups(memory, link_speaker=draft.get("link_speaker", True))
    return memory


def _carry_validity(memory: Memory, draft: Draft, now: datetime) -> None:
    """Give an imported memory the `valid_from` and `valid_until` that its line has."""
    memory.first_stated_at, until = draft.get("valid_from"), draft.get("valid_until")
    if memory.reason == Reason.SUPERSEDED:
        memory.superseded_at = until or memory.state_changed_at
    elif until != memory.valid_until(now):
        memory.superseded_at = until
        if "valid_from" in draft and until is None:
            # It has expired and still holds, so that date came from a time to live.
            memory.expiry_given = False


def _assign_turns(memories: Sequence[Memory]) -> None:
    conversations: dict[int | None, Conversation | None] = {}
    for memory in memories:
        if conversation := conversations.setdefault(memory.conversation_id, memory.conversation):
            memory.turn = conversation.turns = conversation.turns + 1
            conversation.active_at = max(
                memory.created_at, conversation.active_at or memory.created_at
            )
    Conversation.objects.bulk_update(filter(None, conversations.values()), ["turns", "active_at"])


def _insert_history(actor: Actor, new: Sequence[tuple[Memory, Draft]]) -> None:
    """Insert the accesses, versions, queue items and backups that imported drafts carry."""
    accesses = [
        (memory.pk, at)
        for memory, draft in new
        for at in sorted(draft.get("usage", {}).get("accessed_at", []))[-ACCESSES_COUNTED:]
    ]
    if accesses:
        ids, times = map(list, zip(*accesses, strict=True))
        execute(_INSERT_ACCESSES, {"ids": ids, "times": times})
    Version.objects.bulk_create(
        Version(
            memory=memory,
            number=version_fields.pop("version"),
            created_at=version_fields.pop("created_at"),
            valid_from=version_fields.pop("valid_from", None),
            fields=version_fields,
        )
        for memory, draft in new
        for version_fields in map(dict, draft.get("earlier_versions", ()))
    )
    policy, now = current_policy(), timezone.now()
    if queued := scores([m.pk for m, _ in new if m.state == State.QUEUED], policy, now):
        add_items(queued)
    if deleted := scores([m.pk for m, _ in new if m.state == State.DELETED], policy, now):
        back_up(deleted, approved_by=actor.id)


def insert_memories(actor: Actor, new: Sequence[Item]) -> list[Memory]:
    """Save the new memories with their mentions and history, and count them against the quota."""
    memories = [item.memory for item in new]
    if memories:
        adjust_counts(Counter(memory.state for memory in memories))
        _assign_turns(memories)
        insert(memories)
        links.add_mentions({item.memory.pk: item.draft.get("mentions", []) for item in new})
        _insert_history(actor, [(item.memory, item.draft) for item in new])
    return memories


def created_event(memory: Memory) -> Entry:
    data = {"state": memory.state, "ttl_class": memory.ttl_class, "protected": memory.protected}
    return Entry("memory.created", memory.pk, memory.subject_digest, data=data)
