"""The one function through which a memory is written, whichever door it came through."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from memgov.compliance.coverage import cover_memories
from memgov.ingest import creating, repeats
from memgov.ingest.admission import RefusedDraftsError, admit, bind
from memgov.ingest.drafts import Draft
from memgov.ingest.judging import Judgement, judge
from memgov.knowledge.consulting import consult_later
from memgov.knowledge.detection import check_conflicts
from memgov.knowledge.facts import add_facts, restate
from memgov.knowledge.reading import Reading
from memgov.memories.models import COUNTED, Memory, State
from memgov.memories.quota import archive_full_error, archive_room, full_error
from memgov.retention.conversations import tend_buffers
from memgov.retention.embedded_texts import Embedded
from memgov.retention.sweep.starting import watch_quota
from tenants.actors import Actor
from tenants.errors import ServiceError
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope


class Effect(StrEnum):
    CREATED = "created"
    REINFORCED = "reinforced"
    UPDATED = "updated"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class Written:
    memory_id: UUID
    effect: Effect


class _Room:
    """Counts new memories against the quotas, to tell which drafts no longer fit."""

    def __init__(self, tenant: Tenant) -> None:
        self.tenant, self.taken = tenant, Counter[bool]()

    def take(self, memory: Memory) -> None:
        tenant, counted = self.tenant, memory.state in COUNTED
        if counted and tenant.memory_count + self.taken[True] >= tenant.max_memories:
            raise full_error(tenant)
        if memory.state == State.ARCHIVED and self.taken[False] >= archive_room(tenant):
            raise archive_full_error(tenant)
        self.taken[counted] += memory.state != State.DELETED


def _sort_out(
    actor: Actor,
    candidates: Sequence[tuple[Memory, Draft]],
    readings: Mapping[UUID, Reading],
    tenant: Tenant,
) -> list[Memory | None]:
    """For each candidate, the memory that it repeats or updates, or None if it is new."""
    known, room = repeats.Known(candidates, readings), _Room(tenant)
    matches, refusals = [], {}
    for index, (candidate, draft) in enumerate(candidates):
        matches.append(existing := known.find(candidate, draft))
        try:
            if existing:
                repeats.check_same_owner(actor, existing, candidate, draft)
            else:
                room.take(candidate)
                known.add(candidate)
        except ServiceError as error:
            refusals[index] = error
    if refusals:
        raise RefusedDraftsError(refusals)
    return matches


def _merge(
    actor: Actor, existing: Memory, candidate: Memory, draft: Draft, embedded: Embedded
) -> Effect:
    if "id" in draft and existing.pk in (draft["id"], candidate.pk):
        return Effect.UNCHANGED
    if not candidate.external_id:
        done = repeats.reinforce(actor=actor, existing=existing, candidate=candidate, draft=draft)
        return Effect.REINFORCED if done else Effect.UNCHANGED
    changed = repeats.update(
        actor=actor, existing=existing, candidate=candidate, draft=draft, embedded=embedded
    )
    return Effect.UPDATED if changed else Effect.UNCHANGED


def _weigh_statements(
    actor: Actor, pairs: Sequence[tuple[tuple[Memory, Draft], Memory | None]], stated: set[UUID]
) -> None:
    """A repeat is a statement too, at its own time. An export keeps its states."""
    exported = {memory.pk for (memory, draft), _ in pairs if "id" in draft}
    repeated = [
        (existing.pk, memory.created_at)
        for (memory, draft), existing in pairs
        if existing and "id" not in draft and not memory.external_id
    ]
    check_conflicts(actor=actor, ids=stated | restate(repeated), revised=exported)


@dataclass(frozen=True)
class _Batch:
    actor: Actor
    drafts: Sequence[Draft]
    judgements: Sequence[Judgement]
    embedded: Embedded
    arrived_at: datetime

    def store(self, indexes: Sequence[int], *, may_sweep: bool) -> list[Written]:
        """Write these drafts, or none and raise RefusedDraftsError, which counts from 0 again."""
        actor, drafts = self.actor, [self.drafts[index] for index in indexes]
        with locked(actor.tenant) as tenant:
            admit(actor, drafts, self.arrived_at)
            now, names = timezone.now(), creating.Names.ensure(drafts)
            candidates = [
                (creating.build(actor, draft, self.judgements[index], names, now), draft)
                for index, draft in zip(indexes, drafts, strict=True)
            ]
            readings = {
                memory.pk: self.judgements[index].reading
                for index, (memory, _) in zip(indexes, candidates, strict=True)
            }
            matches = _sort_out(actor, candidates, readings, tenant)
            pairs = list(zip(candidates, matches, strict=True))
            new = [candidate for candidate, existing in pairs if existing is None]
            creating.create(actor=actor, new=new, embedded=self.embedded)
            # One with an id is exported, and may be the source of one that was imported before it.
            cover_memories([m.pk for m, d in new if d.keys() & {"id", "mentions", "derived_from"}])
            stated = add_facts((memory, readings[memory.pk]) for memory, _ in new)
            written = [
                Written(existing.pk, _merge(actor, existing, memory, draft, self.embedded))
                if existing
                else Written(memory.pk, Effect.CREATED)
                for (memory, draft), existing in pairs
            ]
            _weigh_statements(actor, pairs, stated)
            consult_later([(memory, draft) for memory, draft in new if "id" not in draft])
            tend_buffers(actor=actor, writes=[memory for memory, _ in candidates])
            if new:
                watch_quota(may_sweep=may_sweep)
            return written


def _prepare(
    actor: Actor,
    drafts: Sequence[Draft],
    arrived_at: datetime | None,
    ahead: Embedded | None = None,
) -> _Batch:
    """The slow part, done before the lock."""
    arrived_at, drafts = arrived_at or timezone.now(), bind(actor, drafts)
    judged = judge(actor, drafts)  # first, while what is ahead is still being embedded
    embedded = (ahead or Embedded({})).including([draft["content"] for draft in drafts])
    return _Batch(actor, drafts, judged, embedded, arrived_at)


def write_memories(
    *, actor: Actor, drafts: Sequence[Draft], arrived_at: datetime | None = None
) -> list[Written]:
    """All or nothing, in order. A refusal has the position of its draft in `index`."""
    with tenant_scope(actor.tenant):
        try:
            return _prepare(actor, drafts, arrived_at).store(range(len(drafts)), may_sweep=True)
        except RefusedDraftsError as refused:
            index, error = min(refused.refusals.items())
            error.index = index
            raise error from None


def write_what_fits(
    *, actor: Actor, drafts: Sequence[Draft], arrived_at: datetime, ahead: Embedded | None = None
) -> list[Written | ServiceError]:
    """For an import: each draft gets its own result, and no sweep is started."""
    results: dict[int, Written | ServiceError] = {}
    with tenant_scope(actor.tenant):
        batch = _prepare(actor, drafts, arrived_at, ahead)
        while left := [index for index in range(len(drafts)) if index not in results]:
            try:
                with transaction.atomic():
                    results.update(zip(left, batch.store(left, may_sweep=False), strict=True))
            except RefusedDraftsError as refused:
                results.update({left[place]: error for place, error in refused.refusals.items()})
    return [results[index] for index in range(len(drafts))]
