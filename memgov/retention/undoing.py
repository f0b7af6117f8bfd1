"""Taking a review decision back: the memory waits in the queue again."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from memgov.audit.models import Event
from memgov.audit.trail import Entry, record_all
from memgov.core.errors import InvalidError
from memgov.memories.bulk import save_fields
from memgov.memories.expiry import EXPIRY_FIELDS, change_class
from memgov.memories.lookups import refresh_lookups
from memgov.memories.models import DORMANT, Memory
from memgov.memories.policy.current import current_policy
from memgov.memories.value import Score, scores
from memgov.memories.visibility import get_memories
from memgov.retention.models import Decision, QueueItem
from memgov.retention.queue import enqueue, open_items
from memgov.retention.restore import bring_back, embed_dormant
from memgov.retention.review import Obstacle, Outcome
from tenants.actors import Actor
from tenants.scope import locked, tenant_scope

# What was deleted or archived has to be embedded again.
MAX_UNDONE = 1000


def decided_items() -> QuerySet[QueueItem]:
    return QueueItem.objects.filter(decided_at__isnull=False, memory__concealment=None)


def _untouched(items: Sequence[QueueItem]) -> list[QueueItem]:
    """Those whose memory has seen nothing since the decision but the move that carried it out."""
    events = Event.objects.filter(memory__in=[item.memory_id for item in items])
    last_decided, moves_since = {}, Counter[UUID | None]()
    for memory, action, item in events.order_by("sequence").values_list(
        "memory", "action", "data__item"
    ):
        if action == "review.decided":
            last_decided[memory], moves_since[memory] = item, 0
        moves_since[memory] += action.startswith("memory.")
    return [
        item
        for item in items
        if last_decided.get(item.memory_id) == str(item.pk)
        and moves_since[item.memory_id] == 1
        and not (item.decided_at and item.memory.confirmed_at > item.decided_at)
        and not item.memory.frozen
    ]


def _restore_classes(memories: Sequence[Memory]) -> None:
    decisions = Event.objects.filter(memory__in=[m.pk for m in memories], action="review.decided")
    before = dict(decisions.order_by("sequence").values_list("memory", "data__class_before"))
    for memory in memories:
        change_class(memory, before[memory.pk], current_policy(), timezone.now())
        refresh_lookups(memory)
    save_fields(memories, ["ttl_class", "fingerprint", *EXPIRY_FIELDS])


def _requeue(actor: Actor, items: Sequence[QueueItem]) -> None:
    for item in items:
        item.memory.protected, item.memory.spared_until = False, None
    save_fields([item.memory for item in items], ["protected", "spared_until"])
    _restore_classes([item.memory for item in items if item.decision == Decision.RECLASSIFY])
    scored = scores([item.memory_id for item in items], current_policy(), timezone.now())
    by_reason: dict[str, dict[UUID, Score]] = defaultdict(dict)
    for item in items:
        by_reason[item.reason][item.memory_id] = scored[item.memory_id]
    QueueItem.objects.filter(pk__in=[item.pk for item in items]).delete()
    for reason, group in by_reason.items():
        enqueue(actor=actor, scored=group, reason=reason, cause="undone")


def undo_decisions(*, actor: Actor, item_ids: Sequence[UUID]) -> Outcome:
    """Also withdraws the actor's own first approval. What has moved on since is reported."""
    if len(item_ids) > MAX_UNDONE:
        raise InvalidError.of("items", f"Undo at most {MAX_UNDONE:,} at a time.")
    decided = decided_items().filter(pk__in=item_ids).select_related("memory__subject")
    with tenant_scope(actor.tenant):
        embedded = embed_dormant([item.memory for item in decided.all()])
        with locked(actor.tenant):
            items = _untouched(list(decided))
            if dormant := [item.memory_id for item in items if item.memory.state in DORMANT]:
                memories = get_memories(actor, dormant, backups=True)
                bring_back(actor=actor, memories=memories, embedded=embedded, cause="undone")

            approved_once = open_items().filter(pk__in=item_ids, first_approver=actor.principal)
            undone = [*items, *approved_once.select_related("memory__subject")]
            approved_once.update(first_approver="")
            record_all(
                actor,
                (
                    Entry(
                        "review.undone",
                        i.memory_id,
                        i.memory.subject_digest,
                        data={"item": str(i.pk)},
                    )
                    for i in undone
                ),
            )
            _requeue(actor, items)
    applied = [item.pk for item in undone]
    return Outcome(applied, stale=dict.fromkeys(set(item_ids) - set(applied), Obstacle.CLOSED))
