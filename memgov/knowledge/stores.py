from django.db.models import Q

from memgov.knowledge.models import Conflict, Consultation, Fact, Promotion
from memgov.memories.registry import Store, register, register_rows

register_rows("facts", Fact)
register_rows("promotions", Promotion)
register_rows("consultations", Consultation)
register(
    Store(
        "conflicts",
        Conflict,
        lambda ids: Conflict.objects.filter(Q(older__in=ids) | Q(newer__in=ids)),
    )
)
