from typing import Any

import django_tables2 as tables
from django.db.models import QuerySet
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from memgov.console.frame import markup
from memgov.console.frame.components import SubjectColumn, Table, TimeColumn
from memgov.console.frame.filters import Labelled
from memgov.console.frame.lists import Action, Empty
from memgov.console.pages.deciding import Inbox
from memgov.knowledge.conflicts import conflicts_of, open_conflicts, resolve_conflict, with_sides
from memgov.knowledge.filters import ConflictFilter
from memgov.knowledge.models import Conflict
from memgov.memories.models import Memory
from tenants.roles import Permission

SIDE_LENGTH = 400


class SideColumn(tables.Column):
    def __init__(self, verbose_name: Any) -> None:
        super().__init__(verbose_name, orderable=False, attrs={"td": {"class": "excerpt side"}})

    def render(self, value: Memory, table: Table) -> str:
        return format_html(
            '<a href="{}">{}</a><div class="text-secondary small">{} {}</div>',
            table.view.url("memory", value.pk),
            table.view.disclosure.content(value, SIDE_LENGTH),
            markup.moment(value.created_at),
            markup.badge(_("Protected"), "blue") if value.protected else "",
        )

    def value(self, value: Memory, table: Table) -> str:
        return str(table.view.disclosure.content(value))


class ConflictTable(Table):
    id = tables.Column(_("Id"), visible=False, orderable=False)
    older = SideColumn(_("Earlier statement"))
    newer = SideColumn(_("Later statement"))
    subject = SubjectColumn(accessor="newer__subject")
    cause = tables.Column(_("Why it waits"))
    created_at = TimeColumn(_("Found"))


class ConflictFilters(Labelled, ConflictFilter):
    labels = {"subject": _("Subject"), "cause": _("Why it waits"), "memory": _("Memory's id")}


class Conflicts(Inbox):
    title = _("Conflicts")
    subtitle = _("Statements that may not both hold. The one that you do not keep is superseded.")
    table_class = ConflictTable
    filterset_class = ConflictFilters
    ordering = "-created_at"
    actions = (
        Action("older", _("Keep the earlier"), icon="arrow-left", permission=Permission.REVIEW),
        Action("newer", _("Keep the later"), icon="arrow-right", permission=Permission.REVIEW),
        Action("both", _("Keep both"), icon="checks", permission=Permission.REVIEW),
    )
    empty = Empty(
        _("No conflict is waiting"),
        _("Statements that contradict each other show here, unless the policy settles them."),
        icon="circle-check",
    )

    def rows(self) -> QuerySet[Conflict]:
        return with_sides(open_conflicts(self.actor))

    def decide(self, action: str, ids: list[Any], note: str) -> int:
        decided = 0
        for conflict in conflicts_of(self.actor).filter(pk__in=ids).order_by("id"):
            sides = {"older": conflict.older_id, "newer": conflict.newer_id}
            keep = [side for name, side in sides.items() if action in (name, "both")]
            # One decision can close another conflict, by superseding a side of it.
            if open_conflicts(self.actor).filter(pk=conflict.pk).exists():
                resolve_conflict(actor=self.actor, conflict_id=conflict.pk, keep=keep, note=note)
                decided += 1
        return decided
