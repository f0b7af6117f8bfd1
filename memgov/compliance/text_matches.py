"""Searches other people's memories for a subject's names, and records decisions on the matches."""

from collections.abc import Collection, Sequence
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from memgov.audit.trail import Entry, record_all, save_note
from memgov.compliance.erase import hide_erasure, open_matches, record_for, start_erasure_job
from memgov.compliance.identity import NameFinder, require_unbound
from memgov.compliance.models import Erasure, Place, Stage, TextMatch, Verdict
from memgov.compliance.requests import get_erasure
from memgov.core.errors import NotFoundError
from memgov.core.jobs.models import Job
from memgov.core.personal_data import among
from memgov.memories.models import State, Version
from memgov.memories.visibility import not_hidden
from tenants.actors import Actor
from tenants.scope import locked

CHUNK = 2000
_TEXTS = (
    *("content", "metadata", "tags", "external_id", "entity", "attribute", "relations"),
    *("speaker", "event", "conversation__name", "task__name"),
)


def scan_for_names(
    names: Sequence[str], digests: Sequence[str], after: UUID | None
) -> tuple[list[UUID], dict[UUID, Place]]:
    """Read the next CHUNK of other subjects' memories. Return their ids, and the matches."""
    finder = NameFinder(names)
    # What the subject says after returning is not erased.
    others = not_hidden().exclude(subject__digest__in=digests).order_by("pk")
    if after:
        others = others.filter(pk__gt=after)
    rows = list(others.values_list("pk", "state", "subject__name", *_TEXTS)[:CHUNK])
    ids = [row[0] for row in rows]
    versions = Version.objects.filter(memory__in=among(ids)).values_list("memory", "fields")
    found = {
        pk: Place.VERSION for pk, fields in versions if finder.occurs_in(list(fields.values()))
    }
    for pk, state, subject, *texts in rows:
        if finder.occurs_in(texts) or finder.is_one(subject):
            found[pk] = Place.BACKUP if state == State.DELETED else Place.MEMORY
    return ids, found


def scan_step(job: Job) -> bool:
    """Scan one chunk, and return whether the scan is finished.

    It reads without the lock, so that writes continue while a large tenant is scanned.
    """
    scanning = Erasure.objects.filter(job=job, stage=Stage.SCANNING)
    erasure = scanning.first()
    if erasure is None:
        return True
    ids, found = scan_for_names(erasure.names, erasure.digests, erasure.scanned_to)
    with locked(job.tenant):
        erasure.refresh_from_db()
        new = not_hidden().exclude(pk__in=erasure.matches.values("memory"))
        TextMatch.objects.bulk_create(
            TextMatch(erasure=erasure, memory_id=pk, place=found[pk])
            for pk in new.filter(pk__in=found).values_list("pk", flat=True)
        )
        if len(ids) == CHUNK:
            scanning.update(scanned_to=ids[-1])
            return False
        erasure.scanned_at, erasure.scanned_to = timezone.now(), None
        actor = Actor.system(job.tenant, "erasure")
        record_for(actor, "erasure.scanned", erasure, matches=matches_of(erasure).count())
        start_erasure_job(erasure)
        return True


def matches_of(erasure: Erasure) -> QuerySet[TextMatch]:
    """Return the undecided and the kept matches. An erased match is removed with its memory."""
    return TextMatch.objects.filter(erasure=erasure, memory__concealment=None)


def decide_matches(
    *, actor: Actor, erasure_id: UUID, matches: Collection[UUID], decision: str, note: str = ""
) -> int:
    """Erase or keep the memories of these matches, and return how many were still undecided."""
    require_unbound(actor)
    with locked(actor.tenant):
        erasure = get_erasure(actor, erasure_id)
        undecided = open_matches(erasure).filter(pk__in=matches)
        rows = list(undecided.values_list("memory", "memory__subject__digest"))
        if not rows:
            raise NotFoundError("None of these is an undecided match of this erasure.")
        undecided.update(decision=decision, decided_by=actor.id, decided_at=timezone.now())
        data, note_id = {"erasure": str(erasure.pk), "decision": decision}, save_note(note)
        record_all(actor, (Entry("erasure.match_decided", *row, note_id, data) for row in rows))
        if decision == Verdict.ERASE:
            hide_erasure(erasure, ids=[memory_id for memory_id, _ in rows])
        erasure.save()
        if erasure.stage == Stage.WAITING:
            start_erasure_job(erasure)
        return len(rows)
