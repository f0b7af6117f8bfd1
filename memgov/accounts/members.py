"""Who belongs to a tenant. A role is a set of django-guardian grants on the tenant."""

import secrets

from guardian.shortcuts import assign_perm

from memgov.audit.trail import record
from tenants.actors import Actor
from tenants.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from tenants.models import Membership, TenantUserPermission, User
from tenants.roles import ROLE_PERMISSIONS, Permission, Role
from tenants.scope import locked
from tenants.validation import as_invalid_input


def ensure_user(email: str) -> tuple[User, str | None]:
    """The user with this address, and the generated password if the user is new."""
    email = email.strip().lower()
    if user := User.objects.filter(email=email).first():
        return user, None
    user, password = User(email=email), secrets.token_urlsafe(15)
    user.set_password(password)
    with as_invalid_input():
        user.full_clean()
    user.save()
    return user, password


def _check_ownership(actor: Actor, current: Membership | None, role: str | None) -> None:
    was_owner = current is not None and current.role == Role.OWNER
    if was_owner == (role == Role.OWNER):
        return
    user = actor.user
    if actor.key or (user and not user.has_perm(Permission.CLOSE_TENANT, actor.tenant)):
        raise ForbiddenError("Only an owner can appoint or remove an owner.")
    if was_owner and actor.tenant.memberships.filter(role=Role.OWNER).count() == 1:
        raise ConflictError("Appoint another owner first.", code="last_owner")


def set_role(*, actor: Actor, user: User, role: str) -> Membership:
    """Add the user to the tenant, or change their role there."""
    if role not in ROLE_PERMISSIONS:
        raise InvalidError.of("role", f"Choose one of {', '.join(Role.values)}.")
    with locked(actor.tenant) as tenant:
        _check_ownership(actor, tenant.memberships.filter(user=user).first(), role)
        membership, added = tenant.memberships.update_or_create(user=user, defaults={"role": role})
        TenantUserPermission.objects.filter(user=user, content_object=tenant).delete()
        for permission in ROLE_PERMISSIONS[role]:
            assign_perm(permission.value, user, tenant)
        record(actor, "member.added" if added else "member.role_changed", user=user.pk, role=role)
        return membership


def remove_member(*, actor: Actor, user: User) -> None:
    with locked(actor.tenant) as tenant:
        membership = tenant.memberships.filter(user=user).first()
        if membership is None:
            raise NotFoundError("That user is no member of this tenant.")
        _check_ownership(actor, membership, None)
        membership.delete()
        TenantUserPermission.objects.filter(user=user, content_object=tenant).delete()
        record(actor, "member.removed", user=user.pk)
