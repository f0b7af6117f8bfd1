"""Keeps the `held` and `restricted` flags up to date with what belongs to each person.

Guards and reads check only these flags. Code that gives a person another name or another linked
memory must call a function here, under the tenant's lock.
"""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from memgov.audit.trail import record
from memgov.compliance import erasure_scope
from memgov.compliance.erasure_scope import erasure_scope_of
from memgov.compliance.identity import Identity, identify
from memgov.compliance.models import HeldMemory, Hold
from memgov.core.personal_data import among
from memgov.memories.lookups import ensure_subjects, speaker_digests
from memgov.memories.models import Memory, Subject
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked


def holds_in_force() -> QuerySet[Hold]:
    return Hold.objects.filter(released_at=None)


def _restricted_subjects() -> QuerySet[Subject]:
    return Subject.objects.filter(restricted=True, erased_at=None)


def _linked_to(digests: Sequence[str]) -> set[UUID]:
    """Find the memories that need their own flag, because their subject's flag does not apply."""
    in_scope = erasure_scope_of(digests)
    return {*in_scope.linked, *in_scope.formerly_linked, *in_scope.spoken}


def refresh_hold(hold: Hold) -> None:
    """Flag all that a subject's hold covers now. A hold never covers less than it did."""
    Subject.objects.filter(digest__in=hold.digests, held=False).update(held=True)
    known = HeldMemory.objects.filter(hold=hold).values_list("memory", flat=True)
    new = list(_linked_to(hold.digests).difference(known))
    HeldMemory.objects.bulk_create(HeldMemory(hold=hold, memory_id=pk) for pk in new)
    Memory.objects.filter(pk__in=among(new)).update(held=True)


def refresh_restrictions() -> None:
    """Flag the memories that are linked to a restricted subject, and no others."""
    digests = list(_restricted_subjects().values_list("digest", flat=True))
    linked = among(list(_linked_to(digests)))
    Memory.objects.filter(restricted=True).exclude(pk__in=linked).update(restricted=False)
    Memory.objects.filter(restricted=False, pk__in=linked).update(restricted=True)


def restrict_names(identity: Identity, restricted: bool) -> int:
    """Set or lift the restriction under each of a person's names, and return how many changed."""
    if restricted:
        # Create the rows now, so that even the first write under an alias is rejected.
        ensure_subjects(identity.own_names)
    subjects = Subject.objects.filter(digest__in=identity.digests, erased_at=None)
    changed = subjects.exclude(restricted=restricted).update(restricted=restricted)
    if changed:
        refresh_restrictions()
    return changed


def extend_holds(actor: Actor, digests: Sequence[str]) -> None:
    """Extend each hold on one of a person's names to all of them."""
    for hold in holds_in_force().filter(digests__overlap=list(digests)) if digests else ():
        if new := [digest for digest in digests if digest not in hold.digests]:
            hold.digests = [*hold.digests, *new]
            hold.save(update_fields=["digests"])
            details: dict[str, Any] = {"hold": str(hold.pk), "digests": hold.digests}
            record(actor, "hold.extended", subject_digest=hold.digests[0], **details)
        refresh_hold(hold)


def refresh_flags_for_names(actor: Actor, name: str) -> None:
    """Extend a person's holds and restriction to every name that they now have."""
    identity = identify(name)
    extend_holds(actor, identity.digests)
    restricted = _restricted_subjects().filter(digest__in=identity.digests).exists()
    if restricted and restrict_names(identity, True):
        digests = list(identity.digests)
        record(actor, "subject.restriction_extended", subject_digest=digests[0], digests=digests)


def refresh_flags_for_memories(ids: Collection[UUID]) -> None:
    """Put memories whose links have just changed under the holds and restrictions that apply."""
    if not (ids and (holds_in_force().exists() or _restricted_subjects().exists())):
        return
    subject_ids = {subject for _, subject in erasure_scope.subjects_of_memories(list(ids))}
    digests = {
        *Subject.objects.filter(pk__in=subject_ids).values_list("digest", flat=True),
        *chain.from_iterable(map(speaker_digests, erasure_scope.speakers_of_memories(list(ids)))),
    }
    # Match by digest, not by flag: an edit may just have created the first row of a held alias.
    for hold in holds_in_force().filter(digests__overlap=list(digests)):
        refresh_hold(hold)
    if _restricted_subjects().filter(digest__in=digests).exists():
        refresh_restrictions()


def refresh_all_flags() -> None:
    """Refresh every hold and restriction. It runs at each start, as an upgrade may widen them."""
    for tenant in Tenant.objects.exclude(status=Tenant.Status.CLOSED).select_related("plan"):
        with locked(tenant):
            flagged = Subject.objects.filter(Q(held=True) | Q(restricted=True, erased_at=None))
            for name in set(flagged.values_list("name", flat=True)):
                refresh_flags_for_names(Actor.system(tenant, "start"), name)
            if _restricted_subjects().exists():
                refresh_restrictions()
