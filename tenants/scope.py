"""The tenant scope: the one transaction in which a tenant's rows can be seen and decrypted."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import connection, transaction
from psycopg.errors import LockNotAvailable, QueryCanceled

from tenants.keyring import Keyring, keyring_of
from tenants.models import Tenant

SETTING = "memgov.tenant"

_current: ContextVar[Tenant | None] = ContextVar("tenant", default=None)
_holds_lock: ContextVar[bool] = ContextVar("holds_lock", default=False)
_opener: ContextVar["_Opener | None"] = ContextVar("opener", default=None)
_limits: ContextVar[Mapping[str, int] | None] = ContextVar("limits", default=None)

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


class _Opener:
    """Begins a scope's transaction at its first statement, so that models can run before it."""

    def __init__(self, settings: Mapping[str, object]) -> None:
        self._sql = "; ".join(f"SET LOCAL {name} = {value}" for name, value in settings.items())
        self._is_outermost = not connection.in_atomic_block
        self._has_begun = False

    @property
    def is_waiting(self) -> bool:
        return self._is_outermost and not self._has_begun

    def __call__(self, execute: Callable[..., Any], *arguments: Any) -> Any:
        if not self._has_begun:
            self._has_begun = True
            with connection.cursor() as cursor:
                cursor.execute(self._sql)
        return execute(*arguments)

    def start_over(self) -> None:
        if self._has_begun:
            with connection.wrap_database_errors:
                connection.connection.commit()
            self._has_begun = False


@contextmanager
def time_limits(*, lock: float, statement: float = 0) -> Iterator[None]:
    """Limit, in seconds, how long the scopes in this block wait for a lock and run a statement."""
    limits = {"lock_timeout": lock, "statement_timeout": statement}
    token = _limits.set({name: math.ceil(1000 * seconds) for name, seconds in limits.items()})
    try:
        yield
    finally:
        _limits.reset(token)


def is_timeout(error: BaseException) -> bool:
    """Return whether a database error means that one of the `time_limits` was reached."""
    return isinstance(error.__cause__, LockNotAvailable | QueryCanceled)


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
    no_wait = {} if durable else {"synchronous_commit": "off"}
    opener = _Opener({SETTING: int(tenant.pk), **(_limits.get() or {}), **no_wait})
    with transaction.atomic(), connection.execute_wrapper(opener):
        # Reset before the commit, so that on-commit callbacks may open their own scope.
        token, opener_token = _current.set(tenant), _opener.set(opener)
        try:
            yield tenant
        finally:
            _current.reset(token)
            _opener.reset(opener_token)


def has_begun() -> bool:
    """Return whether the scope's transaction is open in the database."""
    opener = _opener.get()
    return not (opener and opener.is_waiting)


@contextmanager
def brief_read() -> Iterator[None]:
    """Read what a model needs, and leave no transaction open while the model runs.

    The block must only read. If the scope's transaction had begun before it, that stays open.
    """
    opener = None if has_begun() else _opener.get()
    yield
    if opener:
        opener.start_over()


@contextmanager
def locked(tenant: Tenant, *, savepoint: bool = True) -> Iterator[Tenant]:
    """Enter the tenant's scope atomically, lock the tenant's row and reload it.

    Every change to a tenant's memories, counts and audit chain happens under this lock, so what is
    read inside it stays true until the commit. Embed before taking it. Without a `savepoint`, an
    error inside rolls back the enclosing `atomic` block too.
    """
    if _holds_lock.get():
        with tenant_scope(tenant) as scoped:
            yield scoped
        return
    needs_savepoint = savepoint and connection.in_atomic_block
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
