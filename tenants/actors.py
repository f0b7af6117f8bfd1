"""Who is acting. Every service takes one, and the audit trail records its `id`."""

from dataclasses import dataclass

from tenants.models import ApiKey, Tenant, User


@dataclass(frozen=True)
class Actor:
    tenant: Tenant
    # "user:7", "key:<uuid>" or "system:sweep": never a name or an address.
    id: str
    # The person behind it. A key has the principal of whoever made it.
    principal: str
    user: User | None = None
    key: ApiKey | None = None

    @classmethod
    def of_user(cls, tenant: Tenant, user: User) -> "Actor":
        return cls(tenant, f"user:{user.pk}", f"user:{user.pk}", user=user)

    @classmethod
    def of_key(cls, key: ApiKey) -> "Actor":
        return cls(key.tenant, f"key:{key.pk}", key.principal, key=key)

    @classmethod
    def system(cls, tenant: Tenant, name: str) -> "Actor":
        return cls(tenant, f"system:{name}", f"system:{name}")

    @property
    def agent(self) -> str:
        """The agent that its key is bound to, if any."""
        return self.key.agent if self.key else ""

    @property
    def subject_digest(self) -> str:
        """The subject that its key is bound to, if any."""
        return self.key.subject_digest if self.key else ""

    @property
    def is_bound(self) -> bool:
        """Whether its key is bound to an agent or a subject."""
        return bool(self.agent or self.subject_digest)
