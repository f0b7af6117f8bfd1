"""Registers the personal data in stored responses, repair flags and uploads."""

from django.db.models import Q, QuerySet

from memgov.core.personal_data import (
    Ids,
    Person,
    Store,
    SubjectStore,
    among,
    register,
    register_companions,
    register_rows,
)
from memgov.ingest.idempotency import blank_responses
from memgov.ingest.models import ImportedRow, ResponseReference, StoredResponse
from memgov.ingest.uploads.models import Upload, UploadLine
from memgov.knowledge.personal_data import register_export
from memgov.knowledge.repair.models import Flag
from memgov.memories.models import Recall


def _responses(naming: Q) -> QuerySet[StoredResponse]:
    references = ResponseReference.objects.filter(naming)
    return StoredResponse.objects.filter(pk__in=references.values("response"))


def _of_memories(ids: Ids) -> QuerySet[StoredResponse]:
    return _responses(Q(target__in=among(ids)))


def _of_person(person: Person) -> QuerySet[StoredResponse]:
    by_name = Q(subject_digest__in=person.digests, response__created_at__lte=person.erased_at)
    recalls = Recall.objects.filter(subject__in=person.ids)
    return _responses(by_name | Q(target__in=recalls.values("pk")))


register(
    Store(
        "stored_responses",
        StoredResponse,
        _of_memories,
        lambda ids: blank_responses(_of_memories(ids)),
    )
)
register(SubjectStore("stored_responses", StoredResponse, _of_person, blank_responses, order=-10))
register_companions(ResponseReference)
register(
    SubjectStore(
        "imported_rows",
        ImportedRow,
        lambda person: ImportedRow.objects.filter(subject_digest__in=person.digests),
    )
)


register_rows("flags", Flag)
register_export("flags", Flag, "memory", "memory", "sign", "raised_at", "closed_at")


def _lines(person: Person) -> QuerySet[UploadLine]:
    return UploadLine.objects.filter(
        subjects__overlap=list(person.digests), upload__created_at__lte=person.erased_at
    )


def _originals(erased: object) -> QuerySet[UploadLine]:
    """Return all stored original rows: a malformed row's subject is unknown, so any erasure
    applies.
    """
    return UploadLine.objects.filter(original__isnull=False)


def _forget_originals(erased: object) -> int:
    """Empty the original rows. Return 0, since they are not known to be this person's."""
    _originals(erased).update(original=[])
    Upload.objects.filter(layout__isnull=False).update(layout={})
    return 0


register(SubjectStore("uploaded_lines", UploadLine, _lines))
register(SubjectStore("uploaded_rows", UploadLine, _originals, _forget_originals, order=1))
register(Store("uploaded_rows", UploadLine, _originals, _forget_originals, purged=False))
register_companions(Upload)
