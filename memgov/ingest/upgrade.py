"""Upgrades the memories that an earlier release stored.

This needs the tenants' keys, the embedding model and the audit trail, so it is not a Django
migration. `prepare` runs it at each start and after each restore. It finds its rows by their null
`importance_trusted`, so it resumes after a crash and does nothing twice.
"""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet

from memgov.audit.models import Event
from memgov.audit.trail import Entry, record_all
from memgov.client.field_mapping import is_run_or_app
from memgov.core.errors import ConflictError, QuotaExceededError
from memgov.core.personal_data import among
from memgov.ingest.drafts import Draft
from memgov.knowledge.models import Unread
from memgov.knowledge.unread import queue_reading, start_reading
from memgov.memories.bulk import save_fields
from memgov.memories.models import DORMANT, Memory, Reason, State, TtlClass
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import not_hidden, with_names
from memgov.retention.restore import embed_dormant, restore_locked
from memgov.search.index.embedded import Embedded
from memgov.text.analysis import Analysis
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

CHUNK = 1000
CAUSE = "upgrade"


def _expires_by_run_id(memory: Memory) -> bool:
    """Return whether the memory expires only because it was written with a run_id or app_id."""
    if memory.ttl_class != TtlClass.TASK or memory.expiry_given or not memory.task:
        return False
    conversation = memory.conversation.name if memory.conversation else None
    return (
        is_run_or_app(memory.task.name, conversation, memory.tags)
        and Analysis(memory.content).ttl_class != TtlClass.TASK
    )


def _reclassified(memories: Sequence[Memory]) -> set[UUID | None]:
    """Return the ids of the memories whose class somebody chose after they were written."""
    chosen = Q(action="memory.edited", data__fields__contains=["ttl_class"])
    chosen |= Q(action="review.decided", data__ttl_class=TtlClass.TASK)
    events = Event.objects.filter(chosen, memory__in=[memory.pk for memory in memories])
    return set(events.values_list("memory", flat=True))


def _restore_expired(actor: Actor, memories: Sequence[Memory], embedded: Embedded) -> set[UUID]:
    """Make expired memories active again. Return the ids of those that exceed the quota."""
    try:
        with transaction.atomic():
            restore_locked(actor=actor, memories=memories, embedded=embedded, cause=CAUSE)
    except (QuotaExceededError, ConflictError) as error:
        if len(memories) > 1:
            return {pk for memory in memories for pk in _restore_expired(actor, [memory], embedded)}
        # One that is past the legal limit of age, or whose external_id is taken, is not restored.
        if isinstance(error, QuotaExceededError):
            return {memories[0].pk}
    return set()


def _remove_expiry(actor: Actor, memories: Sequence[Memory], embedded: Embedded) -> set[UUID]:
    """Remove the memories' expiry and undo its effects. Return the ids that wait for quota."""
    expired = [m for m in memories if m.reason == Reason.EXPIRED and m.state != State.ACTIVE]
    waiting = _restore_expired(actor, expired, embedded) if expired else set()
    # One that waits in a backup keeps its class, which is how the next start finds it again.
    done = [memory for memory in memories if memory.pk not in waiting]
    for memory in done:
        memory.ttl_class, memory.expires_at = TtlClass.GENERAL, None
    save_fields(done, ["ttl_class", "expires_at"])
    data = {"ttl_class": TtlClass.GENERAL, "cause": CAUSE}
    record_all(
        actor, (Entry("memory.reclassified", m.pk, m.subject_digest, data=data) for m in done)
    )
    return waiting


def _upgrade(actor: Actor, chunk: QuerySet[Memory]) -> None:
    tasks = with_names(chunk).filter(ttl_class=TtlClass.TASK, expiry_given=False)
    dormant = tasks.filter(state__in=DORMANT, reason=Reason.EXPIRED)
    embedded = embed_dormant(list(filter(_expires_by_run_id, dormant)))
    with locked(actor.tenant):
        expiring = list(filter(_expires_by_run_id, tasks))
        chosen = _reclassified(expiring)
        waiting = _remove_expiry(actor, [m for m in expiring if m.pk not in chosen], embedded)
        examined = chunk.exclude(pk__in=waiting)
        queue_reading(_unread(examined.exclude(state=State.DELETED)))
        # Only the rater gives reasons. Its rating is not trusted until the text is read again.
        examined.filter(importance_reasons__isnull=False).update(importance_trusted=False)
        examined.update(importance_trusted=True)


def _unread(memories: QuerySet[Memory]) -> list[Unread]:
    """Return rows that let the worker protect a memory, unless somebody chose not to."""
    importances = dict(memories.values_list("pk", "importance"))
    chosen = Event.objects.filter(
        Q(action="memory.edited", data__fields__contains=["protected"])
        | Q(data__was_protected=True),
        memory__in=among(list(importances)),
    )
    decided, limit = set(chosen.values_list("memory", flat=True)), current_policy().protect_at
    # One that was rated highly enough is protected already, unless its caller said otherwise.
    return [
        Unread(memory_id=pk, may_classify=False, may_protect=pk not in decided and rated < limit)
        for pk, rated in importances.items()
    ]


def upgrade_memories(tenant: Tenant) -> None:
    """Remove expiry dates that a run_id or app_id caused, and have each memory read again."""
    actor, after = Actor.system(tenant, CAUSE), UUID(int=0)
    while True:
        with tenant_scope(tenant):
            pending = not_hidden().filter(importance_trusted=None).order_by("pk")
            ids = list(pending.filter(pk__gt=after).values_list("pk", flat=True)[:CHUNK])
            if not ids:
                # Also for an import that was cut short.
                start_reading()
                return
            _upgrade(actor, pending.filter(pk__in=among(ids)))
            after = ids[-1]


def upgrade_all_memories() -> None:
    for tenant in Tenant.objects.exclude(status=Tenant.Status.CLOSED).select_related("plan"):
        upgrade_memories(tenant)


def upgrade_exported(draft: Draft) -> Draft:
    """Remove the expiry that a run_id or app_id caused from a line of an earlier release's export.

    An export does not say whether a date was given. One that follows from the class was not.
    """
    if "id" not in draft or draft.get("ttl_class") != TtlClass.TASK:
        return draft
    stated_at, expires_at = draft.get("created_at"), draft.get("expires_at")
    if not (stated_at and expires_at) or draft.get("reason") == Reason.TASK_COMPLETED:
        return draft
    # mem0's expiration_date ends at midnight in UTC.
    is_derived = expires_at.timestamp() % 86_400 != 0 or (
        expires_at == stated_at + timedelta(current_policy().task_ttl_days)
    )
    is_run = is_run_or_app(draft.get("task"), draft.get("conversation"), draft.get("tags", ()))
    if not (is_derived and is_run) or Analysis(draft["content"]).ttl_class == TtlClass.TASK:
        return draft
    upgraded = draft.copy()
    upgraded["ttl_class"] = TtlClass.GENERAL
    del upgraded["expires_at"]
    if draft.get("reason") == Reason.EXPIRED:
        upgraded["state"] = State.ACTIVE
    return upgraded
