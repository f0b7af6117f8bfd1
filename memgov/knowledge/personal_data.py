from django.db.models import Q, QuerySet

from memgov.core.personal_data import Ids, Store, among, declare_impersonal, register, register_rows
from memgov.knowledge.exports import register_export
from memgov.knowledge.models import Conflict, Consolidation, Consultation, Fact, Promotion


def _conflicts_of(ids: Ids) -> QuerySet[Conflict]:
    return Conflict.objects.filter(Q(older__in=among(ids)) | Q(newer__in=among(ids)))


register_rows("facts", Fact)
register_rows("promotions", Promotion)
register_rows("consultations", Consultation)
register(Store("conflicts", Conflict, _conflicts_of))
declare_impersonal(Consolidation)

register_export("facts", Fact, "memory", "memory", "name", "stated_at")
register_export("conflicts", Conflict, "newer", "older", "newer", "cause", "outcome", "created_at")
register_export("promotions", Promotion, "memory", "memory", "approved", "decided_at")
