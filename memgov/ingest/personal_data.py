from django.db.models import Q, QuerySet

from memgov.core.personal_data import (
    Ids,
    Person,
    Store,
    SubjectStore,
    among,
    register,
    register_companions,
)
from memgov.ingest.idempotency import blank
from memgov.ingest.models import ImportedRow, ResponseReference, StoredResponse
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
    Store("stored_responses", StoredResponse, _of_memories, lambda ids: blank(_of_memories(ids)))
)
register(SubjectStore("stored_responses", StoredResponse, _of_person, blank, order=-10))
register_companions(ResponseReference)
register(
    SubjectStore(
        "imported_rows",
        ImportedRow,
        lambda person: ImportedRow.objects.filter(subject_digest__in=person.digests),
    )
)
