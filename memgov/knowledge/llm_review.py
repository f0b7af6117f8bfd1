"""The language model's second opinion on new memories, given after the write has returned."""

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
NEAREST = 5


def queue_llm_review(new: Sequence[tuple[Memory, Mapping[str, object]]]) -> None:
    """For each memory with the fields that its caller gave."""
    lasting = [(m, given) for m, given in new if m.ttl_class != TtlClass.EPHEMERAL]
    if lasting and llm_enabled():
        job = start_job(current_tenant(), LLM_REVIEW_JOB)
        Consultation.objects.bulk_create(
            Consultation(
                job=job,
                memory=memory,
                may_rate="importance" not in given,
                may_protect="protected" not in given,
            )
            for memory, given in lasting
        )


def _nearest(actor: Actor, memory: Memory) -> list[Memory]:
    query = SearchQuery(
        text=memory.content,
        subject=memory.subject.name if memory.subject else None,
        conversation=memory.conversation.name if memory.conversation else None,
        limit=NEAREST + 1,
    )
    found = search(actor=actor, query=query, expand=None, record=False).memories
    return [m for m in found if m != memory and m.owner == memory.owner and not m.frozen]


def _rerate(actor: Actor, memory: Memory, importance: float, *, may_protect: bool) -> None:
    memory.importance, memory.importance_reasons = importance, []
    memory.importance_trusted = True
    if may_protect and importance >= current_policy().protect_at and memory.expires_at is None:
        memory.protected = True
    save_fields([memory], ["importance", "importance_reasons", "importance_trusted", "protected"])
    facts: dict[str, Any] = {"importance": importance, "protected": memory.protected}
    record(actor, "memory.rated", memory=memory.pk, subject_digest=memory.subject_digest, **facts)


def _weigh_in(actor: Actor, memory: Memory, verdicts: Mapping[Memory, bool]) -> None:
    """A text can sway a model, so its word opens or closes a question and demotes nothing."""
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


def _consult(actor: Actor, wanted: Consultation) -> None:
    standing = with_names(current_memories(actor)).exclude(frozen())
    if not (asked := standing.filter(pk=wanted.memory_id).first()):
        return
    importance = llm.rate_importance(asked.content) if wanted.may_rate else None
    others, verdicts = _nearest(actor, asked), None
    if others:
        verdicts = llm.judge_conflicts(asked.content, [other.content for other in others])
    with locked(actor.tenant):
        # Any of them may have been edited or erased while the model was thinking.
        now = standing.in_bulk([m.pk for m in (asked, *others)])
        same = {m for m in (asked, *others) if m.pk in now and now[m.pk].content == m.content}
        if asked not in same:
            return
        memory = now[asked.pk]
        if importance is not None and not _was_rejudged(memory):
            _rerate(actor, memory, importance, may_protect=wanted.may_protect)
        judged = zip(others, verdicts or (), strict=False)
        _weigh_in(actor, memory, {other: verdict for other, verdict in judged if other in same})


def _was_rejudged(memory: Memory) -> bool:
    """The built-in rater always gives reasons, and an importance from a person clears them."""
    return not memory.importance_reasons


def llm_review_step(job: Job) -> bool:
    waiting = Consultation.objects.filter(job=job)
    wanted = waiting.order_by("pk").first()
    try:
        if wanted and llm_enabled():
            _consult(Actor.system(job.tenant, "language_model"), wanted)
            waiting.filter(pk=wanted.pk).delete()
            return False
    except llm.ModelUnavailableError:
        # The built-in judgement stands for the rest too, which spares the worker their time-outs.
        pass
    waiting.delete()
    return True
