"""Filter sets for conflicts, entities and memories, shared by the API and the console."""

from django.db.models import Q, QuerySet
from django.utils import timezone
from django_filters import CharFilter, ChoiceFilter, FilterSet, UUIDFilter

from memgov.core.personal_data import among
from memgov.knowledge.facts import current_facts, name_label
from memgov.knowledge.models import Cause, Conflict, Fact
from memgov.memories.filters import Memories, MemoryFilter, SubjectFilter
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import uncertain


class ConflictFilter(FilterSet):
    subject = SubjectFilter("newer__subject", strip=False)
    cause = ChoiceFilter(choices=Cause.choices)
    memory = UUIDFilter(method="by_side")

    def by_side(self, rows: QuerySet[Conflict], field: str, side: object) -> QuerySet[Conflict]:
        return rows.filter(Q(older=side) | Q(newer=side))


class DisputeAwareFilter(MemoryFilter):
    """A memory filter that also counts both sides of an open conflict as uncertain."""

    def by_uncertainty(self, memories: Memories, field: str, wanted: bool) -> Memories:
        # Start from all that the caller may see: the other side need not pass the other filters.
        assert self.queryset is not None
        current = self.queryset.filter(current_facts()).values("pk")
        unresolved = Conflict.objects.filter(outcome="", older__in=current, newer__in=current)
        sides = [side for pair in unresolved.values_list("older", "newer") for side in pair]
        condition = uncertain(current_policy(), timezone.now()) | Q(pk__in=among(sides))
        return memories.filter(condition) if wanted else memories.exclude(condition)


class EntityFilter(FilterSet):
    subject = SubjectFilter("memory__subject", strip=False)
    name = CharFilter(method="by_name", help_text="The whole name, in any letter case.")

    def by_name(self, facts: QuerySet[Fact], field: str, name: str) -> QuerySet[Fact]:
        return facts.filter(label=name_label(name))
