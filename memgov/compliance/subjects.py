"""A subject's aliases and restriction."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

from django.utils.translation import gettext as _

from memgov.audit.models import Event
from memgov.audit.trail import record, save_note
from memgov.compliance.hold_flags import (
    refresh_flags_for_names,
    refresh_restrictions,
    restrict_names,
)
from memgov.compliance.identity import aliases_of, identify, require_unbound
from memgov.compliance.models import Alias
from memgov.core.errors import ConflictError, NotFoundError
from memgov.knowledge.profiles.models import CurrentInterests
from memgov.memories.lookups import ensure_subject_of, ensure_subjects, find_subject, speaker_names
from memgov.memories.models import Subject
from memgov.memories.visibility import check_subject, knows_subject
from tenants.actors import Actor
from tenants.keyring import subject_digest
from tenants.names import canonical_name
from tenants.scope import current_tenant, locked


def get_subject(actor: Actor, name: str) -> Subject:
    check_subject(actor, name)
    if (subject := find_subject(name)) and knows_subject(actor, subject):
        return subject
    raise NotFoundError("There is no such subject.")


def ensure_subject(*, actor: Actor, name: str) -> Subject:
    """Get or create the subject, because a restriction or consent may precede the first memory."""
    if actor.is_bound:
        return get_subject(actor, name)
    with locked(actor.tenant):
        return ensure_subjects([name])[name]


def set_aliases(*, actor: Actor, name: str, aliases: Sequence[str]) -> Subject:
    """Replace the subject's aliases.

    They apply to erasures, holds, restrictions and exports, but not to searches.
    """
    require_unbound(actor)
    with locked(actor.tenant) as tenant:
        subject = get_subject(actor, name)
        wanted = [a for a in dict.fromkeys(map(canonical_name, aliases)) if a != subject.name]
        if wanted != aliases_of(subject):
            Alias.objects.filter(subject=subject).delete()
            Alias.objects.bulk_create(
                Alias(subject=subject, name=alias, digest=subject_digest(tenant, alias))
                for alias in wanted
            )
            record(actor, "subject.aliases_set", subject_digest=subject.digest, count=len(wanted))
            refresh_flags_for_names(actor, name)
            if Subject.objects.filter(digest__in=identify(name).digests, profiling=False).exists():
                set_profiling(actor=actor, name=name, profiling=False)
            subject.refresh_from_db(fields=["held", "restricted", "profiling"])
        return subject


def set_restriction(
    *, actor: Actor, name: str, restricted: bool, note: str = "", imported: bool = False
) -> Subject:
    """Restrict all that belongs to a person, or lift that.

    `imported` means that the restriction came from an imported file.
    """
    require_unbound(actor)
    with locked(actor.tenant):
        subject = get_subject(actor, name)
        subject.restricted = restricted
        identity = identify(name)
        if restrict_names(identity, restricted):
            action = "subject.restricted" if restricted else "subject.unrestricted"
            details: dict[str, Any] = {"imported": True} if imported else {}
            details["digests"] = identity.digests
            record(actor, action, subject_digest=subject.digest, note=save_note(note), **details)
        return subject


def set_profiling(*, actor: Actor, name: str, profiling: bool, note: str = "") -> Subject:
    """Record that a person objects to profiling under all their names, or no longer does."""
    require_unbound(actor)
    with locked(actor.tenant):
        subject, identity = get_subject(actor, name), identify(name)
        ensure_subjects(() if profiling else identity.own_names)
        change_profiling(actor, identity.digests, profiling, note)
        subject.profiling = profiling
        return subject


def change_profiling(actor: Actor, digests: Sequence[str], profiling: bool, note: str = "") -> None:
    """Turn profiling on or off for these subjects. The caller holds the lock."""
    subjects = Subject.objects.filter(digest__in=digests, erased_at=None)
    if subjects.exclude(profiling=profiling).update(profiling=profiling):
        CurrentInterests.objects.filter(subject__in=subjects).delete()
        details: dict[str, Any] = {"digests": list(digests), "profiling": profiling}
        record(
            actor, "profiling.changed", subject_digest=digests[0], note=save_note(note), **details
        )


def restore_restrictions(*, actor: Actor, digests: Collection[str]) -> None:
    """Restrict subjects again after a restore of the database, from their keyed hashes."""
    with locked(actor.tenant):
        for subject in map(ensure_subject_of, digests):
            if Subject.objects.filter(pk=subject.pk, restricted=False).update(restricted=True):
                record(actor, "subject.restricted", subject_digest=subject.digest)
                refresh_flags_for_names(actor, subject.name)
        refresh_restrictions()


def restricted_names(names: Collection[str]) -> set[str]:
    """Select the names that are under a restriction."""
    if not names:
        return set()
    named = {subject_digest(current_tenant(), name): name for name in names}
    subjects = Subject.objects.filter(digest__in=named, erased_at=None, restricted=True)
    return {named[digest] for digest in subjects.values_list("digest", flat=True)}


def restricted_speakers(speakers: Iterable[str]) -> set[str]:
    """Select the speakers who have the name of a restricted subject."""
    names = {speaker: speaker_names(speaker) for speaker in speakers}
    restricted = restricted_names(set().union(*names.values()))
    return {speaker for speaker, own in names.items() if own & restricted}


def check_not_restricted(names: Collection[str]) -> None:
    """Raise ConflictError if one of these names is under a restriction."""
    if restricted_names(names):
        raise ConflictError(_("This subject is restricted."), code="restricted")


def restricted_by_import(actor: Actor, name: str, since: datetime) -> bool:
    """Return whether the import that the actor began at `since` restricted this person."""
    events = Event.objects.filter(
        subject_digest__in=identify(name).digests, action="subject.restricted"
    )
    last: Event | None = events.order_by("sequence").last()
    return bool(last and last.data.get("imported") and last.actor == actor.id and last.at >= since)
