from typing import Any

import django_tables2 as tables
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.components import (
    MemoryColumn,
    SubjectColumn,
    Table,
    TimeColumn,
    ValueColumn,
)
from memgov.console.frame.lists import Empty, ListPage, NoteForm
from memgov.console.pages import actions as do
from memgov.console.pages.memories import Filters
from memgov.memories.models import Memory
from memgov.memories.policy.current import current_policy
from memgov.memories.visibility import uncertain, visible_to


class DoubtFilters(Filters):
    labels = {name: Filters.labels[name] for name in ("q", "subject", "ttl_class")}


class DoubtTable(Table):
    id = tables.Column(_("Id"), visible=False, orderable=False)
    memory = MemoryColumn()
    subject = SubjectColumn()
    doubt = tables.Column(_("Why"), empty_values=(), orderable=False)
    confidence = ValueColumn(_("Confidence"))
    confirmed_at = TimeColumn(_("Last confirmed"))

    def render_doubt(self, record: Memory) -> str:
        if record.confidence >= current_policy().verify_below:
            return str(_("Not confirmed in time"))
        return str(_("Called wrong") if record.errors else _("Written with low confidence"))


class Verification(ListPage):
    title = _("Verification")
    subtitle = _("Agents are told that these are uncertain. Confirm, correct or delete them.")
    table_class = DoubtTable
    filterset_class = DoubtFilters
    content_filters = ("q", "subject")
    ordering = "confidence"
    actions = (do.CONFIRM, do.QUARANTINE, do.DELETE)
    action_form_class = NoteForm
    empty = Empty(
        _("Nothing is in doubt"),
        _("Memories show here when agents call them wrong, or an environment fact goes stale."),
        icon="circle-check",
    )

    def rows(self) -> QuerySet[Memory]:
        doubtful = visible_to(self.actor).filter(uncertain(current_policy(), timezone.now()))
        return doubtful.prefetch_related("subject")

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        do.carry_out(self, action, ids, fields["note"])
