"""The weekly job that writes summaries and archives what they stand for."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from memgov.audit.trail import record
from memgov.core.errors import ConflictError, ServiceError
from memgov.core.jobs.models import UNFINISHED, Job
from memgov.core.jobs.runner import start_job
from memgov.ingest.drafts import Draft
from memgov.ingest.grouping import dispensable, groups_among, summary_of
from memgov.ingest.write import write_memories
from memgov.knowledge.models import Consolidation
from memgov.memories.guards import frozen
from memgov.memories.models import Memory, Reason, State, Subject, TtlClass
from memgov.memories.policy.current import current_policy, policy_of
from memgov.memories.value import scores
from memgov.memories.visibility import visible_to, with_names
from memgov.retention.disposal import dispose
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

CONSOLIDATION_JOB = "consolidation"
EVERY = timedelta(days=7)
MOST_OF_A_SUBJECT = 2000
GROUPS_IN_A_STEP = 5
MOST_TAGS = 100


def start_consolidation(*, actor: Actor) -> Consolidation:
    """Or return the one that is running."""
    with locked(actor.tenant) as tenant:
        if running := Consolidation.objects.filter(job__state__in=UNFINISHED).first():
            return running
        run = Consolidation.objects.create(job=start_job(tenant, CONSOLIDATION_JOB))
        record(actor, "consolidation.started", consolidation=str(run.pk))
        return run


def start_weekly_consolidation(tenant: Tenant) -> None:
    with tenant_scope(tenant):
        lately = Consolidation.objects.filter(job__created_at__gt=timezone.now() - EVERY)
        if policy_of(tenant).consolidate and not lately.exists():
            start_consolidation(actor=Actor.system(tenant, CONSOLIDATION_JOB))


def _draft(group: Sequence[Memory]) -> Draft:
    first, lasting = group[0], any(m.ttl_class == TtlClass.PREFERENCE for m in group)
    draft: Draft = {
        "content": summary_of(group),
        "derived_from": [memory.pk for memory in group],
        "ttl_class": TtlClass.PREFERENCE if lasting else TtlClass.GENERAL,
        "importance": max(memory.importance for memory in group),
        "importance_trusted": all(memory.importance_trusted for memory in group),
        "confidence": min(memory.confidence for memory in group),
        "protected": False,
        # The oldest source's, so that a summary is no way round the legal limit of age.
        "created_at": first.created_at,
        "tags": list(dict.fromkeys(["summary", *(t for m in group for t in m.tags)]))[:MOST_TAGS],
    }
    if first.subject:
        draft["subject"] = first.subject.name
    if first.agent:
        draft["agent"] = first.agent.name
    if first.conversation:
        draft["conversation"] = first.conversation.name
    return draft


def _replace(actor: Actor, groups: Sequence[Sequence[Memory]]) -> int:
    """All or nothing. Count the memories that were archived."""
    drafts = [_draft(group) for group in groups]
    revisions = {memory.pk: memory.revision for group in groups for memory in group}
    with transaction.atomic():
        write_memories(actor=actor, drafts=drafts)
        with locked(actor.tenant):
            sources = visible_to(actor).filter(pk__in=revisions, protected=False).exclude(frozen())
            if dict(sources.values_list("pk", "revision")) != revisions:
                raise ConflictError("A source changed while its summary was written.")
            dispose(
                actor=actor,
                scored=scores(list(revisions), current_policy(), timezone.now()),
                to=State.ARCHIVED,
                reason=Reason.UNUSED,
                approved_by=actor.id,
            )
    return len(revisions)


def consolidation_step(job: Job) -> bool:
    run, actor = Consolidation.objects.get(job=job), Actor.system(job.tenant, CONSOLIDATION_JOB)
    theirs = with_names(dispensable(actor)).filter(subject=run.next_subject or None)
    groups = groups_among(list(theirs.order_by("created_at", "id")[:MOST_OF_A_SUBJECT]))
    try:
        if taken := groups[:GROUPS_IN_A_STEP]:
            run.archived += _replace(actor, taken)
            run.summaries += len(taken)
    except ServiceError:
        # A quota is full or a source has changed: this subject waits for the next run.
        groups = []
    following: int | None = run.next_subject
    if len(groups) <= GROUPS_IN_A_STEP:
        later = Subject.objects.filter(pk__gt=run.next_subject).order_by("pk")
        following = later.values_list("pk", flat=True).first()
    run.next_subject = following or run.next_subject
    run.save()
    return following is None
