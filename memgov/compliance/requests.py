"""Records erasure requests, tracks their deadlines, and starts, defers, extends or refuses them."""

from calendar import SATURDAY, monthrange
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from memgov.audit.trail import record
from memgov.compliance.erase import advance, hide_erasure, record_for, start_erasure_job
from memgov.compliance.erasure_scope import (
    also_held,
    erasure_scope_of,
    linked_versions,
    memories_in_scope,
)
from memgov.compliance.hold_flags import extend_holds, refresh_flags_for_names
from memgov.compliance.identity import identify, require_unbound
from memgov.compliance.models import Erasure, Outcome, Regime, Stage
from memgov.compliance.receipts import issue_receipt
from memgov.compliance.tombstones import erased_memories
from memgov.core.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from memgov.core.formats import iso
from memgov.core.personal_data import Person, among, stores, subject_stores
from memgov.memories.models import Derivation, Memory
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import accessible_to, check_subject, not_hidden, owned_by
from memgov.notifications.notices.notify import notify
from memgov.retention.disposal import discard_memories, due
from memgov.retention.models import Backup
from tenants.actors import Actor
from tenants.keyring import subject_digest
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

EXTENDABLE = (Regime.GDPR, Regime.CCPA)
CCPA_DAYS = 45
CCPA_CONFIRMATION_DAYS = 10
PIPL_WORKING_DAYS = 15
# Days before the deadline, the nearest first.
REMINDERS = (1, 7)

DISCARD_CHUNK = 1000
MAX_MEMORIES_PER_ERASURE = 10_000


def _months_later(start: date, months: int) -> date:
    """Return the same day of a later month, or the last day of a shorter one."""
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    day = min(start.day, monthrange(year, month + 1)[1])
    return start.replace(year=year, month=month + 1, day=day)


def _working_days_later(day: date, days: int) -> date:
    """Count Monday to Friday. Public holidays count too, so the result is never too late."""
    while days:
        day += timedelta(1)
        days -= day.weekday() < SATURDAY
    return day


def _local_day(at: datetime) -> date:
    return at.astimezone(current_policy().zone).date()


def _end_of(day: date) -> datetime:
    return datetime.combine(day, time.max, current_policy().zone)


def deadline(regime: str, received_at: datetime, *, extended: bool = False) -> datetime:
    """Return the end of the last day to answer a request, in the tenant's time zone."""
    start = _local_day(received_at)
    if regime == Regime.GDPR:
        return _end_of(_months_later(start, 3 if extended else 1))
    if regime == Regime.CCPA:
        return _end_of(start + timedelta(CCPA_DAYS * (2 if extended else 1)))
    last = start + timedelta(current_policy().erasure_deadline_days)
    if regime == Regime.PIPL:
        last = min(last, _working_days_later(start, PIPL_WORKING_DAYS))
    return _end_of(last)


def confirmation_deadline(regime: str, received_at: datetime) -> datetime | None:
    """Return the deadline for confirming receipt of the request. Only CCPA has one."""
    if regime != Regime.CCPA:
        return None
    return _end_of(_working_days_later(_local_day(received_at), CCPA_CONFIRMATION_DAYS))


def _remind(requests: QuerySet[Erasure], field: str, due: str, overdue: str) -> None:
    now = timezone.now()
    today = _local_day(now)
    near = requests.filter(**{f"{field}__lte": _end_of(today + timedelta(max(REMINDERS)))})
    for erasure_id, due_at in near.values_list("pk", field):
        ahead = (days for days in REMINDERS if _local_day(due_at) <= today + timedelta(days))
        day, left = _local_day(due_at).isoformat(), 0 if due_at < now else next(ahead)
        kind = due if left else overdue
        notify(kind, f"{erasure_id} {day} {left}", erasure=str(erasure_id), due=day)


def remind_of_deadlines(tenant: Tenant) -> None:
    with locked(tenant):
        requests = Erasure.objects.filter(closed_at=None)
        _remind(requests, "due_at", "erasure_due", "erasure_overdue")
        unconfirmed = requests.filter(confirmed_at=None)
        _remind(unconfirmed, "confirm_by", "confirmation_due", "confirmation_overdue")


# Recording and deciding requests


@dataclass(frozen=True)
class _Target:
    names: list[str] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)
    memory_ids: list[UUID] = field(default_factory=list)
    subject_digest: str = ""


@dataclass(frozen=True)
class Preview:
    """What an erasure would cover now. Text matches are found only when it runs."""

    names: list[str]
    memories: int
    # Memories that are not the subject's own, but mention them or derive from an erased memory.
    linked: int
    held: int
    # Other memories that were linked to the subject before an edit. Their earlier versions are
    # erased.
    formerly_linked: int
    by_state: dict[str, int]
    stores: dict[str, int]


def erasures_of(actor: Actor) -> QuerySet[Erasure]:
    """Return the requests that the actor may see. A bound key sees only its own."""
    erasures = Erasure.objects.all()
    return erasures.filter(requested_by=actor.id) if actor.is_bound else erasures


def get_erasure(actor: Actor, erasure_id: UUID) -> Erasure:
    if erasure := erasures_of(actor).filter(pk=erasure_id).first():
        return erasure
    raise NotFoundError(f"There is no erasure {erasure_id}.")


def _existing_ids(memories: QuerySet[Memory], ids: Sequence[UUID]) -> set[UUID]:
    return set(memories.filter(pk__in=among(ids)).values_list("pk", flat=True))


def _check_memories(actor: Actor, ids: Sequence[UUID]) -> None:
    if actor.is_bound:
        known = _existing_ids(accessible_to(actor), ids)
        if known - _existing_ids(not_hidden().filter(owned_by(actor)), ids):
            raise ForbiddenError("This key may erase only the memories of its subject and agent.")
    else:
        # A purged memory may have left derivatives, and a repeated request is not an error.
        sources = Derivation.objects.filter(source__in=among(ids)).values_list("source", flat=True)
        known = _existing_ids(Memory.objects.all(), ids) | set(sources) | erased_memories(ids)
    if unknown := set(ids) - known:
        raise NotFoundError(f"There is no memory {min(unknown)}.")


def _target(actor: Actor, subject: str, aliases: Sequence[str], ids: Sequence[UUID]) -> _Target:
    if bool(subject) == bool(ids):
        raise InvalidError.of("subject", "Give either a subject or a list of memories.")
    if aliases and not subject:
        raise InvalidError.of("aliases", "Aliases go with a subject.")
    if ids:
        _check_memories(actor, ids)
        return _Target(memory_ids=list(dict.fromkeys(ids)))
    if not actor.is_bound:
        identity = identify(subject, aliases)
        return _Target(identity.names, identity.digests, subject_digest=identity.digests[0])
    check_subject(actor, subject)
    if aliases:
        raise ForbiddenError("A bound key may not give aliases.")
    digest = subject_digest(actor.tenant, subject)
    own = accessible_to(actor).filter(owned_by(actor), subject__digest=digest)
    return _Target(memory_ids=list(own.values_list("pk", flat=True)), subject_digest=digest)


def preview_erasure(
    *, actor: Actor, subject: str = "", aliases: Sequence[str] = (), memories: Sequence[UUID] = ()
) -> Preview:
    with tenant_scope(actor.tenant):
        target = _target(actor, subject, aliases, memories)
        in_scope = erasure_scope_of(target.digests, target.memory_ids)
        person = Person(in_scope.subjects, target.digests, timezone.now())
        in_scope_memories = memories_in_scope(in_scope.subjects, target.memory_ids)
        named, kept = set(target.memory_ids), set(also_held())
        removable = [m.id for m in in_scope_memories if not (m.held or m.id in kept)]
        counts: Counter[str] = Counter()
        for store in stores():
            counts[store.name] += store.of_memories(removable).count()
        for subject_store in subject_stores() if target.digests else ():
            of_person = subject_store.of_person(person).count()
            # A row that is found both ways counts once.
            counts[subject_store.name] = max(counts[subject_store.name], of_person)
        del counts["concealments"]
        counts["versions"] += linked_versions(in_scope.former_links).count()
        return Preview(
            names=target.names,
            memories=len(in_scope_memories),
            linked=sum(not own and pk not in named for pk, _, own, _ in in_scope_memories),
            held=len(in_scope_memories) - len(removable),
            formerly_linked=len(in_scope.formerly_linked),
            by_state=dict(Counter(state for _, state, _, _ in in_scope_memories)),
            stores=dict(+counts),
        )


def _hide(actor: Actor, erasure: Erasure) -> None:
    erasure.started_by = actor.id
    extend_holds(actor, erasure.digests)
    hide_erasure(erasure, digests=erasure.digests, ids=erasure.memory_ids)
    erasure.memory_ids = []
    record_for(actor, "erasure.started", erasure, found=erasure.found)


def _receive(
    actor: Actor, target: _Target, regime: str, received_at: datetime | None, reference: str
) -> Erasure:
    received_at = received_at or timezone.now()
    erasure = Erasure.objects.create(
        **vars(target),
        regime=regime,
        requested_by=actor.id,
        reference=reference,
        received_at=received_at,
        due_at=deadline(regime, received_at),
        confirm_by=confirmation_deadline(regime, received_at),
    )
    record_for(actor, "erasure.requested", erasure, regime=regime, due_at=iso(erasure.due_at))
    return erasure


def undecided_requests(digests: Sequence[str]) -> QuerySet[Erasure]:
    """Query a person's requests that are recorded, and neither carried out nor refused yet."""
    recorded = Erasure.objects.filter(closed_at=None, stage=Stage.RECEIVED)
    return recorded.filter(digests__overlap=list(digests)).order_by("received_at", "pk")


def _start(actor: Actor, erasure: Erasure, aliases: Sequence[str] = ()) -> None:
    if erasure.names:
        # Aliases may have been added since it was received.
        identity = identify(erasure.names[0], [*erasure.names[1:], *aliases])
        erasure.names, erasure.digests = identity.names, identity.digests
    _hide(actor, erasure)
    start_erasure_job(erasure)


def request_erasure(
    *,
    actor: Actor,
    subject: str = "",
    aliases: Sequence[str] = (),
    memories: Sequence[UUID] = (),
    regime: str = Regime.USER,
    received_at: datetime | None = None,
    reference: str = "",
    start: bool = True,
) -> Erasure:
    """Record a request and hide its memories. Without `start` it is only recorded.

    A subject's undecided requests are carried out too. The earliest is returned in place of a new
    one, unless the new one is under another law.
    """
    with locked(actor.tenant):
        target = _target(actor, subject, aliases, memories)
        if not start:
            erasure = _receive(actor, target, regime, received_at, reference)
            if target.names:
                refresh_flags_for_names(actor, subject)
            return erasure
        requests = list(undecided_requests(target.digests)) if target.digests else []
        same = [request for request in requests if regime in (Regime.USER, request.regime)]
        if same:
            erasure = same[0]
            references = dict.fromkeys(filter(None, [erasure.reference, reference]))
            erasure.reference = "; ".join(references)
        else:
            erasure = _receive(actor, target, regime, received_at, reference)
        for request in dict.fromkeys([erasure, *requests]):
            _start(actor, request, target.names)
        return erasure


def erase_memory(*, actor: Actor, memory_id: UUID) -> Erasure:
    """Erase one memory synchronously. A job takes over only if thousands derive from it."""
    with locked(actor.tenant):
        if not _existing_ids(not_hidden(), [memory_id]):
            raise NotFoundError(f"There is no memory {memory_id}.")
        _check_memories(actor, [memory_id])
        digest = Memory.objects.values_list("subject__digest", flat=True).get(pk=memory_id)
        target = _Target(memory_ids=[memory_id], subject_digest=digest or "")
        erasure = _receive(actor, target, Regime.USER, None, "")
        _hide(actor, erasure)
        if not advance(erasure):
            start_erasure_job(erasure)
        return erasure


def _undecided(actor: Actor, erasure_id: UUID) -> Erasure:
    require_unbound(actor)
    erasure = get_erasure(actor, erasure_id)
    if erasure.stage != Stage.RECEIVED:
        raise ConflictError("This request was already carried out or refused.", code="wrong_state")
    return erasure


def start_erasure(*, actor: Actor, erasure_id: UUID) -> Erasure:
    with locked(actor.tenant):
        erasure = _undecided(actor, erasure_id)
        _start(actor, erasure)
        return erasure


def confirm_request(*, actor: Actor, erasure_id: UUID) -> Erasure:
    """Record that the subject was told that their request arrived. A repeat changes nothing."""
    require_unbound(actor)
    with locked(actor.tenant):
        erasure = get_erasure(actor, erasure_id)
        if erasure.confirmed_at is None:
            erasure.confirmed_at = timezone.now()
            erasure.save(update_fields=["confirmed_at"])
            record_for(actor, "erasure.confirmed", erasure)
        return erasure


def refuse_erasure(*, actor: Actor, erasure_id: UUID, reason: str) -> Erasure:
    with locked(actor.tenant):
        erasure = _undecided(actor, erasure_id)
        erasure.stage, erasure.outcome = Stage.CLOSED, Outcome.REFUSED
        erasure.refusal_reason, erasure.closed_at = reason, timezone.now()
        erasure.names, erasure.memory_ids = [], []
        erasure.save()
        record_for(actor, "erasure.refused", erasure)
        issue_receipt(actor, erasure)
        return erasure


def why_not_extendable(erasure: Erasure) -> str:
    """Return why the deadline cannot be extended, or "" if it can."""
    if erasure.regime not in EXTENDABLE:
        return "Only a GDPR or CCPA deadline can be extended."
    if erasure.closed_at:
        return "This request is closed."
    if erasure.extended_at:
        return "A deadline can be extended only once."
    return "A deadline that has passed cannot be extended." if erasure.overdue else ""


def extend_deadline(*, actor: Actor, erasure_id: UUID, reason: str) -> Erasure:
    require_unbound(actor)
    with locked(actor.tenant):
        erasure = get_erasure(actor, erasure_id)
        if cause := why_not_extendable(erasure):
            raise ConflictError(cause, code="not_extendable")
        erasure.due_at = deadline(erasure.regime, erasure.received_at, extended=True)
        erasure.extended_at, erasure.extension_reason = timezone.now(), reason
        erasure.save()
        record_for(actor, "erasure.extended", erasure, due_at=iso(erasure.due_at))
        return erasure


def discard_then_erase(*, actor: Actor, memories: QuerySet[Memory]) -> int:
    """Delete memories atomically, to be erased when their backups expire, and return the count.

    This is for a request that may be a mistake, such as a client's "delete all". Restoring a memory
    removes its backup, which cancels the erasure.
    """
    with locked(actor.tenant):
        ids = list(memories.values_list("pk", flat=True))
        for start in range(0, len(ids), DISCARD_CHUNK):
            chunk = ids[start : start + DISCARD_CHUNK]
            discard_memories(actor=actor, ids=chunk)
            Backup.objects.filter(memory__in=chunk).update(to_erase=True)
        if ids:
            record(actor, "erasure.deferred", count=len(ids))
        return len(ids)


def erase_expired_backups(tenant: Tenant) -> None:
    """Erase the memories from `discard_then_erase` whose backups have expired."""
    with tenant_scope(tenant):
        expired = due(current_policy(), timezone.now(), to_erase=True)
        waiting = expired.exists()
    while waiting:
        with locked(tenant):
            ids = list(expired.values_list("memory", flat=True)[:MAX_MEMORIES_PER_ERASURE])
            if ids:
                request_erasure(actor=Actor.system(tenant, "backups"), memories=ids)
            waiting = len(ids) == MAX_MEMORIES_PER_ERASURE
