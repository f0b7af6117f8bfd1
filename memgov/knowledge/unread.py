"""Reads in a job the memories that no write has read: those of a bulk import or an earlier release.

Reading may protect, raise importance and open questions. It never deletes, supersedes or
unprotects, and it keeps what a person or a caller set.
"""

from collections.abc import Sequence

from django.db.models import Q, QuerySet

from memgov.audit.trail import Entry, record_all
from memgov.core.jobs.models import Job
from memgov.core.jobs.runner import start_unless_waiting
from memgov.knowledge.conflicts import check_conflicts
from memgov.knowledge.models import Unread
from memgov.knowledge.similar import Comparison, Text, compare_with_earlier, save_vectors
from memgov.knowledge.topics import find_topics
from memgov.memories.bulk import save_fields
from memgov.memories.expiry import EXPIRY_FIELDS, derive_expiry
from memgov.memories.models import DORMANT, Memory, Reason, TtlClass
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import not_hidden, with_names
from memgov.text.analysis import UNREAD, Analysis, read_all
from tenants.actors import Actor
from tenants.scope import current_tenant, locked

READING_JOB = "reading"
CHUNK = 100

_FIELDS = ("importance", "importance_reasons", "importance_trusted", "protected", "ttl_class")


def queue_reading(rows: Sequence[Unread]) -> None:
    """Note that these memories are to be read. `start_reading` has the worker do it."""
    Unread.objects.bulk_create(rows, ignore_conflicts=True)


def start_reading() -> None:
    """Start a job that reads what is unread, unless one is waiting to start."""
    if Unread.objects.exists():
        start_unless_waiting(current_tenant(), READING_JOB)


def reading_step(job: Job) -> bool:
    return not _read_chunk(Unread.objects.all())


def read_before_sweep() -> bool:
    """Read a chunk of the memories whose rating or class may change. Return whether any were."""
    may_change = Q(may_classify=True) | ~Q(memory__importance_trusted=True)
    return _read_chunk(Unread.objects.filter(may_change))


def _read_chunk(unread: QuerySet[Unread]) -> bool:
    if not (ids := list(unread.order_by("pk").values_list("pk", flat=True)[:CHUNK])):
        return False
    actor = Actor.system(current_tenant(), "reader")
    memories = with_names(not_hidden()).filter(pk__in=ids).order_by("pk")
    texts = [Text.of(memory, Analysis(memory.content)) for memory in memories]
    read_all([text.analysis for text in texts])
    compared = list(zip(texts, compare_with_earlier(texts), strict=True))
    findings = {
        memory.pk: find_topics(text.analysis, memory.attribute, memory.external_id)
        for memory, text in zip(memories, texts, strict=True)
    }

    with locked(actor.tenant):
        # Meanwhile one may have been edited, erased, or read by another job.
        rows, current = unread.in_bulk(ids), memories.in_bulk()
        done = [
            (current[text.id], text.analysis, comparison)
            for text, comparison in compared
            if text.id in rows and text.id in current
            if current[text.id].content == text.analysis.text
        ]
        edited = current.keys() - {memory.pk for memory, _, _ in done}
        Unread.objects.filter(pk__in=rows.keys() - edited).delete()
        changed = [m for m, analysis, found in done if _apply(m, rows[m.pk], analysis, found)]
        save_fields(changed, [*_FIELDS, *EXPIRY_FIELDS])
        record_all(actor, map(_rated_event, changed))
        for memory, _, _ in done:
            memory.topics, memory.spans = findings[memory.pk]
        # Not `save_fields`: a new revision would drop each of them from a sweep's plan.
        Memory.objects.bulk_update([memory for memory, _, _ in done], ["topics", "spans"])
        save_vectors(comparison.row for m, _, comparison in done if m.state not in DORMANT)
        matches = {memory.pk: comparison.matches for memory, _, comparison in done}
        check_conflicts(actor=actor, ids=(), matches=matches, revised=matches.keys())
    return True


def _apply(memory: Memory, unread: Unread, analysis: Analysis, comparison: Comparison) -> bool:
    """Set what the analysis found, where memgov may decide. Return whether anything changed."""
    policy, before = current_policy(), [getattr(memory, name) for name in _FIELDS]
    if unread.may_classify and memory.ttl_class == TtlClass.GENERAL:
        memory.ttl_class = analysis.ttl_class
        derive_expiry(memory, policy)
    # Only the rater gives reasons: an importance from a caller or a person clears them.
    if memory.importance_reasons:
        rating = analysis.rating(novelty=comparison.novelty)
        is_placeholder = tuple(memory.importance_reasons) == UNREAD.reasons
        if is_placeholder or rating.importance > memory.importance:
            memory.importance, memory.importance_reasons = rating.importance, list(rating.reasons)
    if memory.importance_reasons or not memory.importance_trusted:
        memory.importance_trusted = analysis.is_sure
    may_protect = unread.may_protect and memory.reason != Reason.SUPERSEDED
    if may_protect and memory.importance_reasons and memory.earns_protection(policy):
        memory.protected = True
    return before != [getattr(memory, name) for name in _FIELDS]


def _rated_event(memory: Memory) -> Entry:
    data = {name: getattr(memory, name) for name in ("importance", "protected", "ttl_class")}
    return Entry("memory.rated", memory.pk, memory.subject_digest, data=data)
