"""Filters for audit events."""

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, FilterSet

from memgov.audit.models import Event
from memgov.core.inputs import TimeFilter
from memgov.core.short_ids import IdFilter
from tenants.keyring import subject_digest
from tenants.scope import current_tenant

Events = QuerySet[Event]


class EventFilter(FilterSet):
    action = CharFilter(
        label=_("Action"), method="by_action", help_text=_("Such as key.created, or key for all.")
    )
    actor = CharFilter(label=_("Actor"))
    memory = IdFilter(label=_("Memory"))
    subject = CharFilter(label=_("Subject"), method="by_subject", strip=False)
    subject_hash = CharFilter("subject_digest", label=_("Subject's hash"))
    since = TimeFilter("at", "gte", label=_("Since"))
    until = TimeFilter("at", "lt", label=_("Until"))

    def by_action(self, events: Events, field: str, action: str) -> Events:
        family = f"{action.removesuffix('.')}."
        return events.filter(action=action) | events.filter(action__startswith=family)

    def by_subject(self, events: Events, field: str, name: str) -> Events:
        """Filter by the keyed hash, which also finds a subject who has been erased."""
        return events.filter(subject_digest=subject_digest(current_tenant(), name))
