"""Invitations to join a tenant by a single-use link. Only a hash of the token is stored."""

import logging
import secrets
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.core.mail import send_mail
from django.utils import timezone
from django.utils.translation import gettext as _

from memgov.accounts.keys import hash_secret
from memgov.accounts.members import check_may_appoint_owners, create_user, grant_role
from memgov.accounts.models import Invitation
from memgov.audit.trail import record
from memgov.core.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    as_invalid_input,
)
from tenants.actors import Actor
from tenants.models import Tenant, User
from tenants.roles import Role
from tenants.scope import locked

logger = logging.getLogger(__name__)

LIFETIME = timedelta(days=7)


def invite(*, actor: Actor, email: str, role: str) -> tuple[Invitation, str]:
    """Create an invitation, and return it with its token.

    An earlier invitation to the same address stops working.
    """
    email, token = email.strip().lower(), secrets.token_urlsafe(32)
    if role not in Role.values:
        raise InvalidError.of("role", f"Choose one of {', '.join(Role.values)}.")
    with as_invalid_input():
        User(email=email).clean_fields(exclude=["password"])
    with locked(actor.tenant) as tenant:
        if role == Role.OWNER:
            check_may_appoint_owners(actor)
        if tenant.memberships.filter(user__email=email).exists():
            raise InvalidError.of("email", _("This person is a member already."))
        for earlier in Invitation.objects.all():
            if earlier.email == email:
                withdraw_invitation(actor=actor, invitation_id=earlier.pk)
        invitation = Invitation.objects.create(
            email=email,
            role=role,
            token_hash=hash_secret(token),
            invited_by=actor.id,
            expires_at=timezone.now() + LIFETIME,
        )
        record(actor, "invitation.created", invitation=str(invitation.pk), role=role)
    return invitation, token


def is_unused(tenant: Tenant) -> bool:
    """Return whether the tenant is unused, so that its first owner sees nobody else's data."""
    in_use = tenant.memory_count or tenant.memberships.exists() or tenant.api_keys.exists()
    return tenant.status == Tenant.Status.ACTIVE and not in_use


def invite_first_owner(*, actor: Actor, email: str) -> tuple[Invitation, str]:
    """Invite the owner of an unused tenant.

    This is all that an operator may do about members, because more would give access to content.
    """
    with locked(actor.tenant) as tenant:
        if not is_unused(tenant):
            raise ForbiddenError(_("This tenant is in use. Only its own admins can invite."))
        for earlier in Invitation.objects.all():
            withdraw_invitation(actor=actor, invitation_id=earlier.pk)
        return invite(actor=actor, email=email, role=Role.OWNER)


def withdraw_invitation(*, actor: Actor, invitation_id: UUID) -> None:
    with locked(actor.tenant):
        invitation = Invitation.objects.filter(pk=invitation_id).first()
        if invitation is None:
            raise NotFoundError(_("That invitation was accepted or withdrawn already."))
        if invitation.role == Role.OWNER:
            check_may_appoint_owners(actor)
        invitation.delete()
        record(actor, "invitation.withdrawn", invitation=str(invitation_id))


def find_invitation(token: str) -> Invitation:
    in_force = Invitation.objects.filter(expires_at__gt=timezone.now())
    if invitation := in_force.filter(token_hash=hash_secret(token)).first():
        return invitation
    raise NotFoundError(_("This link was used, withdrawn or has expired. Ask for a new one."))


def accept_invitation(
    *, tenant: Tenant, token: str, user: User | None = None, password: str = ""
) -> User:
    """Join the tenant as the signed-in `user`, or else as a new user with this password."""
    with locked(tenant):
        invitation = find_invitation(token)
        if tenant.status != Tenant.Status.ACTIVE:
            raise ConflictError(_("Nothing can be changed while the tenant is not active."))
        if user is None:
            user = create_user(invitation.email, password)
        elif user.email != invitation.email:
            raise ForbiddenError(_("This invitation is for another address."))
        actor = Actor.of_user(tenant, user)
        record(actor, "invitation.accepted", invitation=str(invitation.pk))
        if not tenant.memberships.filter(user=user).exists():
            grant_role(actor, user, invitation.role)
        invitation.delete()
        return user


def mail_invitation(tenant: Tenant, invitation: Invitation, link: str) -> bool:
    """E-mail the invitation, and return whether it was sent.

    No job sends it, because a job would have to store the token.
    """
    if not settings.EMAIL_HOST:
        return False
    params = {
        "tenant": tenant.name,
        "role": invitation.get_role_display(),
        "days": LIFETIME.days,
    }
    subject = _("Your invitation to %(tenant)s") % {"tenant": tenant.slug}
    text = _(
        "You are invited to join %(tenant)s in memgov, in the role %(role)s. "
        "This link works once, within %(days)s days:"
    )
    try:
        send_mail(f"[memgov] {subject}", f"{text % params}\n\n{link}\n", None, [invitation.email])
    except OSError:
        logger.exception("Invitation %s could not be mailed.", invitation.pk)
        return False
    return True
