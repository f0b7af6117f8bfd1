from django.db.models import QuerySet

from memgov.memories.registry import Person, SubjectStore, declare_impersonal, register
from memgov.uploads.models import Upload, UploadLine


def _lines(person: Person) -> QuerySet[UploadLine]:
    return UploadLine.objects.filter(
        subjects__overlap=list(person.digests), upload__created_at__lte=person.erased_at
    )


register(SubjectStore("uploaded_lines", UploadLine, _lines))
declare_impersonal(Upload)
