"""Undoes what one key or agent did in a period, as the audit trail has it. Nothing is deleted."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from memgov.audit.models import Event
from memgov.audit.trail import record, save_note
from memgov.core.errors import ConflictError, InvalidError, NotFoundError
from memgov.core.personal_data import among
from memgov.ingest.edit import VERSIONED, apply_changes
from memgov.ingest.repair.displaced import reinstate_locked, set_protection
from memgov.knowledge.models import Outcome
from memgov.memories.models import DORMANT, SEARCHED, Memory, Reason, State, Version
from memgov.memories.transitions import move
from memgov.memories.visibility import accessible_to, get_memories, owned_by, with_names
from memgov.retention.restore import obstacles_to_restoring, restore_locked
from memgov.search.index.embedded import Embedded
from tenants.actors import Actor
from tenants.models import ApiKey
from tenants.scope import locked, tenant_scope

MAX_MEMORIES = 20_000
EDITS = ("memory.edited", "memory.reinforced", "memory.rolled_back")
REMOVALS = ("memory.deleted", "memory.archived", "memory.quarantined")
# What these changed is not kept, or is for a person to judge.
OTHER_CHANGES = ("memory.called_wrong", "memory.confirmed", "memory.restored")
_UNVERSIONED = {"importance", "confidence", "ttl_class", "expires_at", "mentions", "derived_from"}


class Left(models.TextChoices):
    """Why an undo leaves a memory, or a part of what was done to it."""

    CHANGED_SINCE = "changed_since", _("Somebody else has changed it since")
    NO_VERSION = "no_version", _("Its earlier version is no longer kept")
    ARCHIVED = "archived", _("It is archived, so only a search of the archive finds it")
    RESTRICTED = "restricted", _("Its subject is restricted")
    GONE = "gone", _("It was purged, or can no longer be restored")
    OTHER_CHANGE = "other_change", _("Its rating, expiry, links or state changed: check it by hand")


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

    quarantine: list[UUID] = field(default_factory=list)
    # Each memory that the writer edited, with the version to go back to.
    roll_back: dict[UUID, int] = field(default_factory=dict)
    # What the writer's statements and decisions superseded.
    reinstate: list[UUID] = field(default_factory=list)
    # What the writer discarded, archived or quarantined.
    restore: list[UUID] = field(default_factory=list)
    # Each memory that the writer protected or unprotected, with what it was before.
    protection: dict[UUID, bool] = field(default_factory=dict)
    skipped: dict[UUID, Left] = field(default_factory=dict)

    @property
    def changes(self) -> list[Any]:
        return [part for name, part in vars(self).items() if name != "skipped" and part]

    @property
    def digest(self) -> str:
        """Hash the plan, to tie a decision to the preview that it was made on."""
        parts = (self.quarantine, self.roll_back, self.reinstate, self.restore, self.protection)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

    @property
    def counts(self) -> dict[str, int]:
        return {name: len(ids) for name, ids in vars(self).items()}


def _keys_of(actor: Actor, target: UndoTarget) -> list[str]:
    if bool(target.key) == bool(target.agent):
        raise InvalidError.of("key", "Name either a key or an agent.")
    if target.until <= target.since:
        raise InvalidError.of("until", str(_("This must be later than the start.")))
    keys = ApiKey.objects.filter(tenant=actor.tenant)
    keys = keys.filter(pk=target.key) if target.key else keys.filter(agent=target.agent)
    writers = [f"key:{pk}" for pk in keys.values_list("pk", flat=True)]
    if target.key and not writers:
        raise NotFoundError(f"There is no key {target.key}.")
    return writers


def _at_most(ids: Any) -> set[UUID]:
    if len(found := set(ids[: MAX_MEMORIES + 1])) > MAX_MEMORIES:
        message = _("That is over %(most)s memories: take a shorter period.")
        raise InvalidError.of("until", message % {"most": f"{MAX_MEMORIES:,}"})
    return found


class _Work:
    """What a writer did: the memories that it wrote, and its events on any memory."""

    def __init__(self, actor: Actor, target: UndoTarget) -> None:
        keys, memories = _keys_of(actor, target), accessible_to(actor).filter(owned_by(actor))
        in_its_name = memories.filter(
            Q(agent__name=target.agent) if target.agent else Q(source__in=keys)
        )
        written = in_its_name.filter(written_at__gte=target.since, written_at__lt=target.until)
        by_writer = Q(actor__in=keys)
        if target.agent:
            # An unbound key counts as the agent only if it writes in the agent's name.
            sources = (written if keys else in_its_name).filter(source__startswith="key:")
            by_writer |= Q(actor__in=sources.values("source"), memory__in=in_its_name)
        events = Event.objects.filter(at__gte=target.since, memory__isnull=False)
        actions = (*EDITS, *REMOVALS, *OTHER_CHANGES, "conflict.resolved")
        own = events.filter(by_writer, at__lt=target.until, action__in=actions)
        self.written = _at_most(written.values_list("pk", flat=True))
        touched = _at_most(own.values_list("memory", flat=True).distinct())
        self.sequences = set(own.values_list("sequence", flat=True))

        decided = events.filter(action="conflict.resolved")
        self.displaced = {pk for event in decided for pk in self._displaced_in(event)}
        ids = among(sorted(self.written | touched | self.displaced))
        self.memories = with_names(memories).filter(pk__in=ids).in_bulk()
        self.ids = (
            sorted(self.memories)
            if actor.is_bound
            else sorted({*self.memories, *touched, *self.displaced})
        )
        self.events: dict[UUID | None, list[Event]] = defaultdict(list)
        for event in events.filter(memory__in=ids, action__startswith="memory.").order_by(
            "sequence"
        ):
            self.events[event.memory].append(event)

    def did(self, event: Event) -> bool:
        return event.sequence in self.sequences

    def _displaced_in(self, decision: Event) -> set[UUID]:
        """Return the losers of a conflict, if the writer decided it or wrote its winner."""
        older, newer = UUID(decision.data["older"]), UUID(str(decision.memory))
        losers: Mapping[str, set[UUID]] = {
            Outcome.NEWER: {older},
            Outcome.OLDER: {newer},
            Outcome.NEITHER: {older, newer},
        }
        lost = losers.get(decision.data["outcome"], set())
        is_its_doing = self.did(decision) or ({older, newer} - lost) & self.written
        return lost - self.written if is_its_doing else set()

    def since_its_first(self, events: Sequence[Event]) -> Sequence[Event]:
        return next((events[at:] for at, event in enumerate(events) if self.did(event)), [])


def _changed(event: Event) -> set[str]:
    return set(event.data.get("fields", ())) if event.action in EDITS else set()


def _plan_written(plan: Plan, work: _Work, memory: Memory) -> None:
    corrected = any("content" in _changed(e) and not work.did(e) for e in work.events[memory.pk])
    if memory.state == State.ARCHIVED:
        plan.skipped[memory.pk] = Left.ARCHIVED
    elif memory.state in SEARCHED and corrected:
        plan.skipped[memory.pk] = Left.CHANGED_SINCE
    elif memory.state in SEARCHED:
        plan.quarantine.append(memory.pk)


def _plan_state(plan: Plan, work: _Work, memory: Memory) -> None:
    moves = [event for event in work.events[memory.pk] if "from" in event.data]
    # Writing can also push a memory out of its conversation's buffer, which it did not choose.
    removals = [e for e in moves if e.action in REMOVALS and e.data["reason"] == Reason.MANUAL]
    removals = list(work.since_its_first(removals))
    is_displaced = memory.pk in work.displaced
    if is_displaced and memory.reason == Reason.SUPERSEDED:
        plan.reinstate.append(memory.pk)
    elif memory.state in SEARCHED:
        return
    elif removals and all(map(work.did, removals)) and moves[-1] == removals[-1]:
        # What it removed from the archive or from quarantine was already out of use.
        if removals[0].data["from"] == State.ARCHIVED:
            plan.skipped[memory.pk] = Left.OTHER_CHANGE
        else:
            (plan.reinstate if is_displaced else plan.restore).append(memory.pk)
    elif removals or is_displaced:
        plan.skipped[memory.pk] = Left.CHANGED_SINCE


def _plan_edits(plan: Plan, work: _Work, memory: Memory) -> None:
    """Plan the rollback of a memory's fields.

    Each edit of its content made one version, so counting them back finds the right one. A
    reworded duplicate adds versions too, but changes nothing that has to be undone.
    """
    events, pk = work.events[memory.pk], memory.pk
    if edits := work.since_its_first([e for e in events if VERSIONED.keys() & _changed(e)]):
        later = (event for event in events if event.sequence >= edits[0].sequence)
        added = len(edits) + sum(event.data.get("wording_versions", 0) for event in later)
        if all(map(work.did, edits)):
            plan.roll_back[pk] = memory.version - added
        else:
            plan.skipped.setdefault(pk, Left.CHANGED_SINCE)
    switches = work.since_its_first([event for event in events if "protected" in _changed(event)])
    if (
        switches
        and all(map(work.did, switches))
        and switches[0].data["protected"] == memory.protected
    ):
        plan.protection[pk] = not memory.protected
    own = filter(work.did, events)
    if any(event.action in OTHER_CHANGES or _changed(event) & _UNVERSIONED for event in own):
        plan.skipped.setdefault(pk, Left.OTHER_CHANGE)


def _drop_impossible(plan: Plan, memories: Mapping[UUID, Memory]) -> None:
    for returning in (plan.reinstate, plan.restore):
        for pk in obstacles_to_restoring([memories[pk] for pk in returning]):
            returning.remove(pk)
            plan.skipped[pk] = Left.GONE
    kept = set(Version.objects.filter(memory__in=plan.roll_back).values_list("memory", "number"))
    returns = {*plan.reinstate, *plan.restore}
    for pk in {*plan.roll_back, *plan.protection}:
        if memories[pk].state == State.DELETED and pk not in returns:
            plan.roll_back.pop(pk, None)
            plan.protection.pop(pk, None)
            plan.skipped.setdefault(pk, Left.CHANGED_SINCE)
        elif pk in plan.roll_back and (pk, plan.roll_back[pk]) not in kept:
            del plan.roll_back[pk]
            plan.skipped[pk] = Left.NO_VERSION


def plan_undo(*, actor: Actor, target: UndoTarget) -> Plan:
    with tenant_scope(actor.tenant):
        plan, work = Plan(), _Work(actor, target)
        hidden = Memory.objects.filter(
            pk__in=among([pk for pk in work.ids if pk not in work.memories])
        )
        concealed = set(hidden.values_list("pk", flat=True))
        for pk in work.ids:
            if (memory := work.memories.get(pk)) is None:
                if pk not in concealed:
                    plan.skipped[pk] = Left.GONE
            elif memory.is_restricted:
                plan.skipped[pk] = Left.RESTRICTED
            elif pk in work.written:
                _plan_written(plan, work, memory)
            else:
                _plan_state(plan, work, memory)
                _plan_edits(plan, work, memory)
        _drop_impossible(plan, work.memories)
        return plan


def _earlier_fields(plan: Plan) -> dict[UUID, dict[str, Any]]:
    versions = Version.objects.filter(memory__in=plan.roll_back)
    return {
        v.memory_id: VERSIONED | v.fields | {"valid_from": v.valid_from}
        for v in versions
        if v.number == plan.roll_back[v.memory_id]
    }


def _carry_out(actor: Actor, plan: Plan, embedded: Embedded, note: UUID | None) -> None:
    def load(ids: Any) -> list[Memory]:
        return get_memories(actor, list(ids), backups=True)

    data: dict[str, Any] = {"note": note, "cause": "undone"}
    move(actor=actor, ids=plan.quarantine, to=State.QUARANTINED, reason=Reason.MANUAL, **data)
    if plan.restore:
        restore_locked(actor=actor, memories=load(plan.restore), embedded=embedded, **data)
    reinstate_locked(actor=actor, memories=load(plan.reinstate), embedded=embedded, **data)
    earlier = _earlier_fields(plan)
    for memory in load(earlier):
        apply_changes(
            actor=actor,
            memory=memory,
            changes=earlier[memory.pk],
            embedded=embedded,
            action="memory.rolled_back",
            version=plan.roll_back[memory.pk],
        )
    for protected in (True, False):
        ids = [pk for pk, before in plan.protection.items() if before == protected]
        set_protection(actor, load(ids), protected)


def undo_writes(*, actor: Actor, target: UndoTarget, previewed: str, note: str = "") -> Plan:
    """Carry out an undo, if its plan still has the digest `previewed`."""
    with tenant_scope(actor.tenant):
        plan = plan_undo(actor=actor, target=target)
        returning = get_memories(actor, [*plan.restore, *plan.reinstate], backups=True)
        texts = [memory.content for memory in returning if memory.state in DORMANT]
        embedded = Embedded.of([*texts, *(f["content"] for f in _earlier_fields(plan).values())])
        with locked(actor.tenant):
            prepared, plan = plan, plan_undo(actor=actor, target=target)
            if not plan.digest == prepared.digest == previewed:
                message = _("Things have changed since that preview.")
                raise ConflictError(str(message), code="stale_preview")
            _carry_out(actor, plan, embedded, note_id := save_note(note))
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
