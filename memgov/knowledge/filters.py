"""Narrowing conflicts and entities, for the API and the console alike."""

from django.db.models import Q, QuerySet
from django_filters import CharFilter, ChoiceFilter, FilterSet, UUIDFilter

from memgov.knowledge.facts import name_label
from memgov.knowledge.models import Cause, Conflict, Fact
from memgov.memories.filters import SubjectFilter


class ConflictFilter(FilterSet):
    subject = SubjectFilter("newer__subject", strip=False)
    cause = ChoiceFilter(choices=Cause.choices)
    memory = UUIDFilter(method="by_side")

    def by_side(self, rows: QuerySet[Conflict], field: str, side: object) -> QuerySet[Conflict]:
        return rows.filter(Q(older=side) | Q(newer=side))


class EntityFilter(FilterSet):
    subject = SubjectFilter("memory__subject", strip=False)
    name = CharFilter(method="by_name", help_text="The whole name, in any letter case.")

    def by_name(self, facts: QuerySet[Fact], field: str, name: str) -> QuerySet[Fact]:
        return facts.filter(label=name_label(name))
