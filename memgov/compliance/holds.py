"""Legal holds, and keeping true the flags that every guard reads."""

from collections.abc import Collection, Iterable, Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from memgov.audit.trail import Entry, keep_note, record_all
from memgov.compliance import reach
from memgov.compliance.erasing import resume_waiting
from memgov.compliance.identity import identify, require_unbound
from memgov.compliance.models import HeldMemory, Hold
from memgov.memories.lookups import ensure_subjects
from memgov.memories.models import Memory, Subject
from memgov.memories.registry import among
from tenants.actors import Actor
from tenants.errors import InvalidError, NotFoundError
from tenants.keyring import subject_digest
from tenants.scope import current_tenant, locked


def holds_in_force() -> QuerySet[Hold]:
    return Hold.objects.filter(released_at=None)


def get_hold(hold_id: UUID) -> Hold:
    if hold := Hold.objects.select_related("subject").filter(pk=hold_id).first():
        return hold
    raise NotFoundError(f"There is no hold {hold_id}.")


def _memories_of(hold: Hold) -> QuerySet[Memory]:
    return Memory.objects.filter(pk__in=HeldMemory.objects.filter(hold=hold).values("memory"))


def _set_flags(hold: Hold) -> None:
    """Another hold may cover the same things."""
    for digest in hold.digests:
        held = holds_in_force().filter(digests__contains=[digest]).exists()
        Subject.objects.filter(digest=digest).update(held=held)
    covering = HeldMemory.objects.filter(memory=OuterRef("pk"), hold__released_at=None)
    _memories_of(hold).update(held=Exists(covering))


def _record(actor: Actor, action: str, hold: Hold, note: UUID | None = None) -> None:
    covered = _memories_of(hold).values_list("pk", "subject__digest")
    about: Iterable[tuple[UUID | None, str]]
    about = [(None, hold.digests[0])] if hold.digests else covered
    record_all(actor, [Entry(action, *each, note, {"hold": str(hold.pk)}) for each in about])


def place_hold(
    *, actor: Actor, reason: str, subject: str = "", memories: Sequence[UUID] = ()
) -> Hold:
    """A subject's hold covers its aliases and what is written later. Either kind covers backups,
    and what an erasure has hidden but not yet removed."""
    require_unbound(actor)
    if bool(subject) == bool(memories):
        raise InvalidError.of("subject", "Give either a subject or a list of memories.")
    with locked(actor.tenant):
        ids = set(Memory.objects.filter(pk__in=among(memories)).values_list("pk", flat=True))
        if unknown := set(memories) - ids:
            raise NotFoundError(f"There is no memory {min(unknown)}.")
        hold = Hold(reason=reason, placed_by=actor.id, memory_count=len(ids))
        if subject:
            identity = identify(subject)
            name, hold.digests = identity.names[0], identity.digests
            leaving = Subject.objects.filter(digest=hold.digests[0]).order_by("pk").last()
            hold.subject = leaving or ensure_subjects([name])[name]
        hold.save()
        HeldMemory.objects.bulk_create(HeldMemory(hold=hold, memory_id=pk) for pk in ids)
        _set_flags(hold)
        extend_holds_to_linked(hold.digests)
        _record(actor, "hold.placed", hold)
        return hold


def release_hold(*, actor: Actor, hold_id: UUID, note: str = "") -> Hold:
    """The erasures that waited for it finish by themselves."""
    require_unbound(actor)
    with locked(actor.tenant) as tenant:
        hold = get_hold(hold_id)
        if hold.released_at is None:
            hold.released_at, hold.released_by = timezone.now(), actor.id
            hold.save()
            _set_flags(hold)
            _record(actor, "hold.released", hold, keep_note(note))
            resume_waiting(tenant)
        return hold


def extend_holds_to_linked(digests: Sequence[str]) -> None:
    """A subject's hold also covers what an erasure of that subject would take from others."""
    for hold in holds_in_force().filter(digests__overlap=list(digests)) if digests else ():
        subjects = Subject.objects.filter(digest__in=hold.digests).values_list("pk", flat=True)
        linked = {pk for pk, _, own, _ in reach.survey(list(subjects), []) if not own}
        new = linked.difference(_memories_of(hold).values_list("pk", flat=True))
        HeldMemory.objects.bulk_create(HeldMemory(hold=hold, memory_id=pk) for pk in new)
        _set_flags(hold)


def extend_holds_to(names: Collection[str]) -> None:
    """Before a write: a held name may have no row yet, being an alias or a subject who returns."""
    named = {subject_digest(current_tenant(), name): name for name in names}
    covering = holds_in_force().filter(digests__overlap=list(named)) if named else ()
    if held := {digest for hold in covering for digest in hold.digests} & named.keys():
        ensure_subjects(named[digest] for digest in held)
        Subject.objects.filter(digest__in=held, held=False).update(held=True)
