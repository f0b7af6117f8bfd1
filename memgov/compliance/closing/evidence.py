"""What outlives a tenant, as files that verify with no memgov running."""

import json
from pathlib import Path

from memgov.audit.checkpoints import checkpoints_of
from memgov.audit.export import export_events
from memgov.audit.signing import public_keys
from memgov.audit.trail import record
from memgov.compliance.models import Receipt
from memgov.compliance.receipts import receipt_document
from memgov.retention.audit_expiry import kept_since
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import tenant_scope


def expire_closed_receipts(tenant: Tenant) -> None:
    """An open tenant's go with their requests, which a closed one no longer has."""
    with tenant_scope(tenant):
        if count := Receipt.objects.filter(issued_at__lt=kept_since(tenant)).delete()[0]:
            record(Actor.system(tenant, "expiry"), "receipts.expired", receipts=count)


def write_evidence(*, actor: Actor, folder: Path) -> dict[str, int]:
    """Fill a new folder, and count its receipts and checkpoints."""
    receipts, checkpoints = folder / "receipts", folder / "checkpoints"
    for new in (folder, receipts, checkpoints):
        new.mkdir(mode=0o700)
    (folder / "jwks.json").write_text(json.dumps(public_keys()))
    for checkpoint in checkpoints_of(actor.tenant):
        (checkpoints / Path(checkpoint.path).name).write_text(checkpoint.jws)
    with (folder / "audit.jsonl").open("w") as file:
        file.writelines(export_events(actor=actor))
    with tenant_scope(actor.tenant):
        for receipt in Receipt.objects.iterator():
            name = f"{receipt.erasure_id}-{receipt.number}.json"
            (receipts / name).write_text(json.dumps(receipt_document(receipt)))
    return {part.name: len(list(part.iterdir())) for part in (receipts, checkpoints)}
