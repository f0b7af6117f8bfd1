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
from memgov.knowledge.patterns.strategies import record_strategy_feedback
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
    accessible_among,
    check_subject,
    get_changeable,
    get_memories,
    owns,
    with_names,
)
from memgov.retention.models import Backup, Regret
from memgov.retention.restore import (
    deleted_from_quarantine,
    embed_dormant,
    is_too_old,
    restore_locked,
)
from memgov.search.index.embedded import Embedded
from memgov.search.matching import best_match
from memgov.text.claims.parser import contradiction_of_texts, parse_claims
from tenants.actors import Actor
from tenants.fields import Encrypted
from tenants.scope import locked, tenant_scope

# Feedback may follow every search, so its two usual SQL statements are prepared.
_RECALL = """
SELECT actor, subject_id, feedback_at IS NOT NULL, background, results.*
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
_ADD_ACCESSES = """
INSERT INTO memories_access (tenant_id, memory_id, recall_id, at)
SELECT tenant_id, unnest(%(ids)b::uuid[]), id, at FROM memories_recall WHERE id = %(recall)s
"""
_DEFERRED_FIELDS = [each.name for each in Memory._meta.fields if isinstance(each, Encrypted)]
# A use starts a new revision, which removes the memory from any sweep's plan.
_RECORD_FEEDBACK = """
WITH results AS (
    UPDATE memories_access SET used = used OR memory_id = ANY(%(used)b::uuid[]),
        wrong = wrong OR memory_id = ANY(%(wrong)b::uuid[]),
        ignored = memory_id = ANY(%(ignored)b::uuid[])
    WHERE recall_id = %(recall)s
        AND memory_id = ANY(%(used)b::uuid[] || %(wrong)b::uuid[] || %(ignored)b::uuid[])
), marked AS (
    UPDATE memories_recall SET feedback_at = %(now)s WHERE id = %(recall)s AND feedback_at IS NULL
), used AS (
    UPDATE memories_memory SET reference_count = reference_count + 1, ignored_streak = 0,
        confirmed_at = %(now)s, revision = revision + 1
    WHERE id = ANY(%(used)b::uuid[])
)
UPDATE memories_memory SET ignored_streak = ignored_streak + 1
WHERE id = ANY(%(own_ignored)b::uuid[])
"""


@dataclass(frozen=True)
class Missed:
    """The result for one memory that feedback reported as missing."""

    # None where a text matched nothing: the agent should write it as a new memory.
    memory: UUID | None
    restored: bool = False


@dataclass(frozen=True)
class MissedMatches:
    """The memories that match a report's missing ids or texts, with embeddings to restore them."""

    matches: list[UUID | None]
    embedded: Embedded

    @property
    def ids(self) -> list[UUID]:
        return list(filter(None, self.matches))


def _was_quarantined(memory: Memory) -> bool:
    """Return whether it is in quarantine or was deleted from there, which only a restore undoes."""
    return memory.state == State.QUARANTINED or bool(deleted_from_quarantine([memory]))


def _resolve(actor: Actor, subject: str | None, id_or_text: str) -> UUID | None:
    with suppress(ValueError):
        return UUID(id_or_text)
    match = best_match(actor=actor, subject=subject, text=id_or_text)
    if match is None or not owns(actor, match) or _was_quarantined(match):
        return None
    # A merely similar text must not cancel an erasure.
    if Backup.objects.filter(memory=match, to_erase=True).exists():
        return None
    if match.state in DORMANT and is_too_old(match, current_policy(), timezone.now()):
        return None
    # "Lives in Munich" is similar to "Lives in Berlin", but it is a new fact, not the missing one.
    return (
        None
        if contradiction_of_texts(parse_claims(match.content), parse_claims(id_or_text))
        else match.pk
    )


def find_missed(*, actor: Actor, subject: str | None, missing: Sequence[str]) -> MissedMatches:
    """Match each missing id or text to a memory. This is slow, so call it before locking."""
    check_subject(actor, subject)
    matches = [_resolve(actor, subject, id_or_text) for id_or_text in missing]
    memories = get_changeable(actor, list(filter(None, matches)), backups=True)
    return MissedMatches(matches, embed_dormant(memories))


def _recover(actor: Actor, memory: Memory, recall_id: UUID | None, embedded: Embedded) -> bool:
    """Protect a missed memory and raise its importance. Return whether it had to be restored."""
    state = memory.effective_state(timezone.now())[0]
    if _was_quarantined(memory):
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


def recover_missed(*, actor: Actor, found: MissedMatches, recall_id: UUID | None) -> list[Missed]:
    memories = get_changeable(actor, found.ids, backups=True)
    restored = {m.pk for m in memories if _recover(actor, m, recall_id, found.embedded)}
    return [Missed(match, match in restored) for match in found.matches]


class _Recall(NamedTuple):
    id: UUID
    subject_id: int | None
    has_feedback: bool
    background: set[UUID]
    returned: set[UUID]
    used: set[UUID]
    wrong: set[UUID]


@dataclass
class FeedbackResult:
    """What some feedback changed. Repeated feedback changes nothing."""

    used: list[UUID] = field(default_factory=list)
    wrong: list[UUID] = field(default_factory=list)
    ignored: list[UUID] = field(default_factory=list)
    missing: list[Missed] = field(default_factory=list)


def _ids(memories: Sequence[Memory]) -> list[UUID]:
    return [memory.pk for memory in memories]


def _load_recall(actor: Actor, recall_id: UUID) -> _Recall:
    rows = fetch(_RECALL, {"recall": recall_id})
    if not rows or (actor.is_bound and rows[0][0] != actor.id):
        raise NotFoundError(f"There is no recall {recall_id}.")
    _, subject_id, has_feedback, *results = rows[0]
    return _Recall(recall_id, subject_id, has_feedback, *map(set, results))


def _still_visible(actor: Actor, ids: set[UUID]) -> list[Memory]:
    memories = accessible_among(actor, ids).exclude(state=State.DELETED)
    return sorted(with_names(memories.defer(*_DEFERRED_FIELDS)), key=lambda memory: memory.pk)


def _record_task_use(memories: Sequence[Memory], name: str) -> None:
    task = ensure_named(Task, [name])[name]
    recorded = TaskUse.objects.filter(task=task, memory__in=memories).values_list(
        "memory", flat=True
    )
    new = {memory.pk for memory in memories}.difference(recorded)
    TaskUse.objects.bulk_create(TaskUse(memory_id=memory_id, task=task) for memory_id in new)
    if task.completed_at:
        Memory.objects.filter(pk__in=new).update(tasks_served=F("tasks_served") + 1)


def _lower_confidence(memories: Sequence[Memory]) -> None:
    """Count an error, and set the confidence to its original value over (1 + errors)²."""
    errors = F("errors") + 1.0
    Memory.objects.filter(pk__in=_ids(memories)).update(
        confidence=F("confidence") * (errors / (errors + 1)) ** 2, errors=F("errors") + 1
    )


def _demote_ignored(actor: Actor, memories: Sequence[Memory]) -> None:
    """Demote the memories that reach the policy's limit of being ignored.

    `memories` were loaded before this feedback, so their streaks do not include it.
    """
    limit = current_policy().ignored_limit
    over_limit = [
        memory.pk
        for memory in memories
        if memory.ignored_streak + 1 >= limit
        and memory.state == State.ACTIVE
        and not (memory.protected or memory.frozen)
    ]
    move(actor=actor, ids=over_limit, to=State.DEMOTED, reason=Reason.IGNORED)


def _apply_feedback(
    actor: Actor,
    recall: _Recall,
    used: set[UUID],
    wrong: set[UUID],
    task: str | None,
    missed_ids: set[UUID],
) -> FeedbackResult:
    for name, ids in {"used": used, "wrong": wrong}.items():
        if not_returned := sorted(ids - recall.returned - recall.background):
            get_memories(actor, not_returned)
            raise InvalidError.of(name, f"That recall did not return memory {not_returned[0]}.")
    # Skip memories that were deleted since the recall.
    memories = _still_visible(actor, recall.returned | used | wrong)
    if from_background := [m.pk for m in memories if m.pk not in recall.returned]:
        execute(_ADD_ACCESSES, {"recall": recall.id, "ids": from_background})
    named = used | wrong | missed_ids
    newly_used = [m for m in memories if m.pk in used and m.pk not in recall.used]
    newly_wrong = [m for m in memories if m.pk in wrong and m.pk not in recall.wrong]
    ignored = [m for m in memories if m.pk not in named and not recall.has_feedback]
    # Others rely on memories that the key does not own, so feedback on those is only recorded.
    own_ignored = [memory for memory in ignored if owns(actor, memory)]
    own_wrong = [memory for memory in newly_wrong if owns(actor, memory)]

    groups = {
        "used": newly_used,
        "wrong": newly_wrong,
        "ignored": ignored,
        "own_ignored": own_ignored,
    }
    arrays = {name: _ids(group) for name, group in groups.items()}
    execute(_RECORD_FEEDBACK, {"recall": recall.id, "now": timezone.now(), **arrays}, prepare=True)
    rescue(actor=actor, memories=newly_used, cause="used")
    if task and used:
        _record_task_use([memory for memory in memories if memory.pk in used], task)
    if own_wrong:
        _lower_confidence(own_wrong)
    if newly_wrong:
        record_all(
            actor, (Entry("memory.called_wrong", m.pk, m.subject_digest) for m in newly_wrong)
        )
    _demote_ignored(actor, own_ignored)
    result = FeedbackResult(_ids(newly_used), _ids(newly_wrong), _ids(ignored))
    if recall.background and recall.subject_id:
        outcomes = record_strategy_feedback(
            actor=actor,
            recall_id=recall.id,
            subject_id=recall.subject_id,
            shown=recall.background,
            used=used,
            wrong=wrong,
            is_first=not recall.has_feedback,
        )
        for strategy_id, outcome in outcomes.items():
            getattr(result, outcome).append(strategy_id)
    return result


def give_feedback(
    *,
    actor: Actor,
    recall_id: UUID | None = None,
    used: Sequence[UUID] = (),
    wrong: Sequence[UUID] = (),
    missing: Sequence[str] = (),
    task: str | None = None,
    subject: str | None = None,
) -> FeedbackResult:
    """Apply feedback on a recall. The same feedback sent twice counts once.

    Results that it does not name count as ignored. `missing` needs no recall; its texts are then
    matched against the memories of `subject`.
    """
    if recall_id is None and (used or wrong or not missing):
        raise InvalidError.of("recall_id", "Give the recall that this feedback is about.")
    with tenant_scope(actor.tenant):
        if recall_id and missing and not subject:
            subject_id = _load_recall(actor, recall_id).subject_id
            recall_subject = Subject.objects.filter(pk=subject_id).first() if subject_id else None
            subject = recall_subject.name if recall_subject else None
        check_subject(actor, subject)
        found = find_missed(actor=actor, subject=subject, missing=missing) if missing else None
        missed_ids = set(found.ids if found else ())
        with locked(actor.tenant):
            result, recall = FeedbackResult(), _load_recall(actor, recall_id) if recall_id else None
            if recall:
                result = _apply_feedback(actor, recall, set(used), set(wrong), task, missed_ids)
            if found:
                result.missing = recover_missed(actor=actor, found=found, recall_id=recall_id)
            if result.used or result.wrong or result.ignored:
                counts = {name: len(getattr(result, name)) for name in ("used", "wrong", "ignored")}
                record(actor, "feedback.given", recall=str(recall_id), counts=counts)
            return result
