"""A request that is sent again with its Idempotency-Key gets the first answer and does nothing."""

import json
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from memgov.ingest.models import ResponseReference, StoredResponse
from tenants.actors import Actor
from tenants.errors import ConflictError, GoneError
from tenants.models import Tenant
from tenants.scope import current_keyring, tenant_scope
from tenants.sql import execute

KEPT_FOR = timedelta(days=7)

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Answer(NamedTuple):
    status: int
    body: Any


def once(*, actor: Actor, key: str, request: str, work: Callable[[], Answer]) -> Answer:
    """In the transaction of `work`, so that its effect and its answer commit together."""
    keyring = current_keyring()
    # Keys that see different things must not get each other's answers.
    view = json.dumps(
        [actor.agent, actor.subject_digest, bool(actor.key and actor.key.redact), key]
    )
    key_digest, request_digest = (
        keyring.digest("idempotency", view),
        keyring.digest("request", request),
    )
    execute("SELECT pg_advisory_xact_lock(%(lock)s)", {"lock": keyring.token("idempotency", view)})

    if stored := StoredResponse.objects.filter(key_digest=key_digest).first():
        if stored.request_digest is None:
            raise GoneError("What this Idempotency-Key wrote or read has since been erased.")
        if stored.request_digest != request_digest:
            raise ConflictError(
                "This Idempotency-Key was used for another request.", code="idempotency_key_reused"
            )
        return Answer(stored.status, stored.body)

    answer = work()
    stored = StoredResponse.objects.create(
        key_digest=key_digest, request_digest=request_digest, body=answer.body, status=answer.status
    )
    ids = set(_ID.findall(json.dumps(answer.body)))
    ResponseReference.objects.bulk_create(ResponseReference(response=stored, target=i) for i in ids)
    return answer


def blank(responses: QuerySet[StoredResponse]) -> int:
    ids = list(responses.values_list("pk", flat=True))
    ResponseReference.objects.filter(response__in=ids).delete()
    return int(StoredResponse.objects.filter(pk__in=ids).update(request_digest=None, body=None))


def forget_old_responses(tenant: Tenant) -> None:
    with tenant_scope(tenant):
        old = StoredResponse.objects.filter(
            created_at__lt=timezone.now() - KEPT_FOR, request_digest__isnull=False
        )
        ResponseReference.objects.filter(response__in=old).delete()
        old.delete()
