"""Erases again what a restore of the database brought back."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import islice
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from memgov.compliance import ledger
from memgov.compliance.erase import advance, hide_targets, record_for, start_erasure_job
from memgov.compliance.erasure_scope import erasure_scope_of
from memgov.compliance.holds import place_hold
from memgov.compliance.models import Erasure, Stage
from memgov.compliance.requests import deadline
from memgov.memories.models import Memory, Mention, Subject
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked

HOLD_REASON = "Held when it was erased. The restored database did not have that hold."


def _ids_by_digest(digests: Collection[str]) -> dict[str, UUID]:
    found: dict[str, UUID] = {}
    every_id = Memory.objects.values_list("pk", flat=True).iterator()
    while digests and (ids := list(islice(every_id, 10_000))):
        pairs = zip(ledger.memory_digests(ids), ids, strict=True)
        found.update(pair for pair in pairs if pair[0] in digests)
    return found


def _request(actor: Actor, entry: ledger.Entry) -> Erasure:
    received_at = datetime.fromisoformat(entry.received_at)
    return Erasure.objects.get_or_create(
        pk=entry.erasure,
        defaults={
            "regime": entry.regime,
            "requested_by": actor.id,
            "received_at": received_at,
            "due_at": deadline(entry.regime, received_at),
        },
    )[0]


def _written_until(digests: Sequence[str], at: datetime) -> tuple[list[str], list[UUID]]:
    """Return the scope of a person's erasure at that time: subjects' digests, and memory ids.

    If the erasure's commit failed, the subject remained and may have later memories. Such a subject
    keeps its record, as if it had returned, and only its earlier memories are erased.
    """
    subjects = Subject.objects.filter(digest__in=digests, created_at__lte=at)
    later = Memory.objects.filter(written_at__gt=at)
    mentions = Mention.objects.filter(memory__in=later)
    in_use = Q(pk__in=later.values("subject")) | Q(pk__in=mentions.values("subject"))
    kept = list(subjects.filter(in_use).values_list("digest", flat=True))
    earlier = erasure_scope_of(kept).memories().filter(written_at__lte=at)
    return [d for d in digests if d not in kept], list(earlier.values_list("pk", flat=True))


def _hide_again(
    actor: Actor, entries: Sequence[ledger.Entry], ids_by_digest: dict[str, UUID]
) -> None:
    erasure = _request(actor, entries[0])
    is_new, found = erasure.hidden_at is None, erasure.found
    erasure.hidden_at = at = erasure.hidden_at or datetime.fromisoformat(entries[0].at)
    erasure.started_by = erasure.started_by or actor.id
    subjects = entries[0].subjects if is_new else []
    if subjects:
        erasure.digests, erasure.subject_digest = subjects, subjects[0]
    names, ids = _written_until(subjects, at)
    digests = {
        digest for entry in entries for digest in (*entry.named, *entry.held, *entry.removed)
    }
    hide_targets(
        erasure, names, [*ids, *(ids_by_digest[d] for d in digests if d in ids_by_digest)], at
    )
    if is_new or erasure.found > found:
        erasure.replayed_at, erasure.memory_ids = timezone.now(), []
        record_for(actor, "erasure.replayed", erasure, found=erasure.found)
        start_erasure_job(erasure)


def _replay(tenant: Tenant) -> list[str]:
    actor, by_erasure = Actor.system(tenant, "ledger"), defaultdict(list)
    with locked(tenant):
        for entry_id, entry in ledger.unapplied():
            ledger.apply(entry_id, entry)
            if entry.erasure:
                by_erasure[entry.erasure].append(entry)
        entries = [entry for each in by_erasure.values() for entry in each]
        removed = {digest for entry in entries for digest in entry.removed}
        held = {digest for entry in entries for digest in entry.held} - removed
        ids_by_digest = _ids_by_digest(
            removed | held | {d for entry in entries for d in entry.named}
        )
        # A hold that was placed after the backup must still keep its evidence.
        unheld = Memory.objects.filter(
            pk__in=[ids_by_digest[d] for d in held if d in ids_by_digest]
        )
        unheld = unheld.exclude(held=True).exclude(subject__held=True)
        if ids := list(unheld.values_list("pk", flat=True)):
            place_hold(actor=actor, memories=ids, reason=HOLD_REASON)
        for each in by_erasure.values():
            _hide_again(actor, each, ids_by_digest)
    return list(by_erasure)


def _finish(tenant: Tenant, erasure_id: str) -> None:
    while True:
        with locked(tenant):
            erasure = Erasure.objects.get(pk=erasure_id)
            if erasure.stage != Stage.ERASING or advance(erasure):
                return


def replay_ledger(**_: Any) -> int:
    """Carry out each erasure that the ledger has and the database lacks, and count them."""
    replayed = 0
    for tenant in Tenant.objects.exclude(status=Tenant.Status.CLOSED).select_related("plan"):
        for erasure_id in _replay(tenant):
            _finish(tenant, erasure_id)
            replayed += 1
    return replayed
