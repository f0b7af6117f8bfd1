"""OAuth grants. A grant is an API key whose secret nobody has: its tokens stand for the key.

So a grant is scoped, bound, limited, audited, listed and revoked by the code that does so for keys.
"""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from memgov.accounts.keys import create_key, hash_secret, is_active, note_use, revoke_key
from memgov.audit.trail import record
from tenants.actors import Actor
from tenants.models import ApiKey, Grant
from tenants.roles import Scope
from tenants.scope import locked

SCOPES = (Scope.READ, Scope.WRITE, Scope.ERASE)
DEFAULT_SCOPES = (Scope.READ, Scope.WRITE)
KEY_PREFIX = "oauth"
ACCESS_PREFIX, REFRESH_PREFIX = "mga_", "mgr_"

CODE_LIFETIME = timedelta(minutes=5)
ACCESS_LIFETIME = timedelta(hours=1)
IDLE_LIFETIME = timedelta(days=90)
# A host may refresh from two processes at once. That is no theft.
REFRESH_RACE = timedelta(minutes=1)


def _grants() -> QuerySet[Grant]:
    return Grant.objects.select_related("key__tenant__plan")


def create_grant(
    *,
    actor: Actor,
    name: str,
    scopes: Collection[str],
    subject: str,
    client_id: str,
    redirect_uri: str,
    code: str,
    code_challenge: str,
) -> Grant:
    """Record a member's consent. The key expires with the code, unless that is exchanged."""
    with locked(actor.tenant):
        expires_at = timezone.now() + CODE_LIFETIME
        key, _ = create_key(
            actor=actor, name=name, scopes=scopes, subject=subject, expires_at=expires_at
        )
        key.prefix = KEY_PREFIX
        key.save(update_fields=["prefix"])
        grant = Grant.objects.create(
            key=key,
            client_hash=hash_secret(client_id),
            redirect_hash=hash_secret(redirect_uri),
            code_hash=hash_secret(code),
            code_challenge=code_challenge,
        )
        record(actor, "grant.created", key=str(key.pk), client=grant.client_hash)
        return grant


def _claim(client_id: str, condition: Q) -> Grant | None:
    grants = _grants().select_for_update(of=["self"])
    grant = grants.filter(condition, client_hash=hash_secret(client_id)).first()
    return grant if grant and is_active(grant.key) else None


def _revoke(grant: Grant) -> None:
    revoke_key(actor=Actor.system(grant.key.tenant, "oauth"), key_id=grant.key.pk)


def claim_code(client_id: str, code: str) -> Grant | None:
    """Lock and return the grant of an unused code. A second use revokes the grant."""
    grant = _claim(client_id, Q(code_hash=hash_secret(code)))
    if grant and grant.issued_at:
        _revoke(grant)
        return None
    return grant


def claim_refresh_token(client_id: str, token: str) -> Grant | None:
    """Lock and return the grant of an unused refresh token. A late second use revokes the grant."""
    hashed = hash_secret(token)
    grant = _claim(client_id, Q(refresh_hash=hashed) | Q(used_refresh_hash=hashed))
    if grant is None or grant.refresh_hash == hashed:
        return grant
    if grant.issued_at and timezone.now() - grant.issued_at > REFRESH_RACE:
        _revoke(grant)
    return None


def save_tokens(grant: Grant, *, access_token: str, refresh_token: str) -> None:
    """Replace a claimed grant's tokens, and extend its life."""
    grant.issued_at, grant.used_refresh_hash = timezone.now(), grant.refresh_hash
    grant.access_hash, grant.refresh_hash = hash_secret(access_token), hash_secret(refresh_token)
    grant.save()
    ApiKey.objects.filter(pk=grant.pk).update(expires_at=grant.issued_at + IDLE_LIFETIME)


def revoke_token(client_id: str, token: str) -> None:
    """Revoke the grant that has this access or refresh token, if there is one."""
    hashed = hash_secret(token)
    if grant := _claim(client_id, Q(access_hash=hashed) | Q(refresh_hash=hashed)):
        _revoke(grant)


def find_granted_key(access_token: str) -> ApiKey | None:
    """Return the active key that an unexpired access token stands for, or None."""
    fresh = _grants().filter(issued_at__gt=timezone.now() - ACCESS_LIFETIME)
    grant = fresh.filter(access_hash=hash_secret(access_token)).first()
    return note_use(grant.key) if grant and is_active(grant.key) else None


def end_all_grants() -> None:
    """Make every host sign in again. A restore would otherwise revive replaced tokens."""
    now = timezone.now()
    ApiKey.objects.filter(grant__isnull=False, expires_at__gt=now).update(expires_at=now)
    Grant.objects.all().delete()
