"""Brings the subjects' names that an earlier release stored into their canonical form."""

from itertools import count

from memgov.audit.trail import record
from memgov.compliance.models import Alias
from memgov.core.inputs import NAME_LENGTH
from memgov.memories.lookups import find_subject
from memgov.memories.models import Subject
from tenants.actors import Actor
from tenants.keyring import digest_as_spelt, former_digests, subject_digest
from tenants.models import NOT_CLOSED, FormerDigest, PendingUpgrade, Tenant
from tenants.names import canonical_name
from tenants.scope import locked

UPGRADE = "names"


def _free_name(name: str) -> str:
    numbered = (f"{name[: NAME_LENGTH - 10]} ({number})" for number in count(2))
    return next(each for each in numbered if not find_subject(each))


def _rename(actor: Actor, subject: Subject) -> None:
    """Give a subject its canonical name. It keeps its hash, and so its keys, holds and history.

    If that name is taken, it gets a number and becomes the other's alias: an erasure, a hold or an
    export covers both, but neither is shown the other's memories.
    """
    name = canonical_name(subject.name)
    if twin := find_subject(name):
        name = _free_name(name)
        Alias.objects.create(subject=twin, name=name, digest=subject.digest)
    FormerDigest.objects.update_or_create(
        of_name=digest_as_spelt(actor.tenant, name), defaults={"digest": subject.digest}
    )
    former_digests.cache_clear()
    subject.name = name
    subject.save(update_fields=["name"])
    record(actor, "name.normalized", subject_digest=subject.digest, numbered=bool(twin))


def _normalize(tenant: Tenant) -> None:
    with locked(tenant):
        subjects = Subject.objects.filter(erased_at=None).order_by("pk").iterator()
        odd = [subject for subject in subjects if subject.name != canonical_name(subject.name)]
        for subject in odd:
            _rename(Actor.system(tenant, "upgrade"), subject)
        renamed = {subject.digest: subject.name for subject in odd}
        for alias in Alias.objects.select_related("subject"):
            name = renamed.get(alias.digest) or canonical_name(alias.name)
            digest = subject_digest(tenant, name)
            if (name, digest) == (alias.name, alias.digest):
                continue
            others = Alias.objects.filter(subject=alias.subject).exclude(pk=alias.pk)
            if digest == alias.subject.digest or others.filter(digest=digest).exists():
                alias.delete()
            else:
                alias.name, alias.digest = name, digest
                alias.save(update_fields=["name", "digest"])


def normalize_stored_names() -> None:
    """Normalise every tenant's names, once. A run that was cut short is safe to repeat."""
    pending = PendingUpgrade.objects.filter(name=UPGRADE)
    former_digests.cache_clear()
    if pending.exists():
        for tenant in Tenant.objects.filter(status__in=NOT_CLOSED).select_related("plan"):
            _normalize(tenant)
        pending.delete()
    former_digests()
