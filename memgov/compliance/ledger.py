"""The erasure ledger: keyed hashes of what was erased, in files outside the database.

`ledger_replay` reads them back after a restore.
"""

import json
import logging
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from uuid import UUID

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import F, Q

from memgov.compliance.models import LedgerEntry, Tombstone
from memgov.core.errors import UnavailableError
from memgov.core.sql import execute
from memgov.core.storage import stored_names
from tenants.ids import new_id
from tenants.keyring import permanent_digest
from tenants.models import Tenant
from tenants.scope import current_tenant, locked_tenant

logger = logging.getLogger(__name__)

# The later time always wins, so entries may be applied in any order, and twice.
_UPSERT_TOMBSTONES = """
INSERT INTO compliance_tombstone AS t (tenant_id, digest, {column})
SELECT DISTINCT %(tenant)s, unnest(%(digests)s::text[]), %(at)s::timestamptz
ON CONFLICT (digest, tenant_id) DO UPDATE SET {column} = greatest(t.{column}, excluded.{column})
"""


@dataclass(frozen=True)
class Entry:
    at: str
    erasure: str = ""
    regime: str = ""
    received_at: str = ""
    subjects: list[str] = field(default_factory=list)
    # Memories that were requested by id, those that a hold kept, and those that were removed.
    named: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    external_ids: list[str] = field(default_factory=list)
    lifted: list[str] = field(default_factory=list)


def memory_digests(ids: Iterable[UUID]) -> list[str]:
    tenant = current_tenant()
    return [permanent_digest(tenant, "memory", str(memory_id)) for memory_id in ids]


def external_id_digest(external_id: str) -> str:
    return permanent_digest(current_tenant(), "external_id", external_id)


def erasure_times(digests: Collection[str]) -> dict[str, datetime]:
    """Return when each digest was erased, omitting those never erased or since lifted."""
    if not digests:
        return {}
    not_lifted = Q(lifted_at=None) | Q(lifted_at__lt=F("erased_at"))
    tombstones = Tombstone.objects.filter(not_lifted, digest__in=digests)
    return {digest: at for digest, at in tombstones.values_list("digest", "erased_at") if at}


def _folder(tenant: Tenant) -> str:
    return f"ledger/{tenant.uid}"


def append(entry: Entry) -> None:
    """Write an entry to the ledger, and apply it.

    The file is durable before the transaction commits, so a restore cannot lose the erasure.
    """
    entry_id = new_id()
    text = json.dumps({name: value for name, value in asdict(entry).items() if value})
    try:
        name = f"{_folder(locked_tenant())}/{entry_id}.json"
        default_storage.save(name, ContentFile(text.encode()))
    except OSError as error:
        raise UnavailableError(
            f"The erasure ledger cannot be written ({error.strerror}), so nothing was changed."
        ) from error
    apply(entry_id, entry)


def apply(entry_id: UUID, entry: Entry) -> None:
    """Record the entry as applied, and write its tombstones."""
    LedgerEntry.objects.create(pk=entry_id)
    erased = [*entry.subjects, *entry.named, *entry.removed, *entry.external_ids]
    for column, digests in (("erased_at", erased), ("lifted_at", entry.lifted)):
        if digests:
            execute(_UPSERT_TOMBSTONES.format(column=column), {"digests": digests, "at": entry.at})


def unapplied() -> Iterator[tuple[UUID, Entry]]:
    """Yield the ledger's entries that the database has not applied, oldest first."""
    folder = _folder(locked_tenant())
    names = set(stored_names(folder))
    applied = {f"{pk}.json" for pk in LedgerEntry.objects.values_list("pk", flat=True)}
    for name in sorted(names - applied):
        try:
            with default_storage.open(f"{folder}/{name}") as file:
                found = UUID(name.removesuffix(".json")), Entry(**json.load(file))
        except (ValueError, TypeError):
            # A partial file from a crash. Its transaction never committed.
            logger.error("%s/%s is no whole ledger entry, and was not replayed.", folder, name)
        else:
            yield found
