"""Registers the personal data in facts, conflicts and promotions, for erasure and export."""

import json
from collections.abc import Sequence
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Q, QuerySet

from memgov.core.personal_data import (
    Ids,
    Store,
    SubjectStore,
    among,
    declare_impersonal,
    register,
    register_rows,
)
from memgov.knowledge.models import (
    Conflict,
    Consolidation,
    Consultation,
    Fact,
    Promotion,
    SentenceVector,
    Unread,
)
from memgov.memories.models import Subject
from tenants.isolation import TenantModel


def register_export(name: str, model: type[TenantModel], memory: str, *fields: str) -> None:
    """Include a table's rows in the export of their memory's subject."""

    def rows(subjects: Sequence[int]) -> QuerySet[Any]:
        return model.objects.filter(**{f"{memory}__subject__in": subjects})

    def export(subject: Subject) -> Any:
        visible = rows([subject.pk]).filter(**{f"{memory}__concealment": None}).order_by("pk")
        return json.loads(json.dumps(list(visible.values(*fields)), cls=DjangoJSONEncoder))

    register(
        SubjectStore(name, model, lambda p: rows(p.ids), kept_with_memories=True, export=export)
    )


def _conflicts_of(ids: Ids) -> QuerySet[Conflict]:
    return Conflict.objects.filter(Q(older__in=among(ids)) | Q(newer__in=among(ids)))


register_rows("facts", Fact)
register_rows("promotions", Promotion)
register_rows("sentence_vectors", SentenceVector)
register_rows("unread", Unread)
register_rows("consultations", Consultation)
register(Store("conflicts", Conflict, _conflicts_of))
declare_impersonal(Consolidation)

register_export("facts", Fact, "memory", "memory", "name", "stated_at")
register_export("conflicts", Conflict, "newer", "older", "newer", "cause", "outcome", "created_at")
register_export("promotions", Promotion, "memory", "memory", "approved", "decided_at")
