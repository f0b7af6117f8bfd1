"""Applies an agent's feedback on a recall, and recovers memories that it reports as missing."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID

from django.db.models import F
from django.utils import timezone

from memgov.audit.trail import Entry, record, record_all
from memgov.core.binary_sql import execute, fetch
from memgov.core.errors import ConflictError, InvalidError, NotFoundError
from memgov.memories.bulk import save_fields
from memgov.memories.lookups import ensure_named
from memgov.memories.models import (
    DORMANT,
    IMPORTANCE_STEP,
    Memory,
    Reason,
    State,
    Subject,
    Task,
    TaskUse,
)
from memgov.memories.policy.models import current_policy
from memgov.memories.transitions import move, rescue
from memgov.memories.visibility import (
    check_subject,
    get_changeable,
    get_memories,
    owns,
    reachable_among,
    with_names,
)
from memgov.retention.models import Backup, Regret
from memgov.retention.restore import (
    Embedded,
    deleted_from_quarantine,
    embed_dormant,
    is_too_old,
    restore_locked,
)
from memgov.search.matching import best_match
from memgov.text.claims.parser import contradiction_of_texts, parse_claims
from tenants.actors import Actor
from tenants.fields import Encrypted
from tenants.scope import locked, tenant_scope

# Feedback of the kind "you forgot that…": find the memory, bring it back and keep it.


@dataclass(frozen=True)
class Missed:
    # None where a text matched nothing: the agent should write it as a new memory.
    memory: UUID | None
    restored: bool = False


@dataclass(frozen=True)
class Found:
    matches: list[UUID | None]
    embedded: Embedded

    @property
    def ids(self) -> list[UUID]:
        return list(filter(None, self.matches))


def _is_suspect(memory: Memory) -> bool:
    """In quarantine, or deleted from there. Only a restore brings that back."""
    return memory.state == State.QUARANTINED or bool(deleted_from_quarantine([memory]))


def _resolve(actor: Actor, subject: str | None, id_or_text: str) -> UUID | None:
    with suppress(ValueError):
        return UUID(id_or_text)
    match = best_match(actor=actor, subject=subject, text=id_or_text)
    if match is None or not owns(actor, match) or _is_suspect(match):
        return None
    # A text that is merely alike must not call off an erasure.
    if Backup.objects.filter(memory=match, to_erase=True).exists():
        return None
    if match.state in DORMANT and is_too_old(match, current_policy(), timezone.now()):
        return None
    # "Lives in Munich" is close to "Lives in Berlin", but it is news, not what was forgotten.
    return (
        None
        if contradiction_of_texts(parse_claims(match.content), parse_claims(id_or_text))
        else match.pk
    )


def find_missed(*, actor: Actor, subject: str | None, missing: Sequence[str]) -> Found:
    """The slow part, done before the lock."""
    check_subject(actor, subject)
    matches = [_resolve(actor, subject, id_or_text) for id_or_text in missing]
    memories = get_changeable(actor, list(filter(None, matches)), backups=True)
    return Found(matches, embed_dormant(memories))


def _recover(actor: Actor, memory: Memory, recall_id: UUID | None, embedded: Embedded) -> bool:
    """Say whether it had to be restored."""
    state = memory.effective_state(timezone.now())[0]
    if _is_suspect(memory):
        raise ConflictError(f"Memory {memory.pk} was put in quarantine.", code="wrong_state")
    regret = {"memory": memory, "recall_id": recall_id}
    if Regret.objects.filter(**regret).exists() and (recall_id or memory.protected):
        return False
    Regret.objects.create(**regret, found_in=state, policy_version=current_policy().version)
    memory.protected, memory.importance = (
        True,
        min(1.0, round(memory.importance + IMPORTANCE_STEP, 6)),
    )
    memory.clear_error_reports()
    memory.confirmed_at = timezone.now()
    save_fields([memory], ["protected", "importance", "confidence", "errors", "confirmed_at"])
    record(
        actor,
        "memory.missed",
        memory=memory.pk,
        subject_digest=memory.subject_digest,
        found_in=state,
        importance=memory.importance,
    )
    if state != State.ACTIVE:
        restore_locked(actor=actor, memories=[memory], embedded=embedded, cause="missing")
    return state != State.ACTIVE


def recover_missed(*, actor: Actor, found: Found, recall_id: UUID | None) -> list[Missed]:
    memories = get_changeable(actor, found.ids, backups=True)
    restored = {m.pk for m in memories if _recover(actor, m, recall_id, found.embedded)}
    return [Missed(match, match in restored) for match in found.matches]


# What an agent says of a recall. The same feedback sent twice counts once.

# Feedback may follow every search, so its two usual statements are prepared.
_RECALL = """
SELECT actor, subject_id, feedback_at IS NOT NULL, results.*
FROM memories_recall recall CROSS JOIN LATERAL (
    SELECT coalesce(array_agg(memory_id), '{}'),
        coalesce(array_agg(memory_id) FILTER (WHERE used), '{}'),
        coalesce(array_agg(memory_id) FILTER (WHERE wrong), '{}')
    FROM memories_access WHERE recall_id = recall.id
) results
WHERE tenant_id = %(tenant)s AND id = %(recall)s AND NOT EXISTS (
    SELECT FROM memories_subject WHERE id = recall.subject_id AND erased_at IS NOT NULL
)
"""
_UNREAD = [each.name for each in Memory._meta.fields if isinstance(each, Encrypted)]
# A use starts a new revision, which takes the memory out of any plan.
_NOTE = """
WITH results AS (
    UPDATE memories_access SET used = used OR memory_id = ANY(%(used)b::uuid[]),
        wrong = wrong OR memory_id = ANY(%(wrong)b::uuid[]),
        ignored = memory_id = ANY(%(ignored)b::uuid[])
    WHERE recall_id = %(recall)s
        AND memory_id = ANY(%(used)b::uuid[] || %(wrong)b::uuid[] || %(ignored)b::uuid[])
), judged AS (
    UPDATE memories_recall SET feedback_at = %(now)s WHERE id = %(recall)s AND feedback_at IS NULL
), used AS (
    UPDATE memories_memory SET reference_count = reference_count + 1, ignored_streak = 0,
        confirmed_at = %(now)s, revision = revision + 1
    WHERE id = ANY(%(used)b::uuid[])
)
UPDATE memories_memory SET ignored_streak = ignored_streak + 1 WHERE id = ANY(%(blamed)b::uuid[])
"""


class _Recall(NamedTuple):
    id: UUID
    subject_id: int | None
    # Whether it has had feedback before.
    judged: bool
    returned: set[UUID]
    used: set[UUID]
    wrong: set[UUID]


@dataclass
class Counted:
    """What this feedback changed, which is nothing the second time."""

    used: list[UUID] = field(default_factory=list)
    wrong: list[UUID] = field(default_factory=list)
    ignored: list[UUID] = field(default_factory=list)
    missing: list[Missed] = field(default_factory=list)


def _ids(memories: Sequence[Memory]) -> list[UUID]:
    return [memory.pk for memory in memories]


def _recall(actor: Actor, recall_id: UUID) -> _Recall:
    rows = fetch(_RECALL, {"recall": recall_id})
    if not rows or (actor.is_bound and rows[0][0] != actor.id):
        raise NotFoundError(f"There is no recall {recall_id}.")
    _, subject_id, judged, *results = rows[0]
    return _Recall(recall_id, subject_id, judged, *map(set, results))


def _still_visible(actor: Actor, ids: set[UUID]) -> list[Memory]:
    memories = reachable_among(actor, ids).exclude(state=State.DELETED)
    return sorted(with_names(memories.defer(*_UNREAD)), key=lambda memory: memory.pk)


def _serve_task(memories: Sequence[Memory], name: str) -> None:
    task = ensure_named(Task, [name])[name]
    noted = TaskUse.objects.filter(task=task, memory__in=memories).values_list("memory", flat=True)
    new = {memory.pk for memory in memories}.difference(noted)
    TaskUse.objects.bulk_create(TaskUse(memory_id=memory_id, task=task) for memory_id in new)
    if task.completed_at:
        Memory.objects.filter(pk__in=new).update(tasks_served=F("tasks_served") + 1)


def _doubt(memories: Sequence[Memory]) -> None:
    """Confidence ends at what it was before any error, over (1 + errors)²."""
    errors = F("errors") + 1.0
    Memory.objects.filter(pk__in=_ids(memories)).update(
        confidence=F("confidence") * (errors / (errors + 1)) ** 2, errors=F("errors") + 1
    )


def _demote_unwanted(actor: Actor, memories: Sequence[Memory]) -> None:
    """The memories are as they were before this feedback ignored them."""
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
    recall: _Recall,
    used: set[UUID],
    wrong: set[UUID],
    task: str | None,
    spared: set[UUID],
) -> Counted:
    for name, ids in {"used": used, "wrong": wrong}.items():
        if strangers := sorted(ids - recall.returned):
            get_memories(actor, strangers)
            raise InvalidError.of(name, f"That recall did not return memory {strangers[0]}.")
    # One that was deleted since the recall is beyond praise or blame.
    memories, named = _still_visible(actor, recall.returned), used | wrong | spared
    newly_used = [m for m in memories if m.pk in used and m.pk not in recall.used]
    newly_wrong = [m for m in memories if m.pk in wrong and m.pk not in recall.wrong]
    passed_over = [m for m in memories if m.pk not in named and not recall.judged]
    # Others rely on what is not the key's own, so its verdict on that is only recorded.
    blamed = [memory for memory in passed_over if owns(actor, memory)]
    doubted = [memory for memory in newly_wrong if owns(actor, memory)]

    verdicts = {"used": newly_used, "wrong": newly_wrong, "ignored": passed_over, "blamed": blamed}
    arrays = {name: _ids(judged) for name, judged in verdicts.items()}
    execute(_NOTE, {"recall": recall.id, "now": timezone.now(), **arrays}, prepare=True)
    rescue(actor=actor, memories=newly_used, cause="used")
    if task and used:
        _serve_task([memory for memory in memories if memory.pk in used], task)
    if doubted:
        _doubt(doubted)
    if newly_wrong:
        record_all(
            actor, (Entry("memory.called_wrong", m.pk, m.subject_digest) for m in newly_wrong)
        )
    _demote_unwanted(actor, blamed)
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
            subject_id = _recall(actor, recall_id).subject_id
            asked_of = Subject.objects.filter(pk=subject_id).first() if subject_id else None
            subject = asked_of.name if asked_of else None
        check_subject(actor, subject)
        found = find_missed(actor=actor, subject=subject, missing=missing) if missing else None
        spared = set(found.ids if found else ())
        with locked(actor.tenant):
            counted, recall = Counted(), _recall(actor, recall_id) if recall_id else None
            if recall:
                counted = _judge_results(actor, recall, set(used), set(wrong), task, spared)
            if found:
                counted.missing = recover_missed(actor=actor, found=found, recall_id=recall_id)
            if counted.used or counted.wrong or counted.ignored:
                tally = {name: len(getattr(counted, name)) for name in ("used", "wrong", "ignored")}
                record(actor, "feedback.given", recall=str(recall_id), counts=tally)
            return counted
