"""A subject's aliases and restriction."""

from collections.abc import Sequence

from memgov.audit.trail import keep_note, record
from memgov.compliance.identity import aliases_of, identify, require_unbound
from memgov.compliance.models import Alias
from memgov.memories.lookups import ensure_subjects, find_subject
from memgov.memories.models import Subject
from memgov.memories.visibility import check_subject, knows_subject
from tenants.actors import Actor
from tenants.errors import NotFoundError
from tenants.keyring import subject_digest
from tenants.scope import current_tenant, locked


def get_subject(actor: Actor, name: str) -> Subject:
    check_subject(actor, name)
    if (subject := find_subject(name)) and knows_subject(actor, subject):
        return subject
    raise NotFoundError("There is no such subject.")


def ensure_subject(*, actor: Actor, name: str) -> Subject:
    """A restriction or a consent may come before the first memory."""
    if actor.is_bound:
        return get_subject(actor, name)
    with locked(actor.tenant):
        return ensure_subjects([name])[name]


def _restrict_each_name(name: str, restricted: bool) -> int:
    identity, tenant = identify(name), current_tenant()
    if restricted:
        # So that even the first write under an alias is refused.
        ensure_subjects(n for n in identity.names if subject_digest(tenant, n) in identity.digests)
    subjects = Subject.objects.filter(digest__in=identity.digests, erased_at=None)
    return subjects.exclude(restricted=restricted).update(restricted=restricted)


def set_aliases(*, actor: Actor, name: str, aliases: Sequence[str]) -> Subject:
    """Aliases serve erasures, holds, restrictions and exports. No search follows them."""
    require_unbound(actor)
    with locked(actor.tenant) as tenant:
        subject = get_subject(actor, name)
        wanted = [alias for alias in dict.fromkeys(aliases) if alias != name]
        if wanted != aliases_of(subject):
            Alias.objects.filter(subject=subject).delete()
            Alias.objects.bulk_create(
                Alias(subject=subject, name=alias, digest=subject_digest(tenant, alias))
                for alias in wanted
            )
            record(actor, "subject.aliases_set", subject_digest=subject.digest, count=len(wanted))
            if subject.restricted:
                _restrict_each_name(name, True)
        return subject


def set_restriction(*, actor: Actor, name: str, restricted: bool, note: str = "") -> Subject:
    require_unbound(actor)
    with locked(actor.tenant):
        subject = get_subject(actor, name)
        subject.restricted = restricted
        if _restrict_each_name(name, restricted):
            action = "subject.restricted" if restricted else "subject.unrestricted"
            record(actor, action, subject_digest=subject.digest, note=keep_note(note))
        return subject
