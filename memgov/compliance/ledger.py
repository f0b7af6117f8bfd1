"""What was erased, as keyed hashes, in files outside the database. `replay` reads them back."""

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

# The later time always stands, so entries may be applied in any order, and twice.
_MARK = """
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
    # Memories that were asked for by id, those that a hold kept, and those that have gone.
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
    """When each of them was erased, if it was and has not been lifted since."""
    standing = Q(lifted_at=None) | Q(lifted_at__lt=F("erased_at"))
    tombstones = Tombstone.objects.filter(standing, digest__in=digests)
    return {digest: at for digest, at in tombstones.values_list("digest", "erased_at") if at}


def _folder(tenant: Tenant) -> str:
    return f"ledger/{tenant.uid}"


def append(entry: Entry) -> None:
    """The file is safe before the transaction commits, so no restore can outrun it."""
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
    LedgerEntry.objects.create(pk=entry_id)
    erased = [*entry.subjects, *entry.named, *entry.removed, *entry.external_ids]
    for column, digests in (("erased_at", erased), ("lifted_at", entry.lifted)):
        if digests:
            execute(_MARK.format(column=column), {"digests": digests, "at": entry.at})


def unapplied() -> Iterator[tuple[UUID, Entry]]:
    """The outside entries that the database does not know, oldest first."""
    folder = _folder(locked_tenant())
    names = set(stored_names(folder))
    applied = {f"{pk}.json" for pk in LedgerEntry.objects.values_list("pk", flat=True)}
    for name in sorted(names - applied):
        try:
            with default_storage.open(f"{folder}/{name}") as file:
                found = UUID(name.removesuffix(".json")), Entry(**json.load(file))
        except (ValueError, TypeError):
            # What a crash leaves in mid-write. Its transaction never committed.
            logger.error("%s/%s is no whole ledger entry, and was not replayed.", folder, name)
        else:
            yield found
