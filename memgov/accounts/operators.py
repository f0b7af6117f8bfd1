"""Who runs the installation. That grants nothing inside a tenant."""

from tenants.actors import Actor
from tenants.models import Tenant, User


def set_operator(*, user: User, operator: bool) -> None:
    user.is_operator = operator
    user.save(update_fields=["is_operator"])


def operator_id(user: User) -> str:
    return f"operator:{user.pk}"


def as_operator(user: User, tenant: Tenant) -> Actor:
    """So that a tenant's audit trail tells an operator from its own members."""
    return Actor(tenant, operator_id(user), operator_id(user))
