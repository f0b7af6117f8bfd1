import json
from collections.abc import Sequence
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import QuerySet

from memgov.core.personal_data import SubjectStore, register
from memgov.memories.models import Subject
from tenants.isolation import TenantModel


def register_export(name: str, model: type[TenantModel], memory: str, *fields: str) -> None:
    """Show a table's rows in the export of their memory's subject."""

    def rows(subjects: Sequence[int]) -> QuerySet[Any]:
        return model.objects.filter(**{f"{memory}__subject__in": subjects})

    def export(subject: Subject) -> Any:
        shown = rows([subject.pk]).filter(**{f"{memory}__concealment": None}).order_by("pk")
        return json.loads(json.dumps(list(shown.values(*fields)), cls=DjangoJSONEncoder))

    register(
        SubjectStore(name, model, lambda p: rows(p.ids), kept_with_memories=True, export=export)
    )
