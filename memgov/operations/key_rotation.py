"""Rotates the master key, the signing key and tenants' keys."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import connection, transaction

from memgov.audit import signing
from memgov.audit.trail import record
from memgov.core.jobs.models import UNFINISHED, Job
from memgov.core.jobs.runner import start_job
from memgov.core.sql import execute, fetch
from memgov.home import SetupError, new_master_key, read_record, write_record
from memgov.operations.models import Rekeying
from tenants.actors import Actor
from tenants.fields import Encrypted
from tenants.keyring import keyring_of, rewrapped, with_next_generation
from tenants.models import InstanceKey, Tenant
from tenants.scope import current_keyring, locked

REKEY_JOB = "rekey"
CHUNK = 500


@dataclass(frozen=True)
class EncryptedTable:
    """A table with encrypted columns, and its primary key."""

    name: str
    key: str
    key_type: str
    columns: tuple[str, ...]

    @property
    def _stale(self) -> str:
        older = " OR ".join(f'get_byte("{column}", 0) < %(generation)s' for column in self.columns)
        return f"FROM {self.name} WHERE tenant_id = %(tenant)s AND ({older})"

    def has_stale_rows(self) -> bool:
        generation = current_keyring().generation
        return bool(fetch(f"SELECT {self._stale} LIMIT 1", {"generation": generation}))

    def reencrypt(self, after: str) -> list[Any]:
        """Re-encrypt the next chunk of rows, and return their primary keys.

        Locked rows are skipped, so it cannot deadlock.
        """
        keyring, names = current_keyring(), [f'"{column}"' for column in self.columns]
        after_clause = f"AND {self.key} > %(after)s::{self.key_type}" if after else ""
        rows = fetch(
            f"SELECT {self.key}, {', '.join(names)} {self._stale} {after_clause} "
            f"ORDER BY {self.key} LIMIT {CHUNK} FOR NO KEY UPDATE SKIP LOCKED",
            {"generation": keyring.generation, "after": after},
        )
        if not rows:
            return []
        keys, *columns = map(list, zip(*rows, strict=True))
        reencrypted = {
            column: [
                ciphertext and keyring.encrypt(keyring.decrypt(ciphertext)) for ciphertext in values
            ]
            for column, values in zip(self.columns, columns, strict=True)
        }
        execute(
            f"UPDATE {self.name} t SET {', '.join(f'{name} = new.{name}' for name in names)} "
            f"FROM unnest(%(_keys)s::{self.key_type}[], "
            f"{', '.join(f'%({column})s::bytea[]' for column in self.columns)}) "
            f"new (_key, {', '.join(names)}) "
            f"WHERE t.tenant_id = %(tenant)s AND t.{self.key} = new._key",
            {"_keys": keys, **reencrypted},
        )
        return keys


@cache
def encrypted_tables() -> list[EncryptedTable]:
    """Return every table with an encrypted column.

    They are discovered from the models, so a new one is covered.
    """
    tables = []
    for meta in (model._meta for model in apps.get_models()):
        if columns := [str(f.column) for f in meta.local_fields if isinstance(f, Encrypted)]:
            key_type = str(meta.pk.db_type(connection))
            tables.append(EncryptedTable(meta.db_table, str(meta.pk.column), key_type, (*columns,)))
    return sorted(tables, key=lambda table: table.name)


def rotate_tenant_key(*, actor: Actor) -> Rekeying:
    """Give the tenant a new key, and start a job that re-encrypts its rows.

    Writes use the new key at once. If a rotation is already running, return that one.
    """
    with locked(actor.tenant) as tenant:
        if running := Rekeying.objects.filter(job__state__in=UNFINISHED).first():
            return running
        keyring_of(tenant)  # raises for a closed tenant
        tenant.wrapped_key = with_next_generation(bytes(tenant.wrapped_key))
        tenant.save(update_fields=["wrapped_key"])
        record(actor, "tenant.key_rotated", generation=current_keyring().generation)
        return Rekeying.objects.create(job=start_job(tenant, REKEY_JOB))


def rekey_step(job: Job) -> bool:
    """Re-encrypt one chunk, and return whether the rotation is finished."""
    rekeying = Rekeying.objects.get(job=job)
    for table in encrypted_tables():
        if table.name < rekeying.table:
            continue
        if keys := table.reencrypt(rekeying.after if table.name == rekeying.table else ""):
            rekeying.table, rekeying.after = table.name, str(keys[-1])
            rekeying.rows += len(keys)
            rekeying.save()
            return False
    # Start over for rows that were locked, or written by a request older than the rotation.
    if any(table.has_stale_rows() for table in encrypted_tables()):
        rekeying.table = rekeying.after = ""
        rekeying.save()
        return False
    actor, generation = Actor.system(job.tenant, REKEY_JOB), current_keyring().generation
    record(actor, "tenant.rekeyed", generation=generation, rows=rekeying.rows)
    return True


# The installation's keys. `operator` is an actor's id.


def _open_tenants() -> list[Tenant]:
    return list(Tenant.objects.exclude(status=Tenant.Status.CLOSED).order_by("pk"))


def _is_under_fallback(holder: Tenant | InstanceKey) -> bool:
    return bool(holder.wrapped_key) and rewrapped(bytes(holder.wrapped_key)) != holder.wrapped_key


def keys_under_fallbacks() -> int:
    """Count the keys that are still wrapped by a fallback master key."""
    holders: list[Tenant | InstanceKey] = [*_open_tenants(), *InstanceKey.objects.all()]
    return sum(map(_is_under_fallback, holders))


def rotate_master_key(*, operator: str) -> int:
    """Rewrap every key under MEMGOV_MASTER_KEY, and return how many changed.

    No content is re-encrypted. The ledger's key comes last, because each start tests the master key
    with it. So until the rotation is complete, nothing starts without the old master key.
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
    """Generate a new master key in the home's config.json.

    The old one stays as a fallback, for an interrupted rotation and for older backups.
    """
    path = settings.MEMGOV_HOME / "config.json"
    stored, new = read_record(path), new_master_key()
    if stored.get("MEMGOV_MASTER_KEY") != settings.MEMGOV_MASTER_KEY:
        raise SetupError(f"The master key is not kept in {path}. See docs/runbook.md.")
    fallbacks = [settings.MEMGOV_MASTER_KEY, *settings.MEMGOV_FALLBACK_MASTER_KEYS]
    keys = {"MEMGOV_MASTER_KEY": new, "MEMGOV_FALLBACK_MASTER_KEYS": ",".join(fallbacks)}
    write_record(path, stored | keys)
    settings.MEMGOV_MASTER_KEY, settings.MEMGOV_FALLBACK_MASTER_KEYS = new, fallbacks


def rotate_signing_key(*, operator: str) -> str:
    """Replace the signing key, record that in each open tenant's audit trail, and return its id."""
    with transaction.atomic():
        kid = signing.replace_key()
        for tenant in _open_tenants():
            record(Actor(tenant, operator, operator), "signing_key.rotated", kid=kid)
    return kid
