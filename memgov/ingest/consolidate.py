"""The weekly job that summarises groups of memories and archives the originals."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from memgov.audit.trail import record
from memgov.core.errors import ConflictError, ServiceError
from memgov.core.jobs.models import UNFINISHED, Job
from memgov.core.jobs.runner import start_job
from memgov.ingest.drafts import Draft
from memgov.ingest.write import write_memories
from memgov.knowledge.conflicts import open_conflicts
from memgov.knowledge.models import Consolidation
from memgov.memories.expiry import CONVERSATION_IDLE
from memgov.memories.guards import frozen
from memgov.memories.models import Access, Memory, Reason, State, Subject, TtlClass
from memgov.memories.policy.models import current_policy, llm_enabled, policy_of
from memgov.memories.value import scores
from memgov.memories.visibility import visible_to, with_names
from memgov.retention.disposal import dispose
from memgov.text import llm, tokens
from memgov.text.claims.parser import parse_claims
from memgov.text.dates import depends_on_its_day
from memgov.text.sentences import HAN
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

MAX_REFERENCES = 1
UNREAD_FOR = timedelta(days=30)
MIN_SIMILARITY = 0.7
MIN_TURNS = 3
# The characters that one summary may cover. Search finds a longer text poorly.
MAX_SOURCE_LENGTH = 1500

# Numbers with their units, names, and negations. Near-duplicates must agree on these.
_KEY_DETAILS = re.compile(
    r"\S*\d\S*(?: \w+)?|(?<=[a-z,] )[A-Z]\w+|\b(?:not|no|never)\b|n['’]t\b|[不没无]", re.ASCII
)
_CHINESE = re.compile(f"[{HAN}]")

CONSOLIDATION_JOB = "consolidation"
INTERVAL = timedelta(days=7)
MAX_PER_SUBJECT = 2000
GROUPS_PER_STEP = 5
MAX_TAGS = 100


def consolidation_candidates(actor: Actor) -> QuerySet[Memory]:
    """Return the memories that may be summarised: rarely used, unprotected and unlinked.

    A summary has sources, so it is never summarised again.
    """
    policy, now, disputed = current_policy(), timezone.now(), open_conflicts(actor)
    read_lately = Access.objects.filter(memory=OuterRef("pk"), at__gt=now - UNREAD_FOR)
    plain = visible_to(actor).filter(
        ~Exists(read_lately),
        state=State.ACTIVE,
        protected=False,
        expires_at=None,
        external_digest=None,
        event_label=None,
        entity__isnull=True,
        attribute__isnull=True,
        relations__isnull=True,
        sources=None,
        reference_count__lte=MAX_REFERENCES,
        confidence__gte=policy.verify_below,
        created_at__lt=now - timedelta(policy.grace_days),
    )
    free = plain.exclude(frozen()).exclude(spared_until__gt=now)
    return free.exclude(pk__in=disputed.values("older")).exclude(pk__in=disputed.values("newer"))


def _split_by_length(memories: Sequence[Memory]) -> Iterator[list[Memory]]:
    run: list[Memory] = []
    for memory in memories:
        if sum(len(each.content) for each in (*run, memory)) > MAX_SOURCE_LENGTH:
            yield run
            run = []
        run.append(memory)
    yield run


def _near_duplicates(memories: Sequence[Memory]) -> Iterator[list[Memory]]:
    """Group memories whose terms mostly overlap.

    Each is compared with its group's first member, so that a group cannot drift in topic.
    """
    groups: list[tuple[set[str], list[Memory]]] = []
    for memory in memories:
        terms = set(tokens.terms(memory.content))
        for first, group in groups:
            if terms and len(terms & first) >= MIN_SIMILARITY * len(terms | first):
                group.append(memory)
                break
        else:
            groups.append((terms, [memory]))
    return (run for _, group in groups for run in _split_by_length(group) if len(run) > 1)


def groups_among(memories: Sequence[Memory]) -> list[list[Memory]]:
    """Group memories into ended conversations and sets of near-duplicates.

    `memories` must be sorted oldest first and loaded through `with_names`.
    """
    busy_since = timezone.now() - CONVERSATION_IDLE
    conversations, by_details = defaultdict(list), defaultdict(list)
    for memory in memories:
        # Skip facts: a summary is on no entity card, and a part of it cannot be superseded.
        if any(claim.holds or claim.target for claim in parse_claims(memory.content).claims):
            continue
        # A summary has one date, from which "tomorrow" would be misread.
        if depends_on_its_day(memory.content):
            continue
        scope, conversation_row = (
            (memory.owner, memory.agent_id, memory.speaker),
            memory.conversation,
        )
        if conversation_row is None:
            by_details[scope, frozenset(_KEY_DETAILS.findall(memory.content))].append(memory)
        elif conversation_row.active_at is None or conversation_row.active_at < busy_since:
            conversations[scope, conversation_row.pk].append(memory)
    runs = (run for turns in conversations.values() for run in _split_by_length(turns))
    return [
        *(run for run in runs if len(run) >= MIN_TURNS),
        *(group for each in by_details.values() for group in _near_duplicates(each)),
    ]


def summary_of(memories: Sequence[Memory]) -> str:
    """Summarise the memories with the language model, or else join their distinct texts."""
    texts, written = list(dict.fromkeys(memory.content.strip() for memory in memories)), None
    with suppress(llm.ModelUnavailableError):
        written = llm.summarise(texts) if llm_enabled() else None
    label = "摘要：" if _CHINESE.search(texts[0]) else "Summary: "
    return label + (written or "\n".join(texts))


def start_consolidation(*, actor: Actor) -> Consolidation:
    """Start a consolidation job, or return the one that is running."""
    with locked(actor.tenant) as tenant:
        if running := Consolidation.objects.filter(job__state__in=UNFINISHED).first():
            return running
        run = Consolidation.objects.create(job=start_job(tenant, CONSOLIDATION_JOB))
        record(actor, "consolidation.started", consolidation=str(run.pk))
        return run


def start_weekly_consolidation(tenant: Tenant) -> None:
    with tenant_scope(tenant):
        lately = Consolidation.objects.filter(job__created_at__gt=timezone.now() - INTERVAL)
        if policy_of(tenant).consolidate and not lately.exists():
            start_consolidation(actor=Actor.system(tenant, CONSOLIDATION_JOB))


def _draft(group: Sequence[Memory]) -> Draft:
    first, has_preference = group[0], any(m.ttl_class == TtlClass.PREFERENCE for m in group)
    draft: Draft = {
        "content": summary_of(group),
        "derived_from": [memory.pk for memory in group],
        "ttl_class": TtlClass.PREFERENCE if has_preference else TtlClass.GENERAL,
        "importance": max(memory.importance for memory in group),
        "importance_trusted": all(memory.importance_trusted for memory in group),
        "confidence": min(memory.confidence for memory in group),
        "protected": False,
        # Use the oldest source's date, so that a summary cannot evade the legal limit of age.
        "created_at": first.created_at,
        "tags": list(dict.fromkeys(["summary", *(t for m in group for t in m.tags)]))[:MAX_TAGS],
    }
    if first.subject:
        draft["subject"] = first.subject.name
    if first.speaker:
        draft["speaker"] = first.speaker
    if first.agent:
        draft["agent"] = first.agent.name
    if first.conversation:
        draft["conversation"] = first.conversation.name
    return draft


def _replace_with_summaries(actor: Actor, groups: Sequence[Sequence[Memory]]) -> int:
    """Write the summaries and archive their sources atomically. Return the number archived."""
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
    """Summarise the next few groups of one subject. Return whether the job is finished."""
    run, actor = Consolidation.objects.get(job=job), Actor.system(job.tenant, CONSOLIDATION_JOB)
    candidates = with_names(consolidation_candidates(actor)).filter(
        subject=run.next_subject or None
    )
    groups = groups_among(list(candidates.order_by("created_at", "id")[:MAX_PER_SUBJECT]))
    try:
        if taken := groups[:GROUPS_PER_STEP]:
            run.archived += _replace_with_summaries(actor, taken)
            run.summaries += len(taken)
    except ServiceError:
        # A quota is full or a source has changed: this subject waits for the next run.
        groups = []
    following: int | None = run.next_subject
    if len(groups) <= GROUPS_PER_STEP:
        later = Subject.objects.filter(pk__gt=run.next_subject).order_by("pk")
        following = later.values_list("pk", flat=True).first()
    run.next_subject = following or run.next_subject
    run.save()
    return following is None
