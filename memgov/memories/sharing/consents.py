"""Gives and revokes consents. They take effect in `memories.visibility`, at the next read."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.contrib.auth.models import Group, Permission
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from memgov.audit.trail import record, save_note
from memgov.core.errors import ForbiddenError, InvalidError, NotFoundError
from memgov.core.formats import iso
from memgov.memories.lookups import ensure_agents
from memgov.memories.models import Subject
from memgov.memories.sharing.models import Consent
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.names import canonical_name
from tenants.scope import current_tenant, locked

MAX_CONSENTS = 100


def groups_of(tenant: Tenant) -> QuerySet[Group]:
    return Group.objects.filter(name__startswith=f"sharing:{tenant.uid}:")


def all_consents() -> QuerySet[Consent]:
    """Return the tenant's current consents. `content_object` is the subject."""
    rows: QuerySet[Consent] = Consent.unfiltered.filter(
        tenant=current_tenant(), content_object__erased_at=None
    )
    return rows.select_related("content_object", "from_agent", "to_agent").order_by("pk")


def consents_of(subject: Subject) -> list[dict[str, Any]]:
    return [
        {
            "from_agent": consent.from_agent.name,
            "to_agent": consent.to_agent.name,
            "given_at": iso(consent.given_at),
            "given_by": consent.given_by,
        }
        for consent in all_consents().filter(content_object=subject)
    ]


def _check_may_decide(actor: Actor, subject: Subject) -> None:
    if actor.agent:
        raise ForbiddenError("A key that is bound to an agent cannot change consents.")
    if actor.subject_digest not in ("", subject.digest):
        raise ForbiddenError("This key is bound to another subject.")


def _record(actor: Actor, action: str, consent: Consent, note: str) -> None:
    record(
        actor,
        action,
        subject_digest=consent.content_object.digest,
        note=save_note(note),
        from_agent=consent.from_agent_id,
        to_agent=consent.to_agent_id,
    )


def give_consent(
    *, actor: Actor, subject: Subject, from_agent: str, to_agent: str, note: str = ""
) -> Consent:
    """Let `to_agent` read, but not change, what `from_agent` remembers of the subject."""
    _check_may_decide(actor, subject)
    if canonical_name(from_agent) == canonical_name(to_agent):
        raise InvalidError.of("to_agent", _("Name two different agents."))
    with locked(actor.tenant) as tenant:
        if not Subject.objects.filter(pk=subject.pk, erased_at=None).exists():
            raise NotFoundError(_("This subject has been erased."))
        agents = ensure_agents([from_agent, to_agent])
        writer, reader = agents[from_agent], agents[to_agent]
        name = f"sharing:{tenant.uid}:{writer.pk}:{reader.pk}"
        consent: Consent
        consent, is_new = Consent.unfiltered.get_or_create(
            content_object=subject,
            group=Group.objects.get_or_create(name=name)[0],
            permission=Permission.objects.get_by_natural_key("view_subject", "memories", "subject"),
            defaults={"from_agent": writer, "to_agent": reader, "given_by": actor.id},
        )
        if is_new:
            if all_consents().filter(content_object=subject).count() > MAX_CONSENTS:
                raise InvalidError(_("A subject can have at most %d consents.") % MAX_CONSENTS)
            _record(actor, "consent.given", consent, note)
        return consent


def revoke_consent(*, actor: Actor, consent_id: int, note: str = "") -> None:
    with locked(actor.tenant):
        consent = all_consents().filter(pk=consent_id).first()
        if consent is None:
            raise NotFoundError(_("There is no such consent in force."))
        _check_may_decide(actor, consent.content_object)
        _record(actor, "consent.revoked", consent, note)
        consent.delete()


def set_consents(*, actor: Actor, subject: Subject, consents: Iterable[Mapping[str, Any]]) -> None:
    """Make these the subject's consents: give the new ones, and revoke all others."""
    _check_may_decide(actor, subject)
    wanted = {(consent["from_agent"], consent["to_agent"]): consent for consent in consents}
    with locked(actor.tenant):
        for existing in all_consents().filter(content_object=subject):
            if wanted.pop((existing.from_agent.name, existing.to_agent.name), None) is None:
                revoke_consent(actor=actor, consent_id=existing.pk)
        for (writer, reader), consent in wanted.items():
            note = consent.get("note", "")
            give_consent(
                actor=actor, subject=subject, from_agent=writer, to_agent=reader, note=note
            )
