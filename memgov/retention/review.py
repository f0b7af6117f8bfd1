"""The review queue: adds memories to it, and applies, assigns and undoes reviewers' decisions."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple
from uuid import UUID

from django.db import models
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.audit.models import Event
from memgov.audit.trail import Entry, record_all, save_note
from memgov.core.binary_sql import execute
from memgov.core.errors import InvalidError
from memgov.core.personal_data import among
from memgov.memories.bulk import save_fields
from memgov.memories.expiry import EXPIRY_FIELDS, change_class
from memgov.memories.guards import Assessment, Guard, assess
from memgov.memories.lookups import refresh_lookups
from memgov.memories.models import DORMANT, Memory, State, TtlClass
from memgov.memories.policy.models import Disposal, current_policy
from memgov.memories.quota import archive_capacity_left
from memgov.memories.transitions import move, reactivate
from memgov.memories.value import Score, scores
from memgov.memories.visibility import get_memories
from memgov.notifications.notices.notify import withdraw
from memgov.notifications.webhooks.outbox import record_and_publish
from memgov.retention.disposal import GIVEN_SCORES, dispose, score_arrays
from memgov.retention.models import Decision, QueueItem
from memgov.retention.restore import embed_dormant, restore_locked
from tenants.actors import Actor
from tenants.ids import new_id
from tenants.models import User
from tenants.roles import Permission
from tenants.scope import current_tenant, locked, tenant_scope

_INSERT_ITEMS = f"""
INSERT INTO retention_queueitem (
    id, tenant_id, memory_id, value, importance, dynamic, frequency, revision, reason, queued_at,
    first_approver, decision, decided_by
)
SELECT item.id, m.tenant_id, score.*, m.revision, m.reason, m.state_changed_at, '', '', ''
FROM {GIVEN_SCORES}
JOIN unnest(%(items)b::uuid[], %(ids)b::uuid[]) item (id, memory) ON item.memory = m.id
"""

MAX_ITEMS = 10_000

# Lower than MAX_ITEMS, because deleted and archived memories have to be embedded again.
MAX_UNDONE = 1000


def open_items() -> QuerySet[QueueItem]:
    return QueueItem.objects.filter(
        memory__state=State.QUEUED, memory__revision=F("revision"), memory__concealment=None
    )


def add_items(scored: Mapping[UUID, Score]) -> None:
    """Create queue items for memories that are already in state `queued`."""
    if scored:
        execute(_INSERT_ITEMS, {**score_arrays(scored), "items": [new_id() for _ in scored]})


def enqueue(*, actor: Actor, scored: Mapping[UUID, Score], reason: str | None, **data: Any) -> None:
    details = {memory_id: {"score": score.rounded()} for memory_id, score in scored.items()}
    move(actor=actor, ids=scored, to=State.QUEUED, reason=reason, details=details, **data)
    add_items(scored)


class Obstacle(models.TextChoices):
    """Why a decision was not applied, if the cause is not a `Guard`."""

    CLOSED = "closed", _("It was used, edited, protected or decided on since it was queued")
    SAME_APPROVER = "same_approver", _("The second approval must come from another person")
    ARCHIVE_FULL = "archive_full", _("The archive is full")


@dataclass
class Outcome:
    """What a decision did with each queue item."""

    applied: list[UUID] = field(default_factory=list)
    # Approved once, where the policy asks for two approvers.
    awaiting_second: list[UUID] = field(default_factory=list)
    # Each item that was left as it is, with a `Guard` or an `Obstacle`.
    stale: dict[UUID, str] = field(default_factory=dict)


class _Item(NamedTuple):
    pk: UUID
    memory_id: UUID
    subject_digest: str | None
    ttl_class: str
    first_approver: str


def _load_open_items(item_ids: Sequence[UUID], outcome: Outcome) -> list[_Item]:
    if len(item_ids) > MAX_ITEMS:
        raise InvalidError.of("items", f"Decide on at most {MAX_ITEMS:,} at a time.")
    rows = open_items().filter(pk__in=among(item_ids))
    columns = ("pk", "memory_id", "memory__subject__digest", "memory__ttl_class", "first_approver")
    found = {row[0]: _Item(*row) for row in rows.values_list(*columns)}
    outcome.stale |= {item_id: Obstacle.CLOSED for item_id in item_ids if item_id not in found}
    return [found[item_id] for item_id in dict.fromkeys(item_ids) if item_id in found]


def _record(
    actor: Actor, action: str, items: Sequence[_Item], note: UUID | None, **data: object
) -> None:
    record_and_publish(
        actor,
        (
            Entry(action, i.memory_id, i.subject_digest, note, {"item": str(i.pk), **data})
            for i in items
        ),
    )


def _update(items: Sequence[_Item], **changes: object) -> None:
    QueueItem.objects.filter(pk__in=among([item.pk for item in items])).update(**changes)


def _destination(decision: str) -> State:
    if decision == Decision.APPROVE and current_policy().disposal == Disposal.DELETE:
        return State.DELETED
    return State.ARCHIVED if decision in (Decision.APPROVE, Decision.ARCHIVE) else State.ACTIVE


def _obstacle(actor: Actor, item: _Item, now: Assessment, to: State, needs_two: bool) -> str | None:
    if to == State.ACTIVE:
        return Guard.RESTRICTED if Guard.RESTRICTED in now.guards else None
    if now.guards:
        return now.guards[0]
    return Obstacle.SAME_APPROVER if needs_two and item.first_approver == actor.principal else None


def _keep(actor: Actor, memories: list[Memory], decision: str, ttl_class: str | None) -> None:
    for memory in memories:
        memory.protected |= decision == Decision.PROTECT
        if ttl_class:
            change_class(memory, ttl_class, current_policy(), timezone.now())
            refresh_lookups(memory)
    save_fields(memories, ["protected", "ttl_class", "fingerprint"])
    reactivate(actor=actor, memories=memories, spare=True, cause=decision)


def decide(
    *,
    actor: Actor,
    item_ids: Sequence[UUID],
    decision: str,
    note: str = "",
    ttl_class: str | None = None,
) -> Outcome:
    """Apply a decision to queue items, checking every guard again under the lock.

    An item that has changed since it was queued is reported as stale.
    """
    if (decision == Decision.RECLASSIFY) != bool(ttl_class) or ttl_class == TtlClass.EPHEMERAL:
        raise InvalidError.of("ttl_class", "Give it, other than ephemeral, to reclassify only.")
    outcome = Outcome()
    with locked(actor.tenant):
        policy, now, to = current_policy(), timezone.now(), _destination(decision)
        items = _load_open_items(item_ids, outcome)
        assessed = assess([item.memory_id for item in items], policy, now)
        needs_two = decision == Decision.APPROVE and policy.second_approver
        for item in items:
            if obstacle := _obstacle(actor, item, assessed[item.memory_id], to, needs_two):
                outcome.stale[item.pk] = obstacle
        items = [item for item in items if item.pk not in outcome.stale]
        note_id = save_note(note if items else "")

        if needs_two:
            first = [item for item in items if not item.first_approver]
            items = [item for item in items if item.first_approver]
            _update(first, first_approver=actor.principal)
            _record(actor, "review.first_approval", first, note_id)
            outcome.awaiting_second = [item.pk for item in first]
        if to == State.ARCHIVED:
            capacity = archive_capacity_left(current_tenant())
            outcome.stale |= {item.pk: Obstacle.ARCHIVE_FULL for item in items[capacity:]}
            items = items[:capacity]

        _update(items, decision=decision, decided_by=actor.id, decided_at=now)
        for before, same_class in groupby(items, lambda item: ttl_class and item.ttl_class):
            classes = {"ttl_class": ttl_class} | ({"class_before": before} if before else {})
            _record(
                actor, "review.decided", list(same_class), note_id, decision=decision, **classes
            )
        if to == State.ACTIVE:
            kept = Memory.objects.filter(pk__in=among([item.memory_id for item in items]))
            _keep(actor, list(kept.select_related("subject")), decision, ttl_class)
        else:
            scored = {item.memory_id: assessed[item.memory_id].score for item in items}
            dispose(actor=actor, scored=scored, to=to, approved_by=actor.id)
        outcome.applied = [item.pk for item in items]
        if not open_items().exists():
            withdraw("reviews_waiting")
    return outcome


def assign(*, actor: Actor, item_ids: Sequence[UUID], email: str | None) -> Outcome:
    """Assign queue items to a reviewer. Any reviewer may still decide them."""
    outcome = Outcome()
    with locked(actor.tenant) as tenant:
        reviewer = User.objects.filter(email=email.lower()).first() if email else None
        if email and not (reviewer and reviewer.has_perm(Permission.REVIEW, tenant)):
            raise InvalidError.of("reviewer", "No member with that address may review.")
        items = _load_open_items(item_ids, outcome)
        _update(items, assignee=reviewer)
        _record(actor, "review.assigned", items, None, user=reviewer and reviewer.pk)
        outcome.applied = [item.pk for item in items]
    return outcome


def decided_items() -> QuerySet[QueueItem]:
    return QueueItem.objects.filter(decided_at__isnull=False, memory__concealment=None)


def _unchanged_since_decision(items: Sequence[QueueItem]) -> list[QueueItem]:
    """Return the items whose memory has had no change but the move that the decision caused."""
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
    """Put decided items back in the queue, and withdraw the actor's own first approvals.

    An item whose memory has changed since is reported as stale.
    """
    if len(item_ids) > MAX_UNDONE:
        raise InvalidError.of("items", f"Undo at most {MAX_UNDONE:,} at a time.")
    decided = decided_items().filter(pk__in=item_ids).select_related("memory__subject")
    with tenant_scope(actor.tenant):
        embedded = embed_dormant([item.memory for item in decided.all()])
        with locked(actor.tenant):
            items = _unchanged_since_decision(list(decided))
            if dormant := [item.memory_id for item in items if item.memory.state in DORMANT]:
                memories = get_memories(actor, dormant, backups=True)
                restore_locked(actor=actor, memories=memories, embedded=embedded, cause="undone")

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
