"""The tenant scope: the one transaction in which a tenant's rows can be seen and decrypted."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import connection, transaction

from tenants.keyring import Keyring, keyring_of
from tenants.models import Tenant

SETTING = "memgov.tenant"

_current: ContextVar[Tenant | None] = ContextVar("tenant", default=None)
_holds_lock: ContextVar[bool] = ContextVar("holds_lock", default=False)

_RELOADED = [
    field.attname
    for field in Tenant._meta.concrete_fields
    if field.name not in {"id", "uid", "created_at"}
]
_LOCK = f"SELECT {', '.join(_RELOADED)} FROM tenants_tenant WHERE id = %s FOR NO KEY UPDATE"


def current_tenant() -> Tenant:
    tenant = _current.get()
    if tenant is None:
        raise RuntimeError("Tenant data is only reachable inside tenant_scope().")
    return tenant


def current_tenant_id() -> int | None:
    tenant = _current.get()
    return tenant.pk if tenant else None


def current_keyring() -> Keyring:
    return keyring_of(current_tenant())


@contextmanager
def tenant_scope(tenant: Tenant, *, durable: bool = True) -> Iterator[Tenant]:
    """Open a transaction in which row security shows this tenant's rows. Nesting is free.

    One that is not `durable` does not wait for the disk, so a crash of PostgreSQL may undo it.
    """
    outer = _current.get()
    if outer is not None:
        if outer.pk != tenant.pk:
            raise RuntimeError("One transaction serves one tenant.")
        yield outer
        return
    with transaction.atomic():
        with connection.cursor() as cursor:
            no_wait = "" if durable else "; SET LOCAL synchronous_commit = off"
            cursor.execute(f"SET LOCAL {SETTING} = {tenant.pk:d}{no_wait}")
        # Reset before the commit, so that on-commit callbacks may open their own scope.
        token = _current.set(tenant)
        try:
            yield tenant
        finally:
            _current.reset(token)


@contextmanager
def locked(tenant: Tenant) -> Iterator[Tenant]:
    """Enter the tenant's scope atomically, lock the tenant's row and reload it.

    Every change to a tenant's memories, counts and audit chain happens under this lock, so what is
    read inside it stays true until the commit. Embed before taking it.
    """
    if _holds_lock.get():
        with tenant_scope(tenant) as scoped:
            yield scoped
        return
    needs_savepoint = connection.in_atomic_block
    with tenant_scope(tenant) as scoped, transaction.atomic(savepoint=needs_savepoint):
        with connection.cursor() as cursor:
            cursor.execute(_LOCK, [scoped.pk])
            for name, value in zip(_RELOADED, cursor.fetchone(), strict=True):
                setattr(scoped, name, value)
        token = _holds_lock.set(True)
        try:
            yield scoped
        finally:
            _holds_lock.reset(token)


def locked_tenant() -> Tenant:
    """Return the current tenant, or raise if the caller does not hold its lock."""
    if not _holds_lock.get():
        raise RuntimeError("This change needs the tenant's lock: call it inside locked().")
    return current_tenant()
