"""Filter sets for the review queue and the backups, shared by the API and the console."""

from django_filters import CharFilter, ChoiceFilter, FilterSet, NumberFilter, UUIDFilter

from memgov.core.inputs import FlagFilter, TimeFilter
from memgov.memories.filters import SubjectFilter
from memgov.memories.models import Reason, TtlClass


class QueueFilter(FilterSet):
    subject = SubjectFilter("memory__subject", strip=False)
    memory = UUIDFilter("memory_id")
    reason = ChoiceFilter(choices=Reason.choices)
    ttl_class = ChoiceFilter("memory__ttl_class", choices=TtlClass.choices)
    assignee = CharFilter("assignee__email", "iexact")
    unassigned = FlagFilter("assignee", "isnull")
    min_value = NumberFilter("value", "gte")
    max_value = NumberFilter("value", "lte")
    queued_before = TimeFilter("queued_at", "lte")


class BackupFilter(FilterSet):
    subject = SubjectFilter("memory__subject", strip=False)
    memory = UUIDFilter("memory_id")
    reason = ChoiceFilter("memory__reason", choices=Reason.choices)
    sweep = UUIDFilter()
    deleted_after = TimeFilter("deleted_at", "gte")
    deleted_before = TimeFilter("deleted_at", "lt")
