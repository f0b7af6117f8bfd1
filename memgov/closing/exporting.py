"""All of a tenant's memories, in the form that an import reads."""

import json
from collections.abc import Iterator
from uuid import UUID

from memgov.audit.trail import record
from memgov.memories.documents import describe
from memgov.memories.visibility import unconcealed, with_names
from memgov.redaction.output import require_unredacted
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import tenant_scope

CHUNK = 500


def export_tenant(*, actor: Actor) -> Iterator[str]:
    """JSON Lines, in every state. It is recorded at once, and read as it is sent."""
    require_unredacted(actor)
    record(actor, "tenant.exported")
    return _lines(actor.tenant)


def _lines(tenant: Tenant) -> Iterator[str]:
    after = UUID(int=0)
    while True:
        with tenant_scope(tenant):
            chunk = list(with_names(unconcealed()).filter(pk__gt=after).order_by("pk")[:CHUNK])
            documents = describe(chunk)
        if not chunk:
            return
        yield "".join(f"{json.dumps(document, ensure_ascii=False)}\n" for document in documents)
        after = chunk[-1].pk
