from django.db.models import QuerySet

from memgov.core.personal_data import Person, Store, SubjectStore, register, register_companions
from memgov.ingest.uploads.models import Upload, UploadLine


def _lines(person: Person) -> QuerySet[UploadLine]:
    return UploadLine.objects.filter(
        subjects__overlap=list(person.digests), upload__created_at__lte=person.erased_at
    )


def _originals(erased: object) -> QuerySet[UploadLine]:
    """Nobody can tell whom a malformed row is about, so any erasure takes all of these copies."""
    return UploadLine.objects.filter(original__isnull=False)


def _forget_originals(erased: object) -> int:
    """Not counted, since they are not known to be this person's."""
    _originals(erased).update(original=[])
    Upload.objects.filter(layout__isnull=False).update(layout={})
    return 0


register(SubjectStore("uploaded_lines", UploadLine, _lines))
register(SubjectStore("uploaded_rows", UploadLine, _originals, _forget_originals, order=1))
register(Store("uploaded_rows", UploadLine, _originals, _forget_originals, purged=False))
register_companions(Upload)
