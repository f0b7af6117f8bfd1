"""The access journal: copies, in the file store, of the audit events that change access.

A restore rolls the database back, but not the file store. So each start can find the changes that
the database lacks, and `operations.recovery.journal_replay` applies again those that took access
away.
"""

import json
import logging
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from cryptography.exceptions import InvalidTag
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction

from memgov.audit.models import Event, JournalFile
from memgov.core.storage import stored_names
from tenants.keyring import LEDGER, Keyring, instance_key
from tenants.models import Tenant
from tenants.scope import locked_tenant, tenant_scope

logger = logging.getLogger(__name__)

ACTIONS = frozenset(
    {
        *("key.revoked", "invitation.withdrawn", "invitation.accepted"),
        *("member.added", "member.role_changed", "member.removed"),
        *("consent.given", "consent.revoked", "hold.placed", "hold.extended", "hold.released"),
        *("subject.restricted", "subject.unrestricted", "subject.restriction_extended"),
        *("memory.quarantined", "memory.restored", "webhook.changed", "webhook.deleted"),
        "statistics.answered",
        *("tenant.suspended", "tenant.resumed", "policy.changed", "profiling.changed"),
    }
)


def changes_access(action: str, data: Mapping[str, Any]) -> bool:
    if action == "memory.restored":
        return bool(data["from"] in ("quarantined", "deleted"))
    return action in ACTIONS


def _folder(tenant: Tenant) -> str:
    return f"journal/{tenant.uid}"


def schedule(first: int, last: int) -> None:
    """Copy the events in this range of the chain once the transaction commits."""
    tenant = locked_tenant()
    JournalFile.objects.create(first_sequence=first, last_sequence=last)
    transaction.on_commit(lambda: save_pending(tenant))


def save_pending(tenant: Tenant) -> None:
    """Write the journal files that the file store still lacks.

    If the store is down, the change still takes effect, because a revocation must not wait. The
    copy is retried each hour, at each start and before a restore.
    """
    with tenant_scope(tenant):
        for file in JournalFile.objects.filter(saved=False).select_for_update(skip_locked=True):
            in_range = Event.objects.filter(
                sequence__range=(file.first_sequence, file.last_sequence), action__in=ACTIONS
            )
            events = [e.document() for e in in_range if changes_access(e.action, e.data)]
            encrypted = Keyring(instance_key(LEDGER)).encrypt(json.dumps(events).encode())
            try:
                if not default_storage.exists(name := f"{_folder(tenant)}/{file.pk}"):
                    default_storage.save(name, ContentFile(encrypted))
            except OSError:
                logger.exception("The access journal of %s could not be written.", tenant.slug)
                return
            JournalFile.objects.filter(pk=file.pk).update(saved=True)


def take_lost_events() -> list[dict[str, Any]]:
    """Return the journal's events that the database lacks, oldest first, and mark them as read."""
    folder, events = _folder(locked_tenant()), []
    known = set(map(str, JournalFile.objects.values_list("pk", flat=True)))
    for name in set(stored_names(folder)) - known:
        try:
            with default_storage.open(f"{folder}/{name}") as file:
                events += json.loads(Keyring(instance_key(LEDGER)).decrypt(file.read()))
            JournalFile.objects.create(pk=UUID(name), saved=True)
        except (InvalidTag, IndexError, ValueError):
            logger.error("%s/%s is not a file of this installation's journal.", folder, name)
    in_chain = Event.objects.filter(sequence__in={event["sequence"] for event in events})
    present = set(in_chain.values_list("hash", flat=True))
    lost = {event["hash"]: event for event in events if event["hash"] not in present}
    return sorted(lost.values(), key=lambda event: (event["at"], event["sequence"]))
