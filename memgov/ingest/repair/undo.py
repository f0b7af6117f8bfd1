"""Undoes all that one key or agent wrote in a period. Nothing is deleted."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from memgov.audit.models import Event
from memgov.audit.trail import record, save_note
from memgov.core.errors import ConflictError, InvalidError, NotFoundError
from memgov.ingest.edit import VERSIONED, apply_changes
from memgov.knowledge.conflicts import check_conflicts
from memgov.knowledge.models import Conflict, Outcome
from memgov.memories.models import SEARCHED, Memory, Reason, State, Version
from memgov.memories.transitions import move, reactivate
from memgov.memories.visibility import owned_by, visible_to, with_names
from memgov.search.index.embedded import Embedded
from tenants.actors import Actor
from tenants.models import ApiKey
from tenants.scope import locked, tenant_scope

MAX_MEMORIES = 20_000
EDITS = ("memory.edited", "memory.reinforced", "memory.rolled_back")


@dataclass(frozen=True, kw_only=True)
class UndoTarget:
    """The writer and the period to undo. `since` is inclusive, and `until` is exclusive."""

    key: UUID | None = None
    agent: str | None = None
    since: datetime
    until: datetime


@dataclass(frozen=True)
class Plan:
    """What an undo would do."""

    quarantine: Sequence[UUID]
    # Each memory that the writer edited, with the version to go back to.
    roll_back: Mapping[UUID, int]
    # What the quarantined ones had superseded.
    reinstate: Sequence[UUID]
    # Edited since by somebody else, or the earlier version is no longer kept.
    skipped: Sequence[UUID]

    @property
    def digest(self) -> str:
        """Hash the plan, to tie a decision to the preview that it was made on."""
        parts = (self.quarantine, sorted(self.roll_back.items()), self.reinstate)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

    @property
    def counts(self) -> dict[str, int]:
        return {name: len(ids) for name, ids in vars(self).items()}


def _writers(actor: Actor, target: UndoTarget) -> list[str]:
    if bool(target.key) == bool(target.agent):
        raise InvalidError.of("key", "Name either a key or an agent.")
    if target.until <= target.since:
        raise InvalidError.of("until", _("This must be later than the start."))
    keys = ApiKey.objects.filter(tenant=actor.tenant)
    keys = keys.filter(pk=target.key) if target.key else keys.filter(agent=target.agent)
    writers = [f"key:{pk}" for pk in keys.values_list("pk", flat=True)]
    if target.key and not writers:
        raise NotFoundError(f"There is no key {target.key}.")
    return writers


def _edits(
    memories: QuerySet[Memory], target: UndoTarget, writers: Sequence[str]
) -> tuple[dict[UUID, int], list[UUID]]:
    """Return the version to roll each edited memory back to, and the memories to skip.

    Each edit of a memory's content made one version, so counting them back finds the right one. A
    reworded duplicate adds versions too, but changes nothing that has to be undone.
    """
    edits = Event.objects.filter(action__in=EDITS, at__gte=target.since)
    by_writer = Q(actor__in=writers)
    if target.agent:
        # An unbound key writes in an agent's name, too.
        by_writer |= Q(
            actor__startswith="key:", memory__in=memories.filter(agent__name=target.agent)
        )
    writer_edits = edits.filter(by_writer, at__lt=target.until, memory__in=memories)
    sequences = set(writer_edits.values_list("sequence", flat=True))
    history: dict[Any, list[bool]] = defaultdict(list)
    added: Counter[Any] = Counter()
    for event in edits.filter(memory__in=writer_edits.values("memory")).order_by("sequence"):
        is_by_writer = event.sequence in sequences
        if VERSIONED.keys() & event.data["fields"] and (is_by_writer or event.memory in history):
            history[event.memory].append(is_by_writer)
            added[event.memory] += 1
        if event.memory in history:
            added[event.memory] += event.data.get("wording_versions", 0)
    versions = dict(memories.filter(pk__in=history).values_list("pk", "version"))
    kept = set(Version.objects.filter(memory__in=history).values_list("memory", "number"))
    before = {pk: versions[pk] - added[pk] for pk, steps in history.items() if all(steps)}
    roll_back = {pk: number for pk, number in before.items() if (pk, number) in kept}
    return roll_back, sorted(history.keys() - roll_back.keys())


def _superseded_by(memories: QuerySet[Memory], written: Sequence[UUID]) -> list[UUID]:
    lost = Conflict.objects.filter(outcome=Outcome.NEWER, newer__in=written).values("older")
    beaten = Conflict.objects.filter(outcome=Outcome.OLDER, older__in=written).values("newer")
    superseded = memories.filter(state__in=SEARCHED, reason=Reason.SUPERSEDED)
    displaced = superseded.filter(Q(pk__in=lost) | Q(pk__in=beaten)).exclude(pk__in=written)
    return sorted(displaced.values_list("pk", flat=True))


def plan_undo(*, actor: Actor, target: UndoTarget) -> Plan:
    with tenant_scope(actor.tenant):
        writers = _writers(actor, target)
        memories = visible_to(actor).filter(owned_by(actor)).exclude(subject__restricted=True)
        memories = memories.exclude(restricted=True)
        wrote = Q(agent__name=target.agent) if target.agent else Q(source__in=writers)
        wrote &= Q(written_at__gte=target.since, written_at__lt=target.until)
        searched = memories.filter(wrote, state__in=SEARCHED)
        written = sorted(searched.values_list("pk", flat=True)[: MAX_MEMORIES + 1])
        if len(written) > MAX_MEMORIES:
            raise InvalidError.of(
                "until",
                _("That is over %(most)s memories: take a shorter period.")
                % {"most": f"{MAX_MEMORIES:,}"},
            )
        roll_back, skipped = _edits(memories.exclude(wrote), target, writers)
        archived = memories.filter(wrote, state=State.ARCHIVED).values_list("pk", flat=True)
        return Plan(
            written,
            roll_back,
            _superseded_by(memories, written),
            [*skipped, *archived[:MAX_MEMORIES]],
        )


def _earlier_fields(plan: Plan) -> dict[UUID, dict[str, Any]]:
    versions = Version.objects.filter(memory__in=plan.roll_back)
    return {
        v.memory_id: v.fields | {"valid_from": v.valid_from}
        for v in versions
        if v.number == plan.roll_back[v.memory_id]
    }


def undo_writes(*, actor: Actor, target: UndoTarget, previewed: str, note: str = "") -> Plan:
    """Carry out an undo, if its plan still has the digest `previewed`."""
    with tenant_scope(actor.tenant):
        earlier = _earlier_fields(plan_undo(actor=actor, target=target))
        embedded = Embedded.of([fields["content"] for fields in earlier.values()])
        with locked(actor.tenant):
            plan = plan_undo(actor=actor, target=target)
            if plan.digest != previewed or earlier.keys() != plan.roll_back.keys():
                raise ConflictError(
                    _("Things have changed since that preview."), code="stale_preview"
                )
            note_id, memories = save_note(note), with_names(visible_to(actor))
            event_data: dict[str, Any] = {"note": note_id, "cause": "undone"}
            move(
                actor=actor,
                ids=plan.quarantine,
                to=State.QUARANTINED,
                reason=Reason.MANUAL,
                **event_data,
            )
            for memory in memories.filter(pk__in=earlier):
                apply_changes(
                    actor=actor,
                    memory=memory,
                    changes=earlier[memory.pk],
                    embedded=embedded,
                    action="memory.rolled_back",
                    version=plan.roll_back[memory.pk],
                )
            reactivate(
                actor=actor, memories=list(memories.filter(pk__in=plan.reinstate)), **event_data
            )
            # Check them against statements that were written while they were superseded.
            check_conflicts(actor=actor, ids=plan.reinstate)
            record(
                actor,
                "writes.undone",
                note=note_id,
                key=target.key and str(target.key),
                agent=target.agent,
                since=target.since.isoformat(),
                until=target.until.isoformat(),
                counts=plan.counts,
            )
            return plan
