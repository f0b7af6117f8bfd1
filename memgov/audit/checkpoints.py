"""Signed heads of the chain, kept where a change to the database cannot reach them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from memgov.audit.chain import CHECKPOINT, timestamp
from memgov.audit.signing import public_keys, sign
from memgov.audit.verifying import VerificationError, verify_jws
from memgov.core.storage import reaching_store, stored_names
from tenants.models import Tenant


@dataclass(frozen=True)
class Checkpoint:
    """What its file's name says. Only `verified` is proof."""

    path: str
    issued_at: datetime
    sequence: int

    @classmethod
    def at(cls, path: str) -> "Checkpoint":
        issued_at, sequence = path.rpartition("/")[2].removesuffix(".jws").split("_")[:2]
        return cls(path, datetime.fromisoformat(issued_at), int(sequence))

    @property
    def jws(self) -> str:
        with reaching_store(), default_storage.open(self.path) as file:
            return bytes(file.read()).decode(errors="replace")

    def verified(self) -> dict[str, Any]:
        return verify_jws(self.jws, public_keys(), kind=CHECKPOINT)


def checkpoints_of(tenant: Tenant) -> list[Checkpoint]:
    """Oldest first."""
    folder = f"checkpoints/{tenant.uid}"
    names = [name for name in stored_names(folder) if name.endswith(".jws")]
    return [Checkpoint.at(f"{folder}/{name}") for name in names]


def write_checkpoint(tenant: Tenant) -> Checkpoint:
    """Sign the head, unless the latest checkpoint has it. Not for a transaction that has
    appended events: were it rolled back, the checkpoint would name a head that never was."""
    now = timezone.now()
    sequence, head = Tenant.objects.values_list("audit_sequence", "audit_head").get(pk=tenant.pk)
    for latest in checkpoints_of(tenant)[-1:]:
        if latest.sequence == sequence and _names(latest, head):
            return latest
    statement = {"tenant": str(tenant.uid), "sequence": sequence, "head": head}
    jws = sign({**statement, "issued_at": timestamp(now)}, kind=CHECKPOINT)
    path = f"checkpoints/{tenant.uid}/{now:%Y%m%dT%H%M%S.%fZ}_{sequence}.jws"
    with reaching_store():
        return Checkpoint.at(default_storage.save(path, ContentFile(jws.encode())))


def _names(checkpoint: Checkpoint, head: str) -> bool:
    try:
        return bool(checkpoint.verified()["head"] == head)
    except VerificationError:
        return False
