"""Registers the personal data in holds, aliases and requests, and the tables that hold none."""

from django.db.models import Q, QuerySet
from django.utils import timezone

from memgov.audit.models import Event, Note
from memgov.audit.trail import record
from memgov.compliance.closing.models import Closure
from memgov.compliance.identity import MASK, aliases_of
from memgov.compliance.models import (
    Alias,
    Erasure,
    ExportRelease,
    FormerLink,
    HeldMemory,
    Hold,
    LedgerEntry,
    Overlap,
    Receipt,
    ScrubRequest,
    TextMatch,
    Tombstone,
)
from memgov.core.jobs.models import Job, LastRun, Pulse
from memgov.core.personal_data import (
    Ids,
    Person,
    Store,
    SubjectStore,
    among,
    declare_impersonal,
    register,
    register_companions,
    register_rows,
    register_subject_rows,
)
from memgov.memories.policy.models import Policy
from memgov.notifications.notices.models import Notice
from memgov.search.models import EmbeddingModel, IndexStats
from tenants import models as tenants
from tenants.actors import Actor
from tenants.scope import current_tenant


def _holds_on_memories(ids: Ids) -> QuerySet[Hold]:
    items = HeldMemory.objects.filter(memory__in=among(ids))
    return Hold.objects.filter(pk__in=items.values("hold"), reason__isnull=False)


def _holds_on(person: Person) -> QuerySet[Hold]:
    by_name = Q(digests__overlap=list(person.digests), released_at__isnull=False)
    return Hold.objects.filter(Q(subject__in=person.ids) | by_name & Q(reason__isnull=False))


def _release_notes(person: Person) -> QuerySet[Note]:
    """Return the notes on released holds, the only notes written after an erasure began."""
    releases = Event.objects.filter(subject_digest__in=person.digests, action="hold.released")
    return Note.objects.filter(pk__in=releases.values("note"))


def _blank(holds: QuerySet[Hold]) -> int:
    """Clear the holds' subject and reason, and keep the record that they existed."""
    return holds.update(subject=None, reason="")


def _keys(person: Person) -> QuerySet[tenants.ApiKey]:
    keys = current_tenant().api_keys.filter(subject_digest__in=person.digests)
    return keys.filter(created_at__lte=person.erased_at).exclude(
        name=MASK, revoked_at__isnull=False
    )


def _revoke(keys: QuerySet[tenants.ApiKey]) -> int:
    """Revoke the keys and mask their names, because a person's key is often named after them."""
    for key in keys.filter(revoked_at=None):
        key.revoked_at = timezone.now()
        key.save(update_fields=["revoked_at"])
        record(Actor.system(current_tenant(), "erasure"), "key.revoked", key=str(key.pk))
    return keys.update(name=MASK)


register(
    Store(
        "hold_reasons",
        Hold,
        _holds_on_memories,
        lambda ids: _blank(_holds_on_memories(ids)),
        order=-10,
        purged=False,
    )
)
register_rows("hold_items", HeldMemory)
register_rows("concealments", Overlap)
register_rows("concealments", FormerLink)
register_subject_rows("concealments", FormerLink)
register_rows("export_releases", ExportRelease)
register_subject_rows("export_releases", ExportRelease)
register_rows("text_matches", TextMatch)
register_subject_rows("aliases", Alias, export=aliases_of)
register(SubjectStore("hold_reasons", Hold, _holds_on, _blank, kept_with_memories=True))
register(SubjectStore("notes", Note, _release_notes, kept_with_memories=True))
register(SubjectStore("api_keys", tenants.ApiKey, _keys, _revoke))
# A request drops its names when it closes. An owner's index stats go with its last entry.
register_companions(Erasure, IndexStats)
declare_impersonal(LedgerEntry, Receipt, ScrubRequest, Tombstone)

# The models of apps that cannot import the registry. Members are not subjects.
declare_impersonal(Job, LastRun, Pulse, Notice, Policy, EmbeddingModel)
declare_impersonal(
    tenants.InstanceKey,
    tenants.Grant,
    tenants.FormerDigest,
    tenants.PendingUpgrade,
    tenants.Membership,
    tenants.Plan,
    tenants.Tenant,
    tenants.TenantGroupPermission,
    tenants.TenantUserPermission,
    tenants.User,
)


declare_impersonal(Closure)
