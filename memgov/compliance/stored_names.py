"""Brings the names that an earlier release stored into their canonical form."""

from collections.abc import Callable
from itertools import count
from typing import Any

from memgov.audit.trail import record
from memgov.compliance.models import Alias
from memgov.core.inputs import NAME_LENGTH
from memgov.memories.lookups import find_subject, name_digest
from memgov.memories.models import Agent, Conversation, Subject, Task
from tenants.actors import Actor
from tenants.keyring import digest_as_spelt, former_digests, subject_digest
from tenants.models import NOT_CLOSED, ApiKey, FormerDigest, PendingUpgrade, Tenant
from tenants.names import canonical_name
from tenants.scope import locked

UPGRADE = "names"


def _free_name(name: str, is_taken: Callable[[str], object]) -> str:
    numbered = (f"{name[: NAME_LENGTH - 10]} ({number})" for number in count(2))
    return next(each for each in numbered if not is_taken(each))


def _rename(actor: Actor, subject: Subject) -> None:
    """Give a subject its canonical name. It keeps its hash, and so its keys, holds and history.

    If that name is taken, it gets a number and becomes the other's alias: an erasure, a hold or an
    export covers both, but neither is shown the other's memories.
    """
    name = canonical_name(subject.name)
    if twin := find_subject(name):
        name = _free_name(name, find_subject)
        Alias.objects.create(subject=twin, name=name, digest=subject.digest)
    FormerDigest.objects.update_or_create(
        of_name=digest_as_spelt(actor.tenant, name), defaults={"digest": subject.digest}
    )
    former_digests.cache_clear()
    subject.name = name
    subject.save(update_fields=["name"])
    record(actor, "name.normalized", subject_digest=subject.digest, numbered=bool(twin))


def _rename_all(actor: Actor, model: type[Agent | Conversation | Task]) -> None:
    """Give agents, conversations or tasks their canonical names, with a number if one is taken.

    Joining two would show each the other's memories.
    """
    names = dict(model.objects.order_by("pk").values_list("pk", "name").iterator())
    taken = set(names.values())
    for pk, stored in names.items():
        if (name := canonical_name(stored)) == stored:
            continue
        if numbered := name in taken:
            name = _free_name(name, taken.__contains__)
        taken.add(name)
        if model is Agent:
            ApiKey.objects.filter(tenant=actor.tenant, agent=stored).update(agent=name)
            model.objects.filter(pk=pk).update(name=name)
        else:
            model.objects.filter(pk=pk).update(name=name, digest=name_digest(name))
        details: dict[str, Any] = {model.__name__.lower(): pk, "numbered": numbered}
        record(actor, "name.normalized", **details)


def _normalize(tenant: Tenant) -> None:
    actor = Actor.system(tenant, "upgrade")
    with locked(tenant):
        for model in (Agent, Conversation, Task):
            _rename_all(actor, model)
        subjects = Subject.objects.filter(erased_at=None).order_by("pk").iterator()
        odd = [subject for subject in subjects if subject.name != canonical_name(subject.name)]
        for subject in odd:
            _rename(actor, subject)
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
