"""Exports the audit trail as JSON Lines, ending with a signed statement of its contents."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from memgov.audit.chain import EXPORT, canonical, timestamp
from memgov.audit.filters import EventFilter
from memgov.audit.models import Event
from memgov.audit.signing import sign
from memgov.audit.trail import record
from memgov.core.errors import InvalidError
from tenants.actors import Actor
from tenants.keyring import subject_digest
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

CHUNK = 2000
# With more runs of consecutive events, the statement lists none. A fault is then detected but not
# located.
MAX_RUNS = 10_000


def in_chunks(tenant: Tenant, events: QuerySet[Event], after: int = 0) -> Iterator[list[Event]]:
    """Yield the events in chunks.

    Each chunk has its own transaction, because a streamed response outlives the view's.
    """
    while True:
        with tenant_scope(tenant):
            chunk = list(events.filter(sequence__gt=after).order_by("sequence")[:CHUNK])
        if not chunk:
            return
        yield chunk
        after = chunk[-1].sequence


def export_events(*, actor: Actor, filters: Mapping[str, Any] | None = None) -> Iterator[str]:
    """Return the lines of an export. `filters` are those of `EventFilter`.

    The filters are validated and the export is audited at once. The events are read as they are
    sent.
    """
    with locked(actor.tenant) as tenant:
        filterset = EventFilter(dict((filters or {}).items()), Event.objects.all())
        if not filterset.is_valid():
            name, messages = next(iter(filterset.errors.items()))
            raise InvalidError.of(name, str(messages[0]))
        used = {name: str(value) for name, value in filterset.form.cleaned_data.items() if value}
        if "subject" in used:
            used["subject"] = subject_digest(tenant, used["subject"])
        record(actor, "audit.exported", filters=sorted(used))
        statement = {
            "tenant": str(tenant.uid),
            "slug": tenant.slug,
            "filters": used,
            "sequence": tenant.audit_sequence,
            "head": tenant.audit_head,
            "issued_at": timestamp(timezone.now()),
        }
        return _lines(tenant, filterset.qs.filter(sequence__lte=tenant.audit_sequence), statement)


def _lines(tenant: Tenant, events: QuerySet[Event], statement: dict[str, Any]) -> Iterator[str]:
    digest, count, first, last = hashlib.sha256(), 0, None, None
    runs: list[list[int]] = []
    for chunk in in_chunks(tenant, events):
        first, last, count = first or chunk[0].sequence, chunk[-1].sequence, count + len(chunk)
        for event in chunk:
            digest.update(event.hash.encode())
            if runs and runs[-1][1] == event.sequence - 1:
                runs[-1][1] = event.sequence
            elif len(runs) <= MAX_RUNS:
                runs.append([event.sequence, event.sequence])
        yield "".join(f"{canonical(event.document())}\n" for event in chunk)
    if not statement["filters"]:
        # List the expected range, not the one found, so that a gap in the database is detected too.
        runs = [[first or 1, statement["sequence"]]]
    statement |= {"first": first, "last": last, "count": count, "digest": digest.hexdigest()}
    statement["runs"] = runs if len(runs) <= MAX_RUNS else None
    yield f"{canonical({'statement': statement, 'jws': sign(statement, kind=EXPORT)})}\n"
