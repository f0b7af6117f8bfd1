"""Rotating the installation's keys. `operator` is an actor's id."""

from django.conf import settings
from django.db import transaction

from memgov.audit import signing
from memgov.audit.trail import record
from memgov.home import SetupError, new_master_key, read_record, write_record
from tenants.actors import Actor
from tenants.keyring import rewrapped
from tenants.models import InstanceKey, Tenant
from tenants.scope import locked


def _open_tenants() -> list[Tenant]:
    return list(Tenant.objects.exclude(status=Tenant.Status.CLOSED).order_by("pk"))


def _is_under_fallback(holder: Tenant | InstanceKey) -> bool:
    return bool(holder.wrapped_key) and rewrapped(bytes(holder.wrapped_key)) != holder.wrapped_key


def keys_under_fallbacks() -> int:
    holders: list[Tenant | InstanceKey] = [*_open_tenants(), *InstanceKey.objects.all()]
    return sum(map(_is_under_fallback, holders))


def rotate_master_key(*, operator: str) -> int:
    """Wrap every key under MEMGOV_MASTER_KEY, and count those that were not. No content moves.

    The ledger's key, by which each start tests the master key, comes last. So until the rotation
    is complete, nothing starts without the old one.
    """
    count = 0
    for tenant in _open_tenants():
        with locked(tenant):
            if _is_under_fallback(tenant):
                tenant.wrapped_key = rewrapped(bytes(tenant.wrapped_key))
                tenant.save(update_fields=["wrapped_key"])
                record(Actor(tenant, operator, operator), "tenant.key_rewrapped")
                count += 1
    with transaction.atomic():
        for key in filter(_is_under_fallback, InstanceKey.objects.select_for_update()):
            key.wrapped_key = rewrapped(bytes(key.wrapped_key))
            key.save(update_fields=["wrapped_key"])
            count += 1
    return count


def replace_homes_master_key() -> None:
    """The old one stays as a fallback, for a rotation that is cut short and for older backups."""
    path = settings.MEMGOV_HOME / "config.json"
    stored, new = read_record(path), new_master_key()
    if stored.get("MEMGOV_MASTER_KEY") != settings.MEMGOV_MASTER_KEY:
        raise SetupError(f"The master key is not kept in {path}. See docs/runbook.md.")
    fallbacks = [settings.MEMGOV_MASTER_KEY, *settings.MEMGOV_FALLBACK_MASTER_KEYS]
    keys = {"MEMGOV_MASTER_KEY": new, "MEMGOV_FALLBACK_MASTER_KEYS": ",".join(fallbacks)}
    write_record(path, stored | keys)
    settings.MEMGOV_MASTER_KEY, settings.MEMGOV_FALLBACK_MASTER_KEYS = new, fallbacks


def rotate_signing_key(*, operator: str) -> str:
    """The new key's id, which each open tenant also finds in its audit trail."""
    with transaction.atomic():
        kid = signing.replace_key()
        for tenant in _open_tenants():
            record(Actor(tenant, operator, operator), "signing_key.rotated", kid=kid)
    return kid
