"""Appends events to a tenant's audit chain, in the transaction of the change that they record."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.utils import timezone

from memgov.audit import journal
from memgov.audit.chain import encode, event_body, text_hash, timestamp
from memgov.audit.models import Note
from memgov.core.sql import execute
from tenants.actors import Actor
from tenants.scope import locked

_APPEND = """
WITH appended AS (
    INSERT INTO audit_event (
        tenant_id, sequence, at, action, actor, memory, subject_digest, note, data, previous, hash
    )
    SELECT %(tenant)s, * FROM json_to_recordset(%(events)s) AS event (
        sequence bigint, at timestamptz, action text, actor text, memory uuid, subject text,
        note uuid, data jsonb, previous text, hash text
    )
)
UPDATE tenants_tenant SET audit_sequence = %(sequence)s, audit_head = %(head)s
WHERE id = %(tenant)s
"""


@dataclass(frozen=True, slots=True)
class Entry:
    """An event that is yet to be appended."""

    action: str
    memory: UUID | None = None
    subject_digest: str | None = None
    note: UUID | None = None
    data: Mapping[str, Any] = field(default_factory=dict)


def record_all(actor: Actor, entries: Iterable[Entry]) -> None:
    """Append these entries to the chain in one statement."""
    with locked(actor.tenant) as tenant:
        at, sequence, head = timestamp(timezone.now()), tenant.audit_sequence, tenant.audit_head
        new, documents = list(entries), []
        for entry in new:
            sequence += 1
            document = event_body(entry, sequence=sequence, at=at, actor=actor.id)
            document["previous"] = head
            text = encode(document)
            head = text_hash(text)
            documents.append(f'{text[:-1]},"hash":"{head}"}}')
        if documents:
            events = f"[{','.join(documents)}]"
            execute(_APPEND, {"events": events, "sequence": sequence, "head": head})
            tenant.audit_sequence, tenant.audit_head = sequence, head
            if any(journal.changes_access(entry.action, entry.data) for entry in new):
                journal.schedule(sequence - len(new) + 1, sequence)


def record(
    actor: Actor,
    action: str,
    /,
    *,
    memory: UUID | None = None,
    subject_digest: str | None = None,
    note: UUID | None = None,
    **data: Any,
) -> None:
    """Append one event. Other keyword arguments become its data."""
    record_all(actor, [Entry(action, memory, subject_digest, note, data)])


def save_note(text: str) -> UUID | None:
    """Store a typed note outside the chain and return its id, or None for an empty one."""
    return Note.objects.create(text=text).pk if text else None
