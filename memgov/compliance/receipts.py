"""Issues receipts: signed statements of what an erasure did.

A receipt holds no content, and names only as keyed hashes.
"""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import jwt
from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from memgov.audit.signing import public_keys, sign
from memgov.audit.trail import record
from memgov.audit.verify import verify_jws
from memgov.compliance.models import Erasure, Level, Outcome, Receipt, TextMatch
from memgov.core.errors import ConflictError
from memgov.core.formats import iso
from memgov.memories.policy.models import current_policy
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, locked_tenant

KIND = "receipt"

# A receipt is signed in English. A page translates these sentences as it shows them.
RETAINED = {
    "legal_hold": gettext_noop(
        "Memories under a legal hold. They are hidden, and go when the hold is released."
    ),
    "subject_record": gettext_noop(
        "The subject's name and the records that go with it, kept until a legal hold is released."
    ),
    "held_version": gettext_noop(
        "Earlier versions of other memories, under a legal hold. They go when it is released."
    ),
    "held_note": gettext_noop(
        "Notes under somebody else's legal hold that have one of the names. "
        "The names are masked when the hold is released."
    ),
    "undecided_match": gettext_noop(
        "Other memories whose text has one of the names. An officer has yet to decide on them."
    ),
    "kept_match": gettext_noop(
        "Other memories whose text has one of the names. An officer decided to keep them."
    ),
}
ALWAYS_RETAINED = gettext_noop(
    "Audit events and the erasure ledger, which hold ids and keyed hashes, and no content or name."
)
OUT_OF_REACH = {
    "process_memory": gettext_noop(
        "Vectors and word hashes in the memory of a running process. No search returns them, "
        "and the process drops them within five minutes."
    ),
    "operator_backups": gettext_noop(
        "Backups, snapshots and replicas that the operator made. "
        "A restore through memgov erases again what they bring back."
    ),
    "copies": gettext_noop(
        "Copies that agents, their models or people made of what they read or exported."
    ),
    "storage_media": gettext_noop(
        "Disk blocks that the file system has freed but not overwritten."
    ),
}
SCRUB_STEPS = {
    "tables_rewritten": gettext_noop(
        "Every table that held the rows was rewritten into new files, with its indexes."
    ),
    "log_switched": gettext_noop("The write-ahead log was switched to a new file."),
    "checkpoint": gettext_noop("A checkpoint was forced."),
}
NOT_DONE = {
    "not_scrubbed": gettext_noop(
        "The scrub has not run since. Deleted rows may remain in the database's files."
    ),
    "old_transaction": gettext_noop(
        "An older transaction or a replica could still see the rows, so the scrub had to wait."
    ),
    "table_busy": gettext_noop("A table was too busy to be rewritten. The next scrub tries again."),
    "not_owner": gettext_noop("memgov's database role may not rewrite the tables."),
    "log_not_cleared": gettext_noop(
        "memgov's database role may not switch the write-ahead log and force a checkpoint."
    ),
    "log_kept": gettext_noop(
        "The server recycles, archives or keeps its write-ahead log, where rows may remain."
    ),
    "scan_not_repeated": gettext_noop(
        "This erasure was replayed from the ledger, which has no names, "
        "so other memories were not searched for them again."
    ),
}


def _explained(sentences: Mapping[str, str], code: str, **details: Any) -> dict[str, Any]:
    return {"code": code, **details, "why": sentences[code]}


def _not_done(erasure: Erasure) -> list[str]:
    gaps = list(erasure.scrub_gaps)
    if erasure.removed and erasure.level == Level.DELETED and not gaps:
        gaps.append("not_scrubbed")
    if erasure.digests and erasure.hidden_at and not erasure.scanned_at:
        gaps.append("scan_not_repeated")
    return gaps


def _statement(erasure: Erasure, receipt: Receipt) -> dict[str, Any]:
    tenant, refused = locked_tenant(), erasure.outcome == Outcome.REFUSED
    retained = [_explained(RETAINED, code, count=n) for code, n in sorted(erasure.retained.items())]
    return {
        "iss": settings.MEMGOV_URL,
        "jti": str(receipt.pk),
        "number": receipt.number,
        "issued_at": iso(receipt.issued_at),
        "tenant": {"id": str(tenant.uid), "slug": tenant.slug},
        "erasure": str(erasure.pk),
        "covers": "subject" if erasure.digests else "memories",
        "subject_hash": erasure.subject_digest or None,
        "regime": erasure.regime,
        "outcome": erasure.outcome,
        "level": erasure.level if erasure.removed else None,
        **{
            name: iso(getattr(erasure, name))
            for name in (
                *("received_at", "due_at", "extended_at", "hidden_at", "removed_at"),
                *("scanned_at", "scrubbed_at", "replayed_at", "closed_at"),
            )
        },
        "memories_found": erasure.found,
        "stores": [
            {"store": store, "removed": count, "level": erasure.level}
            for store, count in sorted(erasure.removed.items())
        ],
        "retained": [] if refused else [*retained, {"code": "audit_trail", "why": ALWAYS_RETAINED}],
        "scrub": [_explained(SCRUB_STEPS, code) for code in erasure.scrub_steps],
        "not_done": [_explained(NOT_DONE, code) for code in _not_done(erasure)],
        "out_of_reach": []
        if refused
        else [_explained(OUT_OF_REACH, code) for code in OUT_OF_REACH],
        "audit": {"sequence": tenant.audit_sequence, "head": tenant.audit_head},
    }


def latest_receipt(erasure: Erasure) -> Receipt | None:
    return Receipt.objects.filter(erasure=erasure).order_by("number").last()


def receipt_of(erasure: Erasure) -> Receipt:
    if receipt := latest_receipt(erasure):
        return receipt
    raise ConflictError("This erasure has no receipt until it is done.", code="not_done")


def issue_receipt(actor: Actor, erasure: Erasure) -> None:
    last = latest_receipt(erasure)
    number = last.number + 1 if last else 1
    receipt = Receipt(erasure=erasure, number=number, issued_at=timezone.now())
    receipt.jws = sign(_statement(erasure, receipt), kind=KIND)
    receipt.save(force_insert=True)
    record(
        actor,
        "receipt.issued",
        subject_digest=erasure.subject_digest or None,
        erasure=str(erasure.pk),
        number=number,
        outcome=erasure.outcome,
        level=erasure.level,
    )


def receipt_document(receipt: Receipt) -> dict[str, Any]:
    statement = jwt.decode(receipt.jws, options={"verify_signature": False})
    return {"receipt": statement, "jws": receipt.jws}


def printable(receipt: Receipt) -> dict[str, Any]:
    """Return the receipt's statement for a page, verified and translated."""
    statement = verify_jws(receipt.jws, public_keys(), kind=KIND)
    for part in ("retained", "scrub", "not_done", "out_of_reach"):
        # The receipts of 0.1.0 have no `scrub`.
        for item in statement.get(part, []):
            item["why"] = _(item["why"])
    return statement


def expire_receipts(tenant: Tenant) -> None:
    """Delete closed requests and their receipts, `audit_days` after the last receipt was issued."""
    with locked(tenant):
        limit = timezone.now() - timedelta(current_policy().audit_days)
        old = Erasure.objects.filter(closed_at__lt=limit).exclude(receipts__issued_at__gte=limit)
        if ids := list(old.values_list("pk", flat=True)):
            Receipt.objects.filter(erasure__in=ids).delete()
            TextMatch.objects.filter(erasure__in=ids).delete()
            Erasure.objects.filter(pk__in=ids).delete()
            record(Actor.system(tenant, "erasure"), "receipts.expired", requests=len(ids))
