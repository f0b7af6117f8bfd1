"""API keys. Only a hash is stored; the secrets are long and random, so a fast hash is enough."""

import hashlib
import secrets
from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.core import binary_sql
from memgov.core.errors import ForbiddenError, InvalidError, NotFoundError, as_invalid_input
from memgov.memories.lookups import ensure_agents, ensure_subjects
from tenants.actors import Actor
from tenants.models import LAST_USED_RESOLUTION, ApiKey, Plan, Tenant
from tenants.roles import Scope
from tenants.scope import locked

# These see or change the whole tenant, so a key that is bound to one part cannot have them.
TENANT_WIDE_SCOPES = frozenset({Scope.ADMIN, Scope.AUDIT, Scope.STATISTICS})
MAX_RATE = 1_000_000

_BY_HASH = f"""
SELECT {binary_sql.columns(ApiKey, Tenant, Plan)} FROM tenants_apikey
JOIN tenants_tenant ON tenants_tenant.id = tenants_apikey.tenant_id
JOIN tenants_plan ON tenants_plan.id = tenants_tenant.plan_id
WHERE secret_hash = %(hash)s
"""


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create_key(
    *,
    actor: Actor,
    name: str,
    scopes: Collection[str],
    agent: str = "",
    subject: str = "",
    expires_at: datetime | None = None,
    redact: bool = False,
    requests_per_minute: int | None = None,
) -> tuple[ApiKey, str]:
    """Create an API key, and return it with its secret, which cannot be shown again."""
    if (agent or subject) and TENANT_WIDE_SCOPES.intersection(scopes):
        raise InvalidError.of(
            "scopes",
            _("A key bound to an agent or subject cannot admin, audit or ask for statistics."),
        )
    if actor.key and (extra_scopes := set(scopes).difference(actor.key.scopes)):
        raise ForbiddenError(
            f"This key cannot grant the scope {min(extra_scopes)}, which it lacks."
        )
    if expires_at and expires_at <= timezone.now():
        raise InvalidError.of("expires_at", _("This time has passed."))
    # A key cannot escape its own limit by making one that has none.
    rates = (requests_per_minute, actor.key.requests_per_minute if actor.key else None)
    secret = f"mg_{secrets.token_urlsafe(32)}"
    with locked(actor.tenant) as tenant:
        key = ApiKey(
            tenant=tenant,
            name=name,
            prefix=secret[:10],
            secret_hash=hash_secret(secret),
            scopes=sorted(set(map(str, scopes))),
            agent=ensure_agents([agent])[agent].name if agent else "",
            subject_digest=ensure_subjects([subject])[subject].digest if subject else "",
            expires_at=expires_at,
            redact=redact or bool(actor.key and actor.key.redact),
            requests_per_minute=min(filter(None, rates), default=None),
        )
        key.principal = actor.principal if actor.user or actor.key else f"key:{key.pk}"
        with as_invalid_input():
            key.full_clean()
        key.save()
        record(
            actor,
            "key.created",
            subject_digest=key.subject_digest or None,
            key=str(key.pk),
            scopes=key.scopes,
        )
    return key, secret


def active_keys_filter() -> Q:
    return Q(revoked_at=None) & (Q(expires_at=None) | Q(expires_at__gt=timezone.now()))


def keys_of(actor: Actor) -> QuerySet[ApiKey]:
    """Return the active keys that the actor is responsible for, and the keys that those made."""
    return actor.tenant.api_keys.filter(active_keys_filter(), principal=actor.principal).order_by(
        "name"
    )


def _get_key(actor: Actor, key_id: UUID) -> ApiKey:
    key = actor.tenant.api_keys.filter(pk=key_id).first()
    if key is None:
        raise NotFoundError(f"There is no key {key_id}.")
    return key


def take_over_key(*, actor: Actor, key_id: UUID) -> ApiKey:
    """Make the actor responsible for the key."""
    with locked(actor.tenant):
        key = _get_key(actor, key_id)
        record(actor, "key.taken_over", key=str(key.pk), previous=key.principal)
        key.principal = actor.principal
        key.save(update_fields=["principal"])
        return key


def revoke_key(*, actor: Actor, key_id: UUID) -> ApiKey:
    with locked(actor.tenant):
        key = _get_key(actor, key_id)
        if key.revoked_at is None:
            key.revoked_at = timezone.now()
            key.save(update_fields=["revoked_at"])
            record(actor, "key.revoked", key=str(key.pk))
        return key


def find_key(secret: str) -> ApiKey | None:
    """Return the active key with this secret, or None.

    Call it outside the request's transaction.
    """
    rows = binary_sql.fetch_instances(_BY_HASH, {"hash": hash_secret(secret)}, ApiKey, Tenant, Plan)
    if not rows:
        return None
    key: ApiKey = rows[0][0]
    key.tenant, key.tenant.plan = rows[0][1:]
    return note_use(key) if is_active(key) else None


def is_active(key: ApiKey) -> bool:
    return not (key.revoked_at or (key.expires_at and key.expires_at <= timezone.now()))


def note_use(key: ApiKey) -> ApiKey:
    now = timezone.now()
    if key.last_used_at is None or now - key.last_used_at > LAST_USED_RESOLUTION:
        ApiKey.objects.filter(pk=key.pk).update(last_used_at=now)
    return key
