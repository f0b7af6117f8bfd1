from typing import Any

import django_tables2 as tables
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _

from memgov.console.frame import markup
from memgov.console.frame.components import (
    MemoryColumn,
    NumberColumn,
    SubjectColumn,
    Table,
    TimeColumn,
    ValueColumn,
)
from memgov.console.frame.filters import Labelled, WordsFilter
from memgov.console.frame.lists import Empty, ListPage
from memgov.console.pages import actions as do
from memgov.insights.trends.value_order import by_value
from memgov.knowledge.conflicts import disputed_among
from memgov.knowledge.filters import DisputeAwareFilter
from memgov.memories.models import Memory, State
from memgov.memories.policy.current import current_policy
from memgov.memories.value import scores
from memgov.memories.visibility import visible_to


def standing_badges(memory: Memory, *, disputed: bool) -> str:
    now = timezone.now()
    state = State(memory.standing(now)[0])
    badges = [markup.badge(state.label, state)]
    if memory.protected:
        badges.append(markup.badge(_("Protected"), "blue"))
    if memory.frozen:
        restricted = memory.is_restricted
        badges.append(markup.badge(_("Restricted") if restricted else _("On hold"), "purple"))
    if disputed:
        badges.append(markup.badge(_("Disputed"), "yellow"))
    elif memory.is_uncertain(current_policy(), now):
        badges.append(markup.badge(_("Uncertain")))
    return format_html_join(" ", "{}", zip(badges))


class Filters(Labelled, DisputeAwareFilter):
    q = WordsFilter("pk")
    labels = {
        "q": _("Search"),
        "subject": _("Subject"),
        "state": _("State"),
        "ttl_class": _("Class"),
        "agent": _("Agent"),
        "tag": _("Tag"),
        "reason": _("Reason"),
        "protected": _("Protected"),
        "uncertain": _("Uncertain"),
        "conversation": _("Conversation"),
        "task": _("Task"),
        "external_id": _("External id"),
        "created_after": _("Stated from"),
        "created_before": _("Stated before"),
    }


class MemoryTable(Table):
    id = tables.Column(_("Id"), visible=False, orderable=False)
    memory = MemoryColumn()
    subject = SubjectColumn()
    agent = tables.Column(_("Agent"), accessor="agent__name", visible=False, orderable=False)
    state = tables.Column(_("State"))
    ttl_class = tables.Column(_("Class"))
    importance = NumberColumn(_("Importance"), visible=False)
    value = ValueColumn(_("Value"))
    created_at = TimeColumn(_("Stated"))

    def render_state(self, record: Memory) -> str:
        return standing_badges(record, disputed=record.pk in self.view.disputed)

    def value_state(self, record: Memory) -> str:
        return record.standing(timezone.now())[0]

    def order_value(self, memories: QuerySet[Memory], is_descending: bool) -> tuple[Any, bool]:
        return by_value(memories, descending=is_descending), True


class Memories(ListPage):
    template_name = "console/memories/list.html"
    title = _("Memories")
    subtitle = _("All that agents remember. Looking here does not count as use.")
    table_class: type[Table] = MemoryTable
    filterset_class = Filters
    content_filters = ("q", "subject", "tag", "conversation", "task", "external_id")
    ordering = "-created_at"
    sorts_keys_only = True
    actions = (
        do.PROTECT,
        do.UNPROTECT,
        do.ARCHIVE,
        do.QUARANTINE,
        do.RESTORE,
        do.DELETE,
    )
    empty = Empty(
        _("No memories yet"),
        _("Add one, import a file, or let an agent write one."),
        icon="stack-2",
    )

    def rows(self) -> QuerySet[Memory]:
        return visible_to(self.actor).prefetch_related("subject", "agent", "task")

    def decorate(self, rows: list[Any]) -> None:
        ids = [memory.pk for memory in rows]
        scored = scores(ids, current_policy(), timezone.now())
        self.disputed = disputed_among(self.actor, ids)
        for memory in rows:
            memory.value = scored[memory.pk].value if memory.pk in scored else None

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        do.carry_out(self, action, ids)
