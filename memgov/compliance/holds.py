"""Places and releases legal holds."""

from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from uuid import UUID

from django.db.models import Exists, Func, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from memgov.audit.trail import Entry, record_all, save_note
from memgov.compliance.erase import resume_waiting
from memgov.compliance.hold_flags import extend_holds, holds_in_force, refresh_hold
from memgov.compliance.identity import identify, normalize_name, require_unbound
from memgov.compliance.models import Alias, HeldMemory, Hold
from memgov.core.errors import InvalidError, NotFoundError
from memgov.core.personal_data import among
from memgov.memories.lookups import ensure_subject_of, ensure_subjects
from memgov.memories.models import Memory, Subject
from tenants.actors import Actor
from tenants.keyring import subject_digest
from tenants.scope import current_tenant, locked

RESTORED_REASON = "Placed again after a restore of the database, which lost its reason."


def get_hold(hold_id: UUID) -> Hold:
    if hold := Hold.objects.select_related("subject").filter(pk=hold_id).first():
        return hold
    raise NotFoundError(f"There is no hold {hold_id}.")


def _memories_of(hold: Hold) -> QuerySet[Memory]:
    return Memory.objects.filter(pk__in=HeldMemory.objects.filter(hold=hold).values("memory"))


def held_memories(hold: Hold) -> QuerySet[Memory]:
    """Query all that the hold covers, with backups and what awaits erasure."""
    subjects = Subject.objects.filter(digest__in=hold.digests).values_list("pk", flat=True)
    listed = HeldMemory.objects.filter(hold=hold).values_list("memory", flat=True)
    # Lists: with a subquery beside OR, PostgreSQL would scan every memory.
    return Memory.objects.filter(Q(subject__in=list(subjects)) | Q(pk__in=list(listed)))


def with_coverage(holds: QuerySet[Hold]) -> QuerySet[Hold]:
    """Add `covers_memories`: whether `held_memories` finds any, in one query for a whole list."""
    digests = Func(OuterRef("digests"), template="(SELECT unnest(%(expressions)s))")
    own = Memory.objects.filter(subject__digest__in=digests)
    listed = HeldMemory.objects.filter(hold=OuterRef("pk"))
    return holds.annotate(covers_memories=Exists(own) | Exists(listed))


def _similar_names(hold: Hold, name: str) -> list[str]:
    subjects = Subject.objects.filter(erased_at=None).exclude(digest__in=hold.digests)
    aliases = Alias.objects.filter(subject__in=subjects)
    names = [*subjects.values_list("name", flat=True), *aliases.values_list("name", flat=True)]
    close = get_close_matches(normalize_name(name), set(map(normalize_name, names)), cutoff=0.75)
    return [
        each for match in close for each in dict.fromkeys(names) if normalize_name(each) == match
    ]


def hold_warnings(hold: Hold) -> list[str]:
    """Warn of a subject's hold that covers no memory, since its name is probably misspelt."""
    if hold.subject is None or held_memories(hold).exists():
        return []
    warnings = [_("This hold covers nothing yet: no memory belongs to this subject.")]
    if similar := _similar_names(hold, hold.subject.name):
        warnings.append(_("Did you mean: %(names)s?") % {"names": ", ".join(similar)})
    return warnings


def _set_flags(hold: Hold) -> None:
    """Recompute the `held` flags of all that this hold covers. Another hold may cover them too."""
    for digest in hold.digests:
        held = holds_in_force().filter(digests__contains=[digest]).exists()
        Subject.objects.filter(digest=digest).update(held=held)
    covering = HeldMemory.objects.filter(memory=OuterRef("pk"), hold__released_at=None)
    _memories_of(hold).update(held=Exists(covering))


def _record(actor: Actor, action: str, hold: Hold, note: UUID | None = None) -> None:
    covered = _memories_of(hold).values_list("pk", "subject__digest")
    about: Iterable[tuple[UUID | None, str]]
    about = [(None, hold.digests[0])] if hold.digests else covered
    data = {"hold": str(hold.pk), **({"digests": hold.digests} if hold.digests else {})}
    record_all(actor, [Entry(action, *each, note, data) for each in about])


def place_hold(
    *, actor: Actor, reason: str, subject: str = "", memories: Sequence[UUID] = ()
) -> Hold:
    """Place a legal hold on a subject or on a list of memories.

    A subject's hold covers their aliases and what is written later. Both kinds cover backups, and
    what an erasure has hidden but not yet removed.
    """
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
            existing = Subject.objects.filter(digest=hold.digests[0]).order_by("pk").last()
            hold.subject = existing or ensure_subjects([name])[name]
        _activate(actor, hold, ids)
        return hold


def _activate(actor: Actor, hold: Hold, ids: Collection[UUID]) -> None:
    hold.save()
    HeldMemory.objects.bulk_create(HeldMemory(hold=hold, memory_id=pk) for pk in ids)
    _set_flags(hold)
    if hold.digests:
        refresh_hold(hold)
    _record(actor, "hold.placed", hold)


def restore_hold(
    *, actor: Actor, hold_id: UUID, digests: Sequence[str], memories: Sequence[UUID]
) -> None:
    """Place or extend a hold again after a restore of the database, from keyed hashes and ids."""
    with locked(actor.tenant):
        if hold := Hold.objects.filter(pk=hold_id).first():
            if hold.released_at is None:
                extend_holds(actor, [*hold.digests, *digests])
            return
        ids = list(Memory.objects.filter(pk__in=among(memories)).values_list("pk", flat=True))
        if digests or ids:
            hold = Hold(
                pk=hold_id, reason=RESTORED_REASON, placed_by=actor.id, memory_count=len(ids)
            )
            hold.digests = list(digests)
            hold.subject = ensure_subject_of(digests[0]) if digests else None
            _activate(actor, hold, ids)


def release_hold(*, actor: Actor, hold_id: UUID, note: str = "") -> Hold:
    """Release a hold, and resume the erasures that waited for it."""
    require_unbound(actor)
    with locked(actor.tenant) as tenant:
        hold = get_hold(hold_id)
        if hold.released_at is None:
            hold.released_at, hold.released_by = timezone.now(), actor.id
            hold.save()
            _set_flags(hold)
            _record(actor, "hold.released", hold, save_note(note))
            resume_waiting(tenant)
        return hold


def extend_holds_to(names: Collection[str]) -> None:
    """Create and flag the subjects of these names that a hold covers. Call it before a write.

    A held name may have no row yet, if it is an alias or a subject who returns after an erasure.
    """
    named = {subject_digest(current_tenant(), name): name for name in names}
    covering = holds_in_force().filter(digests__overlap=list(named)) if named else ()
    if held := {digest for hold in covering for digest in hold.digests} & named.keys():
        ensure_subjects(named[digest] for digest in held)
        Subject.objects.filter(digest__in=held, held=False).update(held=True)
