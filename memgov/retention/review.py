"""What reviewers decide. A decision that events have overtaken is reported, not applied."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple
from uuid import UUID

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.audit.trail import Entry, keep_note
from memgov.core.errors import InvalidError
from memgov.core.personal_data import among
from memgov.memories.bulk import save_fields
from memgov.memories.expiry import change_class
from memgov.memories.guards import Assessment, Guard, assess
from memgov.memories.lookups import refresh_lookups
from memgov.memories.models import Memory, State, TtlClass
from memgov.memories.policy.current import current_policy
from memgov.memories.policy.models import Disposal
from memgov.memories.quota import archive_room
from memgov.memories.rescue import reactivate
from memgov.notifications.notices.notify import withdraw
from memgov.notifications.webhooks.outbox import record_and_publish
from memgov.retention.disposal import dispose
from memgov.retention.models import Decision, QueueItem
from memgov.retention.queue import open_items
from tenants.actors import Actor
from tenants.models import User
from tenants.roles import Permission
from tenants.scope import current_tenant, locked

MAX_ITEMS = 10_000


class Obstacle(models.TextChoices):
    """Why a decision was not applied, where the cause is no `Guard`."""

    CLOSED = "closed", _("It was used, edited, protected or decided on since it was queued")
    SAME_APPROVER = "same_approver", _("The second approval must come from another person")
    ARCHIVE_FULL = "archive_full", _("The archive is full")


@dataclass
class Outcome:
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


def _open(item_ids: Sequence[UUID], outcome: Outcome) -> list[_Item]:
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
    """Carry the decision out at once, with every guard checked again under the lock."""
    if (decision == Decision.RECLASSIFY) != bool(ttl_class) or ttl_class == TtlClass.EPHEMERAL:
        raise InvalidError.of("ttl_class", "Give it, other than ephemeral, to reclassify only.")
    outcome = Outcome()
    with locked(actor.tenant):
        policy, now, to = current_policy(), timezone.now(), _destination(decision)
        items = _open(item_ids, outcome)
        assessed = assess([item.memory_id for item in items], policy, now)
        needs_two = decision == Decision.APPROVE and policy.second_approver
        for item in items:
            if obstacle := _obstacle(actor, item, assessed[item.memory_id], to, needs_two):
                outcome.stale[item.pk] = obstacle
        items = [item for item in items if item.pk not in outcome.stale]
        note_id = keep_note(note if items else "")

        if needs_two:
            first = [item for item in items if not item.first_approver]
            items = [item for item in items if item.first_approver]
            _update(first, first_approver=actor.principal)
            _record(actor, "review.first_approval", first, note_id)
            outcome.awaiting_second = [item.pk for item in first]
        if to == State.ARCHIVED:
            room = archive_room(current_tenant())
            outcome.stale |= {item.pk: Obstacle.ARCHIVE_FULL for item in items[room:]}
            items = items[:room]

        _update(items, decision=decision, decided_by=actor.id, decided_at=now)
        for before, alike in groupby(items, lambda item: ttl_class and item.ttl_class):
            classes = {"ttl_class": ttl_class} | ({"class_before": before} if before else {})
            _record(actor, "review.decided", list(alike), note_id, decision=decision, **classes)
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
    """Say whose turn it is. Any reviewer may still decide."""
    outcome = Outcome()
    with locked(actor.tenant) as tenant:
        reviewer = User.objects.filter(email=email.lower()).first() if email else None
        if email and not (reviewer and reviewer.has_perm(Permission.REVIEW, tenant)):
            raise InvalidError.of("reviewer", "No member with that address may review.")
        items = _open(item_ids, outcome)
        _update(items, assignee=reviewer)
        _record(actor, "review.assigned", items, None, user=reviewer and reviewer.pk)
        outcome.applied = [item.pk for item in items]
    return outcome
