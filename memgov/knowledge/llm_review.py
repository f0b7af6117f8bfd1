"""Has the language model review new memories in a job, after the write has returned."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import Q

from memgov.audit.trail import record
from memgov.core.jobs.models import Job
from memgov.core.jobs.runner import start_job
from memgov.knowledge.conflicts import apply_resolution
from memgov.knowledge.facts import current_memories
from memgov.knowledge.models import Cause, Conflict, Consultation, Outcome
from memgov.memories.bulk import save_fields
from memgov.memories.guards import frozen
from memgov.memories.models import Memory, TtlClass
from memgov.memories.policy.models import current_policy, llm_enabled
from memgov.memories.visibility import with_names
from memgov.search.pipeline import search
from memgov.search.query import SearchQuery
from memgov.text import llm
from tenants.actors import Actor
from tenants.scope import current_tenant, locked

LLM_REVIEW_JOB = "consultation"
NEAREST_COMPARED = 5


def queue_llm_review(new: Sequence[tuple[Memory, Mapping[str, object]]]) -> None:
    """Queue new memories for review. Each comes with the fields that its caller gave."""
    permanent = [(m, given) for m, given in new if m.ttl_class != TtlClass.EPHEMERAL]
    if permanent and llm_enabled():
        job = start_job(current_tenant(), LLM_REVIEW_JOB)
        Consultation.objects.bulk_create(
            Consultation(
                job=job,
                memory=memory,
                may_rate="importance" not in given,
                may_protect="protected" not in given,
            )
            for memory, given in permanent
        )


def _nearest(actor: Actor, memory: Memory) -> list[Memory]:
    query = SearchQuery(
        text=memory.content,
        subject=memory.subject.name if memory.subject else None,
        conversation=memory.conversation.name if memory.conversation else None,
        limit=NEAREST_COMPARED + 1,
    )
    found = search(actor=actor, query=query, expand=None, record=False).memories
    same = (m for m in found if (m.owner, m.speaker) == (memory.owner, memory.speaker))
    return [m for m in same if m != memory and not m.frozen]


def _rerate(actor: Actor, memory: Memory, importance: float, *, may_protect: bool) -> None:
    memory.importance, memory.importance_reasons = importance, []
    memory.importance_trusted = True
    if may_protect and memory.earns_protection(current_policy()):
        memory.protected = True
    save_fields([memory], ["importance", "importance_reasons", "importance_trusted", "protected"])
    data: dict[str, Any] = {"importance": importance, "protected": memory.protected}
    record(actor, "memory.rated", memory=memory.pk, subject_digest=memory.subject_digest, **data)


def _apply_verdicts(actor: Actor, memory: Memory, verdicts: Mapping[Memory, bool]) -> None:
    """Open or close conflicts according to the model's verdicts.

    It never demotes a memory, because a memory's text can manipulate the model.
    """
    touching = Conflict.objects.filter(Q(older=memory) | Q(newer=memory))
    known = {c.older_id if c.newer_id == memory.pk else c.newer_id: c for c in touching}
    changed = []
    for other, contradicts in verdicts.items():
        conflict = known.get(other.pk)
        if conflict is None and contradicts:
            older, newer = sorted((memory, other), key=lambda m: (m.created_at, m.pk))
            changed.append(Conflict(older=older, newer=newer, cause=Cause.MODEL))
        elif conflict and not (contradicts or conflict.outcome) and conflict.cause == Cause.UNSURE:
            conflict.outcome = Outcome.BOTH
            changed.append(conflict)
    apply_resolution(actor=actor, conflicts=changed, decided_by=actor.id)


def _review(actor: Actor, pending: Consultation) -> None:
    current = with_names(current_memories(actor)).exclude(frozen())
    if not (reviewed := current.filter(pk=pending.memory_id).first()):
        return
    importance = llm.rate_importance(reviewed.content) if pending.may_rate else None
    others, verdicts = _nearest(actor, reviewed), None
    if others:
        verdicts = llm.judge_conflicts(reviewed.content, [other.content for other in others])
    with locked(actor.tenant):
        # Any of them may have been edited or erased during the calls to the model.
        now = current.in_bulk([m.pk for m in (reviewed, *others)])
        unchanged = {
            m for m in (reviewed, *others) if m.pk in now and now[m.pk].content == m.content
        }
        if reviewed not in unchanged:
            return
        memory = now[reviewed.pk]
        if importance is not None and not _was_rated_by_hand(memory):
            _rerate(actor, memory, importance, may_protect=pending.may_protect)
        pairs = zip(others, verdicts or (), strict=False)
        _apply_verdicts(
            actor, memory, {other: verdict for other, verdict in pairs if other in unchanged}
        )


def _was_rated_by_hand(memory: Memory) -> bool:
    """Return whether a person set the importance, which clears the built-in rater's reasons."""
    return not memory.importance_reasons


def llm_review_step(job: Job) -> bool:
    """Review the job's next memory. Return whether the job is finished."""
    waiting = Consultation.objects.filter(job=job)
    pending = waiting.order_by("pk").first()
    try:
        if pending and llm_enabled():
            _review(Actor.system(job.tenant, "language_model"), pending)
            waiting.filter(pk=pending.pk).delete()
            return False
    except llm.ModelUnavailableError:
        # Keep the built-in results for the remaining memories, to avoid a timeout for each.
        pass
    waiting.delete()
    return True
