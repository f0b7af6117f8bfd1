"""The filter set for lists of memories, shared by the API and the console."""

from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone
from django_filters import CharFilter, ChoiceFilter, FilterSet

from memgov.core.inputs import FlagFilter, TimeFilter
from memgov.memories import lookups
from memgov.memories.models import Memory, Reason, State, TtlClass
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import in_state, lapsed, uncertain
from tenants.names import canonical_name

Memories = QuerySet[Memory]


class SubjectFilter(CharFilter):
    """Filters by a subject's name. `field_name` is the lookup path to the subject."""

    def filter(self, rows: QuerySet[Any], name: str) -> QuerySet[Any]:
        if not name:
            return rows
        subject = lookups.find_subject(name)
        return rows.filter(**{str(self.field_name): subject}) if subject else rows.none()


class MemoryFilter(FilterSet):
    subject = SubjectFilter(strip=False)
    agent = CharFilter(method="by_agent")
    conversation = CharFilter(method="by_name", strip=False)
    task = CharFilter(method="by_name", strip=False)
    external_id = CharFilter(method="by_external_id", strip=False)
    tag = CharFilter(method="by_tag", strip=False)
    event = CharFilter(method="by_event", strip=False)
    state = ChoiceFilter(
        choices=[choice for choice in State.choices if choice[0] != State.DELETED],
        method="by_state",
    )
    reason = ChoiceFilter(choices=Reason.choices, method="by_reason")
    ttl_class = ChoiceFilter(choices=TtlClass.choices)
    protected = FlagFilter()
    uncertain = FlagFilter(method="by_uncertainty")
    created_after = TimeFilter("created_at", "gte")
    created_before = TimeFilter("created_at", "lt")

    def by_agent(self, memories: Memories, field: str, name: str) -> Memories:
        return memories.filter(agent__name=canonical_name(name))

    def by_name(self, memories: Memories, field: str, name: str) -> Memories:
        return memories.filter(**{f"{field}__digest": lookups.name_digest(name)})

    def by_external_id(self, memories: Memories, field: str, external_id: str) -> Memories:
        return memories.filter(external_digest=lookups.external_digest(external_id))

    def by_tag(self, memories: Memories, field: str, tag: str) -> Memories:
        return memories.filter(labels__contains=[lookups.tag_label(tag)])

    def by_event(self, memories: Memories, field: str, event: str) -> Memories:
        return memories.filter(event_label=lookups.event_label(event))

    def by_state(self, memories: Memories, field: str, state: str) -> Memories:
        return memories.filter(in_state(state, timezone.now()))

    def by_reason(self, memories: Memories, field: str, reason: str) -> Memories:
        """Filter by the reason that `Memory.effective_state` gives."""
        done = Q(ttl_class=TtlClass.TASK, task__completed_at__isnull=False)
        unrecorded: dict[str, Q] = {Reason.EXPIRED: ~done, Reason.TASK_COMPLETED: done}
        recorded = Q(reason=reason) & ~Q(state=State.ACTIVE)
        if reason not in unrecorded:
            return memories.filter(recorded)
        return memories.filter(recorded | lapsed(timezone.now()) & unrecorded[reason])

    def by_uncertainty(self, memories: Memories, field: str, wanted: bool) -> Memories:
        condition = uncertain(current_policy(), timezone.now())
        return memories.filter(condition) if wanted else memories.exclude(condition)
