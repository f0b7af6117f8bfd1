"""Restores the rows of a memgov export, which keep their ids, states and history.

Unlike a write, this merges no duplicates and supersedes nothing: two exported memories stay two.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import cast
from uuid import UUID

from django.db.models import Q

from memgov.compliance.hold_flags import cover_memories
from memgov.compliance.holds import extend_holds_to
from memgov.ingest.checks import bind, check_allowed, check_quota, imported_id, people_in
from memgov.ingest.classify import Item, classify
from memgov.ingest.create import build_memories, created_event, insert_memories
from memgov.ingest.drafts import Draft, Effect, Written
from memgov.ingest.duplicates import check_owners, merge
from memgov.ingest.links import add_sources
from memgov.knowledge.detection import check_conflicts
from memgov.knowledge.facts import add_facts
from memgov.memories.models import Memory, State, TtlClass
from memgov.memories.visibility import unconcealed, with_names
from memgov.notifications.webhooks.outbox import record_and_publish
from memgov.retention.conversations import tend_buffers
from memgov.retention.embedded_texts import Embedded
from memgov.retention.sweep.schedule import watch_quota
from memgov.search.index import indexing
from memgov.text.analysis import Analysis
from tenants.actors import Actor
from tenants.scope import locked, tenant_scope


def restore_exported(
    *,
    actor: Actor,
    drafts: Sequence[Draft],
    arrived_at: datetime,
    analyses: Mapping[str, Analysis],
    embedded: Embedded,
) -> list[Written]:
    """Store exported memories, all or none. Results and errors are those of `write_memories`."""
    with tenant_scope(actor.tenant):
        items = _classify(actor, bind(actor, drafts), analyses)
        drafts = [item.draft for item in items]
        embedded = embedded.including([draft["content"] for draft in drafts])

        with locked(actor.tenant):
            check_allowed(actor, drafts, arrived_at, is_export=True)
            extend_holds_to(people_in(drafts))
            build_memories(actor, items, ids=[imported_id(draft["id"]) for draft in drafts])
            _find_existing(items)
            check_owners(actor, items)
            check_quota(items)

            new = [item for item in items if not item.existing]
            memories = insert_memories(actor, new)
            _link_sources(new)
            # Any of them may be the source of a memory that was imported before it.
            cover_memories([memory.pk for memory in memories])
            indexing.add(memories, embedded.for_memories(memories))
            stated = add_facts((item.memory, item.claims) for item in new)
            record_and_publish(actor, map(created_event, memories))
            written = [_merge(actor, item, embedded) for item in items]

            check_conflicts(actor=actor, ids=stated, revised=stated)
            tend_buffers(actor=actor, writes=[item.memory for item in items])
            if new:
                watch_quota(may_sweep=False)
            return written


def _classify(
    actor: Actor, drafts: Sequence[Draft], analyses: Mapping[str, Analysis]
) -> list[Item]:
    # An exported importance may be the rater's, so it does not count as the caller's.
    items = classify(actor, [{"importance_trusted": False, **d} for d in drafts], analyses)
    for item in items:
        # An export has the date of every memory that expires.
        if item.draft.get("ttl_class") == TtlClass.TASK and "expires_at" not in item.draft:
            item.ends_with_task = bool(item.draft.get("task"))
    return items


def _keys(memory: Memory) -> list[UUID | bytes]:
    if memory.external_digest and memory.state != State.DELETED:
        return [memory.pk, bytes(memory.external_digest)]
    return [memory.pk]


def _find_existing(items: Sequence[Item]) -> None:
    """Set `existing` where a memory has the item's id or external id."""
    ids = [pk for item in items for pk in (item.draft["id"], item.memory.pk)]
    digests = [item.memory.external_digest for item in items if item.memory.external_digest]
    stored = with_names(unconcealed()).filter(Q(pk__in=ids) | Q(external_digest__in=digests))
    by_key = {key: memory for memory in stored for key in _keys(memory)}
    for item in items:
        keys = _keys(item.memory)
        item.existing = next((by_key[k] for k in (item.draft["id"], *keys) if k in by_key), None)
        if not item.existing:
            by_key |= dict.fromkeys(keys, item.memory)


def _link_sources(new: Sequence[Item]) -> None:
    exported = {item.memory.pk: item.draft.get("derived_from", []) for item in new}
    named = Memory.objects.filter(pk__in={pk for sources in exported.values() for pk in sources})
    present = set(named.values_list("pk", flat=True))
    local = {
        memory: [pk if pk in present else imported_id(pk) for pk in sources]
        for memory, sources in exported.items()
    }
    # The sources' own reference counts came with them.
    add_sources(local, cite=False)


def _merge(actor: Actor, item: Item, embedded: Embedded) -> Written:
    if item.existing and item.existing.pk in (item.draft["id"], item.memory.pk):
        return Written(item.existing.pk, Effect.UNCHANGED)
    # The exported sources' ids mean nothing to a memory that only shares the external id.
    item.draft = cast(Draft, {k: v for k, v in item.draft.items() if k != "derived_from"})
    return merge(actor, item, embedded)
