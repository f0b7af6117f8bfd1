"""Stores the response to a request with an Idempotency-Key, and replays it for retries."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from memgov.compliance.ledger import erasure_times
from memgov.compliance.tombstones import erased_memories
from memgov.core.errors import ConflictError, ForbiddenError, GoneError
from memgov.core.sql import execute
from memgov.ingest.models import ResponseReference, StoredResponse
from memgov.memories.models import Memory
from memgov.memories.policy.models import policy_of
from memgov.memories.serialize import masked_response
from memgov.memories.visibility import accessible_to
from tenants.actors import Actor
from tenants.keyring import subject_digest
from tenants.models import Tenant
from tenants.scope import current_keyring, locked, tenant_scope

KEPT_FOR = timedelta(days=7)

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Result(NamedTuple):
    status: int
    body: Any


def _subjects_in(body: Any) -> Iterator[str]:
    if isinstance(body, dict) and isinstance(body.get("subject"), str):
        yield body["subject"]
    if isinstance(body, dict | list):
        for inner in body.values() if isinstance(body, dict) else body:
            yield from _subjects_in(inner)


def _references(tenant: Tenant, body: Any) -> list[ResponseReference]:
    digests = {subject_digest(tenant, name) for name in set(_subjects_in(body))}
    return [
        *(ResponseReference(target=UUID(each)) for each in set(_ID.findall(json.dumps(body)))),
        *(ResponseReference(subject_digest=digest) for digest in digests),
    ]


def _erased_since(at: datetime, references: Sequence[ResponseReference]) -> bool:
    """Return whether anything that a response refers to was erased after `at`.

    An erasure hides data before its job blanks the stored responses, so each replay must check.
    """
    times = erasure_times([each.subject_digest for each in references if each.subject_digest])
    ids = [each.target for each in references if each.target]
    return any(erased_at > at for erased_at in times.values()) or bool(erased_memories(ids))


def _memories_in(references: Sequence[ResponseReference]) -> QuerySet[Memory]:
    return Memory.objects.filter(pk__in=[each.target for each in references if each.target])


def _rules_digest(actor: Actor, memories: QuerySet[Memory]) -> bytes:
    """Hash the settings and states that decide how the actor sees these memories."""
    policy, now = policy_of(actor.tenant), timezone.now()
    rows = memories.order_by("pk").values_list("pk", "state", "reason", "version", "expires_at")
    rules = [
        actor.key and actor.key.scopes,
        policy.redact,
        policy.redact_patterns,
        [[*row, bool(expires_at and expires_at <= now)] for *row, expires_at in rows],
    ]
    return current_keyring().digest("rules", json.dumps(rules, default=str))


def _is_current(actor: Actor, stored: StoredResponse, memories: QuerySet[Memory]) -> bool:
    # A search holds no lock, so a memory may have changed between the read and the digest.
    changed = Q(state_changed_at__gt=stored.created_at) | Q(updated_at__gt=stored.created_at)
    same_rules = stored.rules_digest == _rules_digest(actor, memories)
    return same_rules and not memories.filter(changed).exists()


def _check_retry(actor: Actor, stored: StoredResponse, request_digest: bytes) -> QuerySet[Memory]:
    """Raise if the retry may not be replayed. Return the memories in its stored response."""
    references = list(ResponseReference.objects.filter(response=stored))
    if stored.request_digest is None or _erased_since(stored.created_at, references):
        raise GoneError("What this Idempotency-Key wrote or read has since been erased.")
    if stored.request_digest != request_digest:
        raise ConflictError(
            "This Idempotency-Key was used for another request.", code="idempotency_key_reused"
        )
    named = _memories_in(references)
    if named.exclude(pk__in=accessible_to(actor).filter(pk__in=named)).exists():
        raise ForbiddenError("This key may no longer see what this Idempotency-Key read.")
    return named


def run_once(
    *, actor: Actor, key: str, request: str, work: Callable[[], Result], is_read: bool = False
) -> Result:
    """Run `work` unless this key has a stored response. Its effect and response commit together.

    A replay follows the current access and masking rules. If they have changed, a read runs again,
    and a write's response is masked.
    """
    keyring = current_keyring()
    # API keys that see different things must not get each other's responses.
    view = json.dumps(
        [actor.agent, actor.subject_digest, bool(actor.key and actor.key.redact), key]
    )
    key_digest, request_digest = (
        keyring.digest("idempotency", view),
        keyring.digest("request", request),
    )
    execute("SELECT pg_advisory_xact_lock(%(lock)s)", {"lock": keyring.token("idempotency", view)})

    if stored := StoredResponse.objects.filter(key_digest=key_digest).first():
        named = _check_retry(actor, stored, request_digest)
        if not is_read:
            return Result(stored.status, masked_response(actor, stored.body))
        if _is_current(actor, stored, named):
            return Result(stored.status, stored.body)

    outdated, stored = stored, StoredResponse(key_digest=key_digest, created_at=timezone.now())
    result = work()
    stored.status, references = result.status, _references(actor.tenant, result.body)
    # A search holds no lock, so what it read may have been erased by now.
    with locked(actor.tenant):
        if outdated:
            ResponseReference.objects.filter(response=outdated).delete()
            outdated.delete()
        if _erased_since(stored.created_at, references):
            references = []
        else:
            stored.request_digest, stored.body = request_digest, result.body
            if is_read:
                stored.rules_digest = _rules_digest(actor, _memories_in(references))
        stored.save()
        for reference in references:
            reference.response = stored
        ResponseReference.objects.bulk_create(references)
    return result


def blank_responses(responses: QuerySet[StoredResponse]) -> int:
    """Empty stored responses, keeping the rows so that retries are refused. Return the count."""
    ids = list(responses.values_list("pk", flat=True))
    ResponseReference.objects.filter(response__in=ids).delete()
    return int(StoredResponse.objects.filter(pk__in=ids).update(request_digest=None, body=None))


def forget_old_responses(tenant: Tenant) -> datetime | None:
    """Delete the responses that are too old, and return when the next one will be."""
    with tenant_scope(tenant):
        stored = StoredResponse.objects.filter(request_digest__isnull=False)
        old = stored.filter(created_at__lt=timezone.now() - KEPT_FOR)
        ResponseReference.objects.filter(response__in=old).delete()
        old.delete()
        oldest: datetime | None = stored.aggregate(at=Min("created_at"))["at"]
        return oldest and oldest + KEPT_FOR
