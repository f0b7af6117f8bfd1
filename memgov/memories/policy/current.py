from functools import lru_cache
from uuid import UUID

from django.conf import settings

from memgov.memories.policy.models import Policy
from tenants.models import Tenant
from tenants.scope import current_tenant, tenant_scope


@lru_cache(maxsize=4096)
def _version(tenant: Tenant, policy_id: UUID) -> Policy:
    with tenant_scope(tenant):
        return Policy.objects.get(pk=policy_id)


def policy_of(tenant: Tenant) -> Policy:
    """The version in force. Versions never change, so each is read once. Do not modify it."""
    return _version(tenant, tenant.policy_id)


def current_policy() -> Policy:
    return policy_of(current_tenant())


def is_on() -> bool:
    """The operator configured a model, and the tenant lets its text go there."""
    configured = settings.MEMGOV_LLM_URL and settings.MEMGOV_LLM_MODEL
    return bool(configured) and current_policy().use_language_model
