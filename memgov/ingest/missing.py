"""Feedback of the kind "you forgot that…": find the memory, bring it back and keep it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.utils import timezone

from memgov.audit.trail import record
from memgov.core.errors import ConflictError
from memgov.memories.bulk import save_fields
from memgov.memories.models import DORMANT, IMPORTANCE_STEP, Memory, State
from memgov.memories.policy.current import current_policy
from memgov.memories.visibility import check_subject, get_changeable, owns
from memgov.retention.embedded_texts import Embedded
from memgov.retention.models import Backup, Regret
from memgov.retention.restore import bring_back, deleted_from_quarantine, embed_dormant, is_too_old
from memgov.search.matching import best_match
from memgov.text.claims.parser import clash_of_texts, read
from tenants.actors import Actor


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
    return None if clash_of_texts(read(match.content), read(id_or_text)) else match.pk


def find_missed(*, actor: Actor, subject: str | None, missing: Sequence[str]) -> Found:
    """The slow part, done before the lock."""
    check_subject(actor, subject)
    matches = [_resolve(actor, subject, id_or_text) for id_or_text in missing]
    memories = get_changeable(actor, list(filter(None, matches)), backups=True)
    return Found(matches, embed_dormant(memories))


def _recover(actor: Actor, memory: Memory, recall_id: UUID | None, embedded: Embedded) -> bool:
    """Say whether it had to be restored."""
    state = memory.standing(timezone.now())[0]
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
    memory.forgive_errors()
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
        bring_back(actor=actor, memories=[memory], embedded=embedded, cause="missing")
    return state != State.ACTIVE


def recover_missed(*, actor: Actor, found: Found, recall_id: UUID | None) -> list[Missed]:
    memories = get_changeable(actor, found.ids, backups=True)
    restored = {m.pk for m in memories if _recover(actor, m, recall_id, found.embedded)}
    return [Missed(match, match in restored) for match in found.matches]
