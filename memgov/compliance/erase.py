"""Carries out an erasure: hides at once, then removes in steps that each survive a crash."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Model, Q, QuerySet
from django.utils import timezone

from memgov.audit.models import Event, Note
from memgov.audit.trail import Entry
from memgov.compliance import erasure_scope, ledger
from memgov.compliance.erasure_scope import (
    erasure_scope_of,
    hidden_links,
    hide_linked_versions,
    linked_versions,
)
from memgov.compliance.hold_flags import holds_in_force, refresh_restrictions
from memgov.compliance.identity import NameFinder
from memgov.compliance.models import (
    Erasure,
    ExportRelease,
    FormerLink,
    Hold,
    Level,
    Outcome,
    Stage,
    TextMatch,
    Verdict,
)
from memgov.compliance.receipts import issue_receipt
from memgov.compliance.scrub import request_scrub
from memgov.core.jobs.models import Job
from memgov.core.jobs.runner import start_job
from memgov.core.personal_data import Person, among, delete_rows, stores, subject_stores
from memgov.memories.models import Memory, Subject
from memgov.notifications.notices.notify import notify
from memgov.notifications.webhooks.outbox import record_and_publish
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, locked_tenant

# The fields of a request that hold free text.
FREE_TEXT_FIELDS = ("reference", "extension_reason", "refusal_reason")

ERASURE_JOB, SCAN_JOB = "erasure", "alias_scan"
CHUNK = 4000


def _held_notes() -> QuerySet[Note]:
    if not holds_in_force().exists():
        return Note.objects.none()
    held = Q(subject_digest__in=Subject.objects.filter(held=True).values("digest"))
    held |= Q(memory__in=Memory.objects.filter(held=True).values("pk"))
    return Note.objects.filter(pk__in=Event.objects.filter(held, note__isnull=False).values("note"))


def count_held_notes(erasure: Erasure) -> int:
    """Count the notes that contain one of the names and that a hold keeps unchanged."""
    if not erasure.names:
        return 0
    texts = _held_notes().values_list("text", flat=True)
    return sum(map(NameFinder(erasure.names).occurs_in, texts))


def mask_row(row: Model, fields: tuple[str, ...], finder: NameFinder) -> bool:
    """Mask the names in these fields, save them, and return whether any was found."""
    named = [field for field in fields if finder.occurs_in(getattr(row, field))]
    for field in named:
        setattr(row, field, finder.masked(getattr(row, field)))
    row.save(update_fields=named)
    return bool(named)


def mask_other_notes(erasure: Erasure) -> int:
    """Mask the names in notes, holds' reasons, edited exports and other people's requests.

    Returns how many were changed.
    """
    finder = NameFinder(erasure.names)
    requests = Erasure.objects.exclude(subject_digest__in=erasure.digests)
    has_text = Q(*((f"{field}__isnull", False) for field in FREE_TEXT_FIELDS), _connector=Q.OR)
    targets = (
        (Note.objects.exclude(pk__in=_held_notes()), ("text",)),
        (Hold.objects.all(), ("reason",)),
        (ExportRelease.objects.all(), ("text",)),
        (requests.filter(has_text), FREE_TEXT_FIELDS),
    )
    return sum(mask_row(row, fields, finder) for rows, fields in targets for row in rows.iterator())


class SecondReadError(Exception):
    """A store still had data after its removal. The step is rolled back and retried."""


def record_for(actor: Actor, action: str, erasure: Erasure, **data: Any) -> None:
    """Record an audit event about this erasure."""
    digest = erasure.subject_digest or None
    data = {"erasure": str(erasure.pk), **data}
    record_and_publish(actor, [Entry(action, subject_digest=digest, data=data)])


def _write_ledger(erasure: Erasure, at: datetime, **hashes: list[str]) -> None:
    received = erasure.received_at.isoformat()
    ledger.append(ledger.Entry(at.isoformat(), str(erasure.pk), erasure.regime, received, **hashes))


def retire_subjects(digests: Sequence[str], at: datetime) -> list[int]:
    """Mark the subjects created up to `at` as erased, and return their ids.

    That frees their names for a subject who returns.
    """
    subjects = Subject.objects.filter(digest__in=digests, created_at__lte=at)
    subjects.filter(erased_at=None).update(erased_at=at)
    return list(subjects.values_list("pk", flat=True))


def hide_targets(
    erasure: Erasure, digests: Sequence[str], ids: Sequence[UUID], at: datetime
) -> None:
    """Hide everything that belongs to these subjects and these memories from all reads."""
    subjects = retire_subjects(digests, at)
    erasure_scope.hide_memories(erasure, subjects, ids)
    retired = Subject.objects.filter(pk__in=subjects)
    # Listing the person's memories again is slow, and most tenants have no former links.
    if FormerLink.objects.exists():
        theirs = list(retired.values_list("digest", flat=True))
        hide_linked_versions(erasure, erasure_scope_of(theirs, ids))
    if retired.filter(restricted=True).exists():
        refresh_restrictions()


def hide_erasure(
    erasure: Erasure, *, digests: Sequence[str] = (), ids: Sequence[UUID] = ()
) -> None:
    """Hide the erasure's targets, and write them to the ledger."""
    now = timezone.now()
    erasure.hidden_at = erasure.hidden_at or now
    hide_targets(erasure, digests, ids, now)
    _write_ledger(
        erasure,
        now,
        subjects=list(digests),
        named=ledger.memory_digests(ids),
        held=ledger.memory_digests(erasure_scope.held_memory_ids(erasure)),
    )


def start_erasure_job(erasure: Erasure, stage: Stage = Stage.ERASING) -> None:
    erasure.stage = stage
    erasure.job = start_job(locked_tenant(), SCAN_JOB if stage == Stage.SCANNING else ERASURE_JOB)
    erasure.save()


def _verify_and_count(erasure: Erasure, store: str, removed: int, remaining: QuerySet[Any]) -> None:
    if remaining.exists():
        raise SecondReadError(store)
    # A concealment is the erasure's own marker and not personal data, so it is not counted.
    if removed and store != "concealments":
        erasure.removed[store] = erasure.removed.get(store, 0) + removed
        _mark_unscrubbed(erasure)


def _mark_unscrubbed(erasure: Erasure) -> None:
    erasure.level, erasure.scrubbed_at = Level.DELETED, None
    erasure.scrub_steps, erasure.scrub_gaps = [], []


def _remove_memories(actor: Actor, erasure: Erasure, ids: Sequence[UUID]) -> None:
    memories = Memory.objects.filter(pk__in=among(ids))
    rows = list(memories.values_list("pk", "subject__digest", "state", "external_id"))
    _write_ledger(
        erasure,
        timezone.now(),
        removed=ledger.memory_digests(ids),
        external_ids=[ledger.external_id_digest(row[3]) for row in rows if row[3]],
    )
    for store in stores():
        _verify_and_count(erasure, store.name, store.remove_memories(ids), store.of_memories(ids))
    erasure.removed_at = timezone.now()
    record_and_publish(
        actor,
        (
            Entry("memory.erased", pk, digest, data={"erasure": str(erasure.pk), "from": state})
            for pk, digest, state, _ in rows
        ),
    )


def _remove_linked_versions(erasure: Erasure) -> None:
    links = hidden_links(erasure, held=False)
    if links:
        versions = linked_versions(links)
        _verify_and_count(erasure, "versions", delete_rows(versions), versions)
        delete_rows(links)


def _subjects(erasure: Erasure) -> QuerySet[Subject]:
    if not erasure.digests:
        return Subject.objects.none()
    return Subject.objects.filter(digest__in=erasure.digests, erased_at__lte=erasure.hidden_at)


def _remove_person(erasure: Erasure) -> None:
    subjects = list(_subjects(erasure).values_list("pk", "held"))
    if not erasure.digests or not erasure.hidden_at or any(held for _, held in subjects):
        return
    person = Person([pk for pk, _ in subjects], erasure.digests, erasure.hidden_at)
    memories_remain = bool(erasure_scope.held_memory_ids(erasure))
    for store in subject_stores():
        if not (memories_remain and store.kept_with_memories):
            removed = store.remove(store.of_person(person))
            _verify_and_count(erasure, store.name, removed, store.of_person(person))
    erasure.removed_at = timezone.now()


def open_matches(erasure: Erasure) -> QuerySet[TextMatch]:
    return TextMatch.objects.filter(erasure=erasure, decision="", memory__concealment=None)


def _is_held(retained: Mapping[str, int]) -> bool:
    """Return whether a hold keeps the person's own data, and with it their name in any note."""
    return bool(retained.get("legal_hold") or retained.get("subject_record"))


def _retained(erasure: Erasure) -> dict[str, int]:
    counts = {
        "legal_hold": len(erasure_scope.held_memory_ids(erasure)),
        "subject_record": _subjects(erasure).count(),
        "held_version": hidden_links(erasure, held=True).count(),
        "undecided_match": open_matches(erasure).count(),
        "kept_match": TextMatch.objects.filter(erasure=erasure, decision=Verdict.KEEP).count(),
    }
    if not _is_held(counts):
        counts["held_note"] = count_held_notes(erasure)
    return {cause: count for cause, count in counts.items() if count}


def _remove_names(erasure: Erasure) -> None:
    """Drop the request's names, and mask them in the free text of the person's requests."""
    finder = NameFinder(erasure.names)
    earlier = Erasure.objects.filter(subject_digest__in=erasure.digests).exclude(pk=erasure.pk)
    for request in (erasure, *earlier):
        mask_row(request, FREE_TEXT_FIELDS, finder)
    erasure.names = []
    _mark_unscrubbed(erasure)


def _finish(actor: Actor, erasure: Erasure) -> None:
    """Close the erasure or leave it waiting, then issue a receipt and request a scrub."""
    erasure.retained = _retained(erasure)
    if erasure.names and not _is_held(erasure.retained) and (masked := mask_other_notes(erasure)):
        erasure.removed["names_in_notes"] = erasure.removed.get("names_in_notes", 0) + masked
        _mark_unscrubbed(erasure)
    if erasure.retained.keys() - {"kept_match"}:
        erasure.stage, erasure.outcome = Stage.WAITING, Outcome.PARTLY_ERASED
        erasure.closed_at = None
    else:
        erasure.stage, erasure.closed_at = Stage.CLOSED, timezone.now()
        anything = erasure.found or erasure.removed
        erasure.outcome = Outcome.ERASED if anything else Outcome.NOTHING_FOUND
        if erasure.names:
            _remove_names(erasure)
        record_for(actor, "erasure.closed", erasure, outcome=erasure.outcome, found=erasure.found)
    if undecided := erasure.retained.get("undecided_match"):
        notify("text_matches", erasure.pk, erasure=str(erasure.pk), count=undecided)
    erasure.save()
    issue_receipt(actor, erasure)
    request_scrub(actor.tenant)


def advance(erasure: Erasure) -> bool:
    """Run one step of the erasure, and return whether it was the last.

    The caller holds the tenant's lock, so a hold placed meanwhile is respected.
    """
    actor = Actor(locked_tenant(), erasure.started_by, erasure.started_by)
    if ids := erasure_scope.removable_memory_ids(erasure, CHUNK):
        _remove_memories(actor, erasure, ids)
    if len(ids) == CHUNK:
        erasure.save()
        return False
    _remove_linked_versions(erasure)
    _remove_person(erasure)
    if erasure.names and not erasure.scanned_at:
        start_erasure_job(erasure, Stage.SCANNING)
    else:
        _finish(Actor.system(actor.tenant, "erasure"), erasure)
    return True


def erasure_step(job: Job) -> bool:
    with locked(job.tenant):
        erasure = Erasure.objects.filter(job=job, stage=Stage.ERASING).first()
        return erasure is None or advance(erasure)


def resume_waiting(tenant: Tenant) -> None:
    """Resume each waiting erasure whose holds or undecided matches have changed."""
    with locked(tenant):
        for erasure in Erasure.objects.filter(closed_at=None, stage=Stage.WAITING):
            retained, flags = _retained(erasure), _subjects(erasure).values_list("held", flat=True)
            name_is_free = flags and not any(flags) and "legal_hold" not in retained
            if (
                name_is_free
                or retained != erasure.retained
                or erasure_scope.removable_memory_ids(erasure, 1)
            ):
                start_erasure_job(erasure)
