"""Finds and merges duplicates: a repeat reinforces a memory, and a known external id updates it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from memgov.core import binary_sql
from memgov.core.errors import ConflictError, ServiceError
from memgov.ingest import links
from memgov.ingest.checks import raise_for
from memgov.ingest.classify import Item
from memgov.ingest.drafts import Draft, Effect, Written
from memgov.ingest.edit import VERSIONED, apply_changes, keep_wording
from memgov.knowledge.facts import about_the_same, memories_by_statement_key, statement_key_of
from memgov.knowledge.similar import Match
from memgov.knowledge.succession import start_earlier
from memgov.memories.bulk import save_fields
from memgov.memories.expiry import give_grace, renew
from memgov.memories.models import COUNTED, Memory, Reason, State, TtlClass
from memgov.memories.policy.models import current_policy
from memgov.memories.transitions import reactivate
from memgov.memories.visibility import check_changeable, load_memories, owns
from memgov.search.index.embedded import Embedded
from memgov.text.analysis import UNREAD
from memgov.text.claims.parser import is_rewording
from memgov.text.dates import means_another_weekday, means_other_days
from memgov.text.pairs import Verdict
from tenants.actors import Actor
from tenants.ids import new_id
from tenants.scope import current_tenant

Key = bytes | int | tuple[bytes, datetime]

# With ten earlier versions, a memory must still fit on one line of an import.
MAX_MERGED_BYTES = 64 * 1024

_WITH_DIGESTS = """
SELECT id FROM memories_memory WHERE fingerprint = ANY(%(digests)b::bytea[])
UNION ALL
SELECT id FROM memories_memory WHERE external_digest = ANY(%(digests)b::bytea[])
"""

_UPDATABLE_FIELDS = (
    *VERSIONED,
    "mentions",
    "ttl_class",
    "importance",
    "confidence",
    "protected",
    "expires_at",
)


def _keys(memory: Memory) -> list[Key]:
    """Return the keys under which a draft counts as the same as this memory."""
    keys = [memory.external_digest] if memory.state != State.DELETED else []
    # Restating a superseded memory is new information, not a duplicate.
    if memory.state in COUNTED and memory.reason != Reason.SUPERSEDED:
        keys.append(memory.fingerprint)
    return [bytes(key) for key in keys if key]


def _dated_keys(memory: Memory) -> list[Key]:
    """Return the key of the memory's text and time, which matches in any state but deleted.

    It catches a file that is imported twice.
    """
    if memory.fingerprint and memory.state != State.DELETED:
        return [(bytes(memory.fingerprint), memory.created_at)]
    return []


def _part_sizes(memory: Memory) -> dict[str, int]:
    """Measure each tag, relation and metadata field, under the name by which repeats merge it."""
    parts = {f"metadata {name}": [name, value] for name, value in memory.metadata.items()}
    parts |= {f"item {item}": item for item in (*memory.tags, *memory.relations)}
    return {name: len(json.dumps(v, ensure_ascii=False).encode()) for name, v in parts.items()}


class _Candidates:
    """The memories that some drafts may duplicate, including earlier drafts of the batch."""

    def __init__(self, items: Sequence[Item]) -> None:
        digests = {key for item in items for key in _keys(item.memory)}
        self._statement_keys = {
            item.memory.pk: statement_key
            for item in items
            if (statement_key := statement_key_of(item.memory, item.claims))
        }
        reworded = memories_by_statement_key(self._statement_keys.values())
        self._statement_keys |= reworded
        self._parts: dict[UUID, dict[str, int]] = {}
        self._by_key: dict[Key, list[Memory]] = defaultdict(list)
        self._by_id: dict[UUID, Memory] = {}
        similar = {*reworded, *(match.id for item in items for match in _repeats(item))}
        similar.update(pk for (pk,) in binary_sql.fetch(_WITH_DIGESTS, {"digests": list(digests)}))
        for memory in load_memories(None, similar).values():
            self.add(memory)

    def _rewording_keys(self, memory: Memory) -> list[Key]:
        return [self._statement_keys[memory.pk]] if memory.pk in self._statement_keys else []

    def add(self, memory: Memory) -> None:
        self._by_id[memory.pk] = memory
        for key in (*_keys(memory), *_dated_keys(memory), *self._rewording_keys(memory)):
            self._by_key[key].append(memory)

    def _reserve_size(self, memory: Memory, repeat: Memory) -> bool:
        """Count a duplicate's additions against the memory's size limit.

        Return whether they fit.
        """
        before = self._parts.get(memory.pk) or _part_sizes(memory)
        after = before | _part_sizes(repeat)
        fits = sum(after.values()) <= max(MAX_MERGED_BYTES, sum(before.values()))
        self._parts[memory.pk] = after if fits else before
        return fits

    def _paraphrased(self, item: Item) -> list[Memory]:
        """Return the memories that the pair head takes the item to repeat."""
        found = ((self._by_id.get(match.id), match) for match in _repeats(item))
        return [
            memory
            for memory, match in found
            # It was compared before the lock was taken.
            if memory and memory.content == match.content and _keys(memory)
            if memory.agent_id == item.memory.agent_id
        ]

    def _same_text(self, item: Item) -> Iterator[Memory]:
        candidate = item.memory
        dated = _dated_keys(candidate) if "created_at" in item.draft else ()
        for key in (*dated, *_keys(candidate)):
            yield from self._by_key.get(key, ())
        for key in self._rewording_keys(candidate):
            # An equal statement key only makes it a candidate. Compare the texts too.
            same_claim = self._by_key.get(key, ())
            yield from (m for m in same_claim if is_rewording(m.content, candidate.content))
        yield from (m for m in self._paraphrased(item) if m.task_id == candidate.task_id)

    def find(self, item: Item) -> Memory | None:
        for memory in self._same_text(item):
            if item.memory.external_id or (
                not (memory.event or item.memory.event)
                and about_the_same(memory, item.memory)
                and not _is_another_occasion(memory, item)
                and self._reserve_size(memory, item.memory)
            ):
                return memory
        return None

    def group_with_other_runs(self, item: Item) -> None:
        """Mark a new memory as a copy of one in another mem0 run, so that a search shows one.

        They are not merged, since each run can be listed and deleted by itself.
        """
        for memory in self._paraphrased(item):
            if memory.task_id != item.memory.task_id and not _is_another_occasion(memory, item):
                if memory.duplicate_group is None:
                    memory.duplicate_group = new_id()
                    save_fields([memory], ["duplicate_group"])
                item.memory.duplicate_group = memory.duplicate_group
                return


def _repeats(item: Item) -> list[Match]:
    matches = item.comparison.matches if item.comparison else ()
    return [match for match in matches if match.verdict == Verdict.REPEAT]


def _is_another_occasion(memory: Memory, item: Item) -> bool:
    """Return whether the item tells of the same kind of event as the memory, on another day."""
    zone = current_policy().zone
    one, other = (each.valid_from.astimezone(zone).date() for each in (memory, item.memory))
    texts = {memory.content, item.memory.content}
    return one != other and (
        item.analysis.is_event
        or any(means_other_days(text, one, other) for text in texts)
        or (means_another_weekday(memory.content, one, other) and not item.analysis.is_routine)
    )


def find_duplicates(actor: Actor, items: Sequence[Item]) -> None:
    """Set `existing` on each item that repeats a memory, or that has its external id."""
    candidates = _Candidates(items)
    for item in items:
        item.existing = candidates.find(item)
        if not item.existing:
            candidates.group_with_other_runs(item)
            candidates.add(item.memory)
    check_owners(actor, items)


def check_owners(actor: Actor, items: Sequence[Item]) -> None:
    """Refuse the items that would change a memory of another owner."""
    errors = {}
    for index, item in enumerate(items):
        try:
            if item.existing:
                _check_owner(actor, item.existing, item.memory, item.draft)
        except ServiceError as error:
            errors[index] = error
    raise_for(errors)


def _check_owner(actor: Actor, existing: Memory, candidate: Memory, draft: Draft) -> None:
    # An update by external id must not expose text to others, so it must name the same owner.
    names_owner = "conversation" in draft and candidate.owner != existing.owner
    is_foreign = candidate.subject_id != existing.subject_id or names_owner
    if is_foreign or (actor.is_bound and not owns(actor, existing)):
        raise ConflictError(
            "This external_id belongs to a memory of another subject, agent or conversation.",
            code="external_id_taken",
        )
    check_changeable(actor, existing)


def merge(actor: Actor, item: Item, embedded: Embedded) -> Written:
    """Merge an item into the memory that it duplicates, if any, and return the result.

    The caller holds the tenant's lock.
    """
    if not (existing := item.existing):
        return Written(item.memory.pk, Effect.CREATED)
    if item.memory.external_id:
        effect, changed = Effect.UPDATED, _update(actor, existing, item, embedded)
    else:
        effect, changed = Effect.REINFORCED, _reinforce(actor, existing, item.memory, item.draft)
    return Written(existing.pk, effect if changed else Effect.UNCHANGED)


def repeat_times(items: Sequence[Item]) -> list[tuple[UUID, datetime]]:
    """Return each repeated memory's id, with the time at which it was said again."""
    return [
        (item.existing.pk, item.memory.created_at)
        for item in items
        if item.existing and not item.memory.external_id
    ]


def _stated_at(candidate: Memory, draft: Draft) -> datetime:
    return draft.get("updated_at", candidate.created_at)


def _is_older(existing: Memory, candidate: Memory, draft: Draft) -> bool:
    """Return whether the draft is dated before the memory's text was last stated or edited."""
    if "created_at" not in draft and "updated_at" not in draft:
        return False
    stated_at, latest = _stated_at(candidate, draft), existing.restated_at
    # A source may send the same date with every change, so that date proves nothing.
    if latest is None and existing.version > 1 and stated_at != existing.created_at:
        latest = existing.updated_at
    return stated_at < (latest or existing.created_at)


def _importance_changes(existing: Memory, candidate: Memory) -> dict[str, Any]:
    """Return the changes that raise the importance to the duplicate's. It is never lowered."""
    is_unread = tuple(candidate.importance_reasons) == UNREAD.reasons
    if is_unread or candidate.importance <= existing.importance:
        return {}
    changes = {
        "importance": candidate.importance,
        "importance_reasons": candidate.importance_reasons,
        "importance_trusted": candidate.importance_trusted,
    }
    if existing.earns_protection(current_policy(), candidate.importance) and candidate.protected:
        changes["protected"] = True
    return changes


def _update(actor: Actor, existing: Memory, item: Item, embedded: Embedded) -> bool:
    """Set the draft's fields, unless the draft is older. Return whether anything changed."""
    if _is_older(existing, item.memory, item.draft):
        return False
    changed = _overwrite(actor, existing, item, embedded)
    existing.restated_at = _stated_at(item.memory, item.draft)
    Memory.objects.filter(pk=existing.pk).update(restated_at=existing.restated_at)
    return changed


def _overwrite(actor: Actor, existing: Memory, item: Item, embedded: Embedded) -> bool:
    candidate, draft = item.memory, item.draft
    changes = (
        _importance_changes(existing, candidate) if candidate.content != existing.content else {}
    )
    changes |= {name: value for name, value in draft.items() if name in _UPDATABLE_FIELDS}
    if "importance" in draft:
        changes["importance_trusted"] = candidate.importance_trusted
    if "derived_from" in draft:
        changes["derived_from"] = [s for s in draft["derived_from"] if s != existing.pk]
    if candidate.content != existing.content:
        # A source may send the same date with every change. The edit's own time then counts.
        if (stated_at := _stated_at(candidate, draft)) > existing.valid_from:
            changes["valid_from"] = stated_at
        tenant = current_tenant()
        if not existing.task_is_done:
            renew(existing, current_policy(), candidate.written_at)
        if existing.state == State.ARCHIVED and tenant.memory_count < tenant.max_memories:
            # `apply_changes` indexes the new words in full.
            reactivate(actor=actor, memories=[existing], cause="restated")
    return apply_changes(
        actor=actor, memory=existing, changes=changes, embedded=embedded, analysis=item.analysis
    )


def _lifetime_changes(existing: Memory, candidate: Memory, draft: Draft) -> dict[str, Any]:
    """Return a duplicate's changes to the TTL class and expiry, or else renew the memory.

    Given values replace inferred ones, but never shorten the memory's life.
    """
    until = existing.expires_at
    if until is None:
        is_preference = draft.get("ttl_class") == TtlClass.PREFERENCE
        return {"ttl_class": TtlClass.PREFERENCE} if is_preference else {}
    if "ttl_class" in draft and candidate.expires_at is None:
        return {"ttl_class": candidate.ttl_class, "expires_at": None}
    if "expires_at" in draft:
        return {"expires_at": max(until, draft["expires_at"])}
    renew(existing, current_policy(), candidate.created_at)
    return {}


def _reinforce(actor: Actor, existing: Memory, candidate: Memory, draft: Draft) -> bool:
    """Merge a duplicate into the memory, keeping the data of both. Return whether it changed."""
    relations = [r for r in candidate.relations if r not in existing.relations]
    older, newer = existing, candidate
    if _is_older(existing, candidate, draft):
        older, newer = newer, older
        start_earlier(actor=actor, memory=existing, stated_at=candidate.created_at)
    else:
        existing.restated_at = _stated_at(candidate, draft)
    changes: dict[str, Any] = {
        **_importance_changes(existing, candidate),
        "tags": list(dict.fromkeys([*existing.tags, *candidate.tags])),
        "metadata": {**older.metadata, **newer.metadata},
        "entity": existing.entity or candidate.entity,
        "attribute": existing.attribute or candidate.attribute,
        "relations": [*existing.relations, *relations],
    }
    if draft.get("protected"):
        changes["protected"] = True
    if draft.get("mentions"):
        changes["mentions"] = [*links.mentions_of(existing), *draft["mentions"]]
    changes["derived_from"] = links.sources_after_repeat(existing, draft.get("derived_from", ()))
    # An old statement that arrives again, as when a file is imported twice, renews nothing.
    now, stated_at = candidate.written_at, draft.get("created_at")
    is_fresh = not candidate.is_expired(now) and not (
        stated_at and stated_at <= existing.renewed_at
    )
    if is_fresh:
        changes["confidence"] = max(existing.confidence, candidate.confidence)
        give_grace(existing, current_policy(), candidate.created_at)
        if not existing.task_is_done:
            changes |= _lifetime_changes(existing, candidate, draft)
        if (conversation := candidate.conversation) and existing.ttl_class == TtlClass.EPHEMERAL:
            conversation.active_at = max(
                candidate.created_at, conversation.active_at or candidate.created_at
            )
            conversation.save(update_fields=["active_at"])
    is_reworded = existing.fingerprint != candidate.fingerprint
    added = keep_wording(existing, candidate.content) if is_reworded else 0
    data: dict[str, Any] = {"wording_versions": added} if added else {}
    return apply_changes(
        actor=actor,
        memory=existing,
        changes=changes,
        embedded=Embedded({}),
        action="memory.reinforced",
        restated=is_fresh,
        **data,
    )
