"""Record when a superseded memory stopped holding, in whichever order statements arrive.

The callers hold the tenant's lock.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from memgov.audit.trail import record
from memgov.core.sql import fetch
from memgov.knowledge.facts import current_facts
from memgov.knowledge.models import Conflict, Fact, Outcome
from memgov.memories.bulk import save_fields
from memgov.memories.models import Memory, State
from memgov.memories.visibility import not_hidden
from memgov.text.claims.claim import Claim, contradiction_of
from tenants.actors import Actor

# What these memories superseded, directly or not, and held after `since`. When statements arrive
# in order, that is only the memory that has just lost.
_PREDECESSORS = """
WITH RECURSIVE chain (last, id) AS (
    SELECT id, id FROM unnest(%(ids)s::uuid[]) winner (id)
    UNION
    SELECT chain.last, m.id FROM chain
    JOIN knowledge_conflict conflict ON conflict.newer_id = chain.id AND conflict.outcome = 'newer'
    JOIN memories_memory m ON m.id = conflict.older_id AND m.superseded_at > %(since)s
)
SELECT array_agg(id) FROM chain WHERE id <> last GROUP BY last HAVING count(*) > 1
"""


def end_validity(lost: Mapping[Memory, Conflict]) -> None:
    """Set `superseded_at` on the memories that have just lost these conflicts."""
    for memory, conflict in lost.items():
        memory.superseded_at = _end_of(memory, conflict)
    save_fields(list(lost), ["superseded_at"])
    if winners := {c.newer_id for c in lost.values() if c.outcome == Outcome.NEWER}:
        since = min(memory.valid_from for memory in lost)
        for (ids,) in fetch(_PREDECESSORS, {"ids": list(winners), "since": since}):
            _end_each_at_the_next(ids)


def _end_of(loser: Memory, conflict: Conflict) -> datetime:
    if loser == conflict.older:
        # The successor may have been stated first, and have won by being stated again.
        first, latest = conflict.newer.valid_from, conflict.newer.stated_at
        return first if first > loser.valid_from else max(latest, loser.valid_from)
    # If the earlier statement holds, the later one never did.
    return loser.valid_from if conflict.outcome == Outcome.OLDER else timezone.now()


def end_at_successors(ids: Collection[UUID]) -> None:
    """Date the superseded memories on these memories' topics, for an export that has no dates."""
    topics = Fact.objects.filter(memory__in=ids).values("topic")
    ended = Fact.objects.filter(topic__in=topics, memory__superseded_at__isnull=False)
    facts = Fact.objects.filter(topic__in=ended.values("topic")).filter(
        current_facts("memory__") | Q(memory__superseded_at__isnull=False)
    )
    by_topic = defaultdict(list)
    for topic, memory_id in facts.values_list("topic", "memory"):
        by_topic[topic].append(memory_id)
    for on_topic in by_topic.values():
        _end_each_at_the_next(on_topic)


def _end_each_at_the_next(ids: Sequence[UUID]) -> None:
    """End each superseded memory no later than the first of the others that contradicts it.

    A conflict is only found with what is current, so its winner may not be the next in time.
    """
    known = not_hidden().filter(pk__in=ids).exclude(state=State.QUARANTINED)
    memories = sorted(known, key=lambda memory: memory.valid_from)
    claims: dict[UUID, dict[int | None, Claim]] = defaultdict(dict)
    for fact in Fact.objects.filter(memory__in=ids, topic__isnull=False):
        claims[fact.memory_id][fact.topic] = Claim(**fact.claim)
    both_hold = Conflict.objects.filter(older__in=ids, newer__in=ids, outcome=Outcome.BOTH)
    compatible = set(map(frozenset, both_hold.values_list("older", "newer")))

    def replaces(later: Memory, earlier: Memory) -> bool:
        if later.valid_from == earlier.valid_from or {later.pk, earlier.pk} in compatible:
            return False
        old, new = claims[earlier.pk], claims[later.pk]
        if not (old and new):
            # Only the pair head could read it, and that put both in one chain.
            return True
        return any(contradiction_of(old[topic], new[topic]) for topic in old.keys() & new.keys())

    changed = []
    for position, memory in enumerate(memories, 1):
        for later in memories[position:]:
            if memory.superseded_at is None or later.valid_from >= memory.superseded_at:
                break
            if replaces(later, memory):
                memory.superseded_at = later.valid_from
                changed.append(memory)
    save_fields(changed, ["superseded_at"])


def start_earlier(*, actor: Actor, memory: Memory, stated_at: datetime) -> None:
    """Let a memory hold from the time of an older repeat.

    It does not if it was edited, or if something else held in between.
    """
    if not stated_at < memory.valid_from <= memory.created_at:
        return
    won = Conflict.objects.filter(newer=memory, outcome=Outcome.NEWER)
    before = list(Memory.objects.filter(pk__in=won.values("older"), superseded_at__gt=stated_at))
    if all(earlier.valid_from < stated_at for earlier in before):
        memory.first_stated_at = stated_at
        for earlier in before:
            earlier.superseded_at = stated_at
        save_fields(before, ["superseded_at"])
        save_fields([memory], ["first_stated_at"])
        digest = memory.subject_digest
        record(
            actor, "memory.edited", memory=memory.pk, subject_digest=digest, fields=["valid_from"]
        )
