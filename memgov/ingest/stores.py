from django.db.models import QuerySet

from memgov.ingest.idempotency import blank
from memgov.ingest.models import ResponseReference, StoredResponse
from memgov.memories.registry import Ids, Store, register


def _responses_naming(ids: Ids) -> QuerySet[StoredResponse]:
    references = ResponseReference.objects.filter(target__in=ids)
    return StoredResponse.objects.filter(pk__in=references.values("response"))


register(
    Store(
        "stored_responses",
        StoredResponse,
        _responses_naming,
        remove=lambda ids: blank(_responses_naming(ids)),
    )
)
