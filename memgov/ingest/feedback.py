"""What an agent says of a recall. The same feedback sent twice counts once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import F
from django.utils import timezone

from memgov.audit.trail import Entry, record, record_all
from memgov.ingest.missing import Missed, find_missed, recover_missed
from memgov.memories.lookups import ensure_named
from memgov.memories.models import Access, Memory, Reason, Recall, State, Task, TaskUse
from memgov.memories.rescue import rescue
from memgov.memories.saving import save_fields
from memgov.memories.transitions import move
from memgov.memories.visibility import get_memories, owns, visible_to, with_names
from memgov.policy.current import current_policy
from tenants.actors import Actor
from tenants.errors import InvalidError, NotFoundError
from tenants.scope import locked, tenant_scope


@dataclass
class Counted:
    """What this feedback changed, which is nothing the second time."""

    used: list[UUID] = field(default_factory=list)
    wrong: list[UUID] = field(default_factory=list)
    ignored: list[UUID] = field(default_factory=list)
    missing: list[Missed] = field(default_factory=list)


def _ids(memories: Sequence[Memory]) -> list[UUID]:
    return [memory.pk for memory in memories]


def _recall(actor: Actor, recall_id: UUID) -> Recall:
    recalls = Recall.objects.filter(pk=recall_id, subject__erased_at=None)
    if actor.agent or actor.subject_digest:
        recalls = recalls.filter(actor=actor.id)
    recall = recalls.select_related("subject").first()
    if recall is None:
        raise NotFoundError(f"There is no recall {recall_id}.")
    return recall


def _serve_task(memories: Sequence[Memory], name: str) -> None:
    task = ensure_named(Task, [name])[name]
    noted = TaskUse.objects.filter(task=task, memory__in=memories).values_list("memory", flat=True)
    new = {memory.pk for memory in memories}.difference(noted)
    TaskUse.objects.bulk_create(TaskUse(memory_id=memory_id, task=task) for memory_id in new)
    if task.completed_at:
        Memory.objects.filter(pk__in=new).update(tasks_served=F("tasks_served") + 1)


def _use(actor: Actor, memories: Sequence[Memory]) -> None:
    for memory in memories:
        memory.reference_count += 1
        memory.ignored_streak, memory.confirmed_at = 0, timezone.now()
    save_fields(memories, ["reference_count", "ignored_streak", "confirmed_at"])
    rescue(actor=actor, memories=memories, cause="used")


def _doubt(actor: Actor, memories: Sequence[Memory]) -> None:
    """Confidence ends at what it was before any error, over (1 + errors)²."""
    errors = F("errors") + 1.0
    Memory.objects.filter(pk__in=_ids(memories)).update(
        confidence=F("confidence") * (errors / (errors + 1)) ** 2, errors=F("errors") + 1
    )
    record_all(actor, (Entry("memory.called_wrong", m.pk, m.subject_digest) for m in memories))


def _ignore(actor: Actor, memories: Sequence[Memory]) -> None:
    ignored = Memory.objects.filter(pk__in=_ids(memories))
    ignored.update(ignored_streak=F("ignored_streak") + 1)
    limit = current_policy().ignored_limit
    unwanted = [
        memory.pk
        for memory in memories
        if memory.ignored_streak + 1 >= limit
        and memory.state == State.ACTIVE
        and not (memory.protected or memory.frozen)
    ]
    move(actor=actor, ids=unwanted, to=State.DEMOTED, reason=Reason.IGNORED)


def _judge_results(
    actor: Actor,
    recall: Recall,
    used: set[UUID],
    wrong: set[UUID],
    task: str | None,
    spared: set[UUID],
) -> Counted:
    accesses = {access.memory_id: access for access in Access.objects.filter(recall=recall)}
    for name, ids in {"used": used, "wrong": wrong}.items():
        if strangers := sorted(ids - accesses.keys()):
            get_memories(actor, strangers)
            raise InvalidError.of(name, f"That recall did not return memory {strangers[0]}.")
    # One that was deleted since the recall is beyond praise or blame.
    memories = list(with_names(visible_to(actor)).filter(pk__in=accesses).order_by("pk"))
    newly_used = [m for m in memories if m.pk in used and not accesses[m.pk].used]
    newly_wrong = [m for m in memories if m.pk in wrong and not accesses[m.pk].wrong]
    passed_over = [
        memory
        for memory in memories
        if memory.pk not in used | wrong | spared and recall.feedback_at is None
    ]

    results = Access.objects.filter(recall=recall)
    results.filter(memory__in=newly_used).update(used=True, ignored=False)
    results.filter(memory__in=newly_wrong).update(wrong=True, ignored=False)
    results.filter(memory__in=passed_over).update(ignored=True)
    Recall.objects.filter(pk=recall.pk, feedback_at=None).update(feedback_at=timezone.now())
    _use(actor, newly_used)
    if task and used:
        _serve_task([memory for memory in memories if memory.pk in used], task)
    # A bound key can send what is not its own for verification, but cannot bury it.
    _doubt(actor, [memory for memory in newly_wrong if owns(actor, memory) or not memory.errors])
    _ignore(actor, [memory for memory in passed_over if owns(actor, memory)])
    return Counted(_ids(newly_used), _ids(newly_wrong), _ids(passed_over))


def give_feedback(
    *,
    actor: Actor,
    recall_id: UUID | None = None,
    used: Sequence[UUID] = (),
    wrong: Sequence[UUID] = (),
    missing: Sequence[str] = (),
    task: str | None = None,
    subject: str | None = None,
) -> Counted:
    """What the recall returned and the feedback does not name was ignored.

    `missing` needs no recall; its texts are then matched against the memories of `subject`.
    """
    if recall_id is None and (used or wrong or not missing):
        raise InvalidError.of("recall_id", "Give the recall that this feedback is about.")
    with tenant_scope(actor.tenant):
        if recall_id and missing and not subject:
            asked_of = _recall(actor, recall_id).subject
            subject = asked_of.name if asked_of else None
        found = find_missed(actor=actor, subject=subject, missing=missing)
        with locked(actor.tenant):
            counted, recall = Counted(), _recall(actor, recall_id) if recall_id else None
            if recall:
                counted = _judge_results(actor, recall, set(used), set(wrong), task, set(found.ids))
            counted.missing = recover_missed(actor=actor, found=found, recall_id=recall_id)
            if counted.used or counted.wrong or counted.ignored:
                tally = {name: len(getattr(counted, name)) for name in ("used", "wrong", "ignored")}
                record(actor, "feedback.given", recall=str(recall_id), counts=tally)
            return counted
