"""Manages a tenant's members. A role is a set of django-guardian grants on the tenant."""

import secrets

from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _
from guardian.shortcuts import assign_perm

from memgov.accounts.keys import keys_of, revoke_key, take_over_key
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
from tenants.models import Membership, TenantUserPermission, User
from tenants.roles import ROLE_PERMISSIONS, Permission, Role
from tenants.scope import locked


def create_user(email: str, password: str) -> User:
    user = User(email=email)
    user.set_password(password)
    with as_invalid_input():
        user.full_clean()
    user.save()
    return user


def ensure_user(email: str) -> tuple[User, str | None]:
    """Get or create the user with this address. Also return the password of a new user."""
    email = email.strip().lower()
    if user := User.objects.filter(email=email).first():
        return user, None
    password = secrets.token_urlsafe(15)
    try:
        with transaction.atomic():
            return create_user(email, password), password
    except IntegrityError:
        # Another transaction, such as the one that loads the demo, created the user meanwhile.
        return User.objects.get(email=email), None


def check_may_appoint_owners(actor: Actor) -> None:
    user = actor.user
    if actor.key or (user and not user.has_perm(Permission.CLOSE_TENANT, actor.tenant)):
        raise ForbiddenError(_("Only an owner can appoint or remove an owner."))


def _check_ownership(actor: Actor, current: Membership | None, role: str | None) -> None:
    was_owner = current is not None and current.role == Role.OWNER
    if was_owner == (role == Role.OWNER):
        return
    check_may_appoint_owners(actor)
    if was_owner and actor.tenant.memberships.filter(role=Role.OWNER).count() == 1:
        raise ConflictError(_("Appoint another owner first."), code="last_owner")


def _end_delegated_access(actor: Actor, user: User, role: str | None, keep_keys: bool) -> None:
    """Revoke or transfer the keys, and withdraw the invitations, that the new role cannot make."""
    member, permissions = (
        Actor.of_user(actor.tenant, user),
        ROLE_PERMISSIONS.get(role or "", frozenset()),
    )
    invitations = Invitation.objects.filter(invited_by=member.id)
    if Permission.MANAGE_ACCESS in permissions:
        lapsed = invitations.none() if role == Role.OWNER else invitations.filter(role=Role.OWNER)
    else:
        lapsed = invitations
        for key in keys_of(member):
            if keep_keys and actor.principal == member.principal:
                raise ConflictError(_("Another admin has to take over your keys."))
            (take_over_key if keep_keys else revoke_key)(actor=actor, key_id=key.pk)
    for invitation in lapsed:
        record(actor, "invitation.withdrawn", invitation=str(invitation.pk))
        invitation.delete()


def grant_role(actor: Actor, user: User, role: str) -> Membership:
    """Give the user a role. The caller holds the tenant's lock and has checked the permission."""
    tenant = actor.tenant
    membership, added = tenant.memberships.update_or_create(user=user, defaults={"role": role})
    TenantUserPermission.objects.filter(user=user, content_object=tenant).delete()
    for permission in ROLE_PERMISSIONS[role]:
        assign_perm(permission.value, user, tenant)
    record(actor, "member.added" if added else "member.role_changed", user=user.pk, role=role)
    return membership


def end_membership(actor: Actor, membership: Membership) -> None:
    """Remove a member. The caller holds the tenant's lock and has checked that this is allowed."""
    user = membership.user
    membership.delete()
    TenantUserPermission.objects.filter(user=user, content_object=actor.tenant).delete()
    record(actor, "member.removed", user=user.pk)


def set_role(*, actor: Actor, user: User, role: str, keep_keys: bool = False) -> Membership:
    """Add the user to the tenant, or change their role there.

    If the role cannot make keys, the user's keys are revoked or, with `keep_keys`, pass to the
    actor.
    """
    if role not in ROLE_PERMISSIONS:
        raise InvalidError.of("role", f"Choose one of {', '.join(Role.values)}.")
    with locked(actor.tenant) as tenant:
        _check_ownership(actor, tenant.memberships.filter(user=user).first(), role)
        _end_delegated_access(actor, user, role, keep_keys)
        return grant_role(actor, user, role)


def remove_member(*, actor: Actor, user: User, keep_keys: bool = False) -> None:
    """Remove a member. Their keys are revoked or, with `keep_keys`, pass to the actor."""
    with locked(actor.tenant) as tenant:
        membership = tenant.memberships.filter(user=user).first()
        if membership is None:
            raise NotFoundError(_("That user is no member of this tenant."))
        _check_ownership(actor, membership, None)
        _end_delegated_access(actor, user, None, keep_keys)
        end_membership(actor, membership)
