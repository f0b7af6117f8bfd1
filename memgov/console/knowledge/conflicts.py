from typing import Any

import django_tables2 as tables
from django.db.models import QuerySet
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_filters import ChoiceFilter, FilterSet

from memgov.console.frame import markup
from memgov.console.frame.lists import Action, Empty, ListPage, NoteForm
from memgov.console.frame.tables import SubjectColumn, Table, TimeColumn
from memgov.knowledge.conflicts import conflicts_of, open_conflicts, resolve_conflict, with_sides
from memgov.knowledge.models import Cause, Conflict
from memgov.memories.filters import SubjectFilter
from memgov.memories.models import Memory
from tenants.roles import Permission

SIDE_LENGTH = 400


class SideColumn(tables.Column):
    def __init__(self, verbose_name: Any) -> None:
        super().__init__(verbose_name, orderable=False, attrs={"td": {"class": "excerpt"}})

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


class Filters(FilterSet):
    subject = SubjectFilter("newer__subject", label=_("Subject"), strip=False)
    cause = ChoiceFilter(label=_("Why it waits"), choices=Cause.choices, empty_label=_("Any"))


class Inbox(ListPage):
    title = _("Conflicts")
    subtitle = _("Statements that may not both hold. The one that you do not keep is superseded.")
    table_class = ConflictTable
    filterset_class = Filters
    ordering = "-created_at"
    actions = (
        Action("older", _("Keep the earlier"), icon="arrow-left", permission=Permission.REVIEW),
        Action("newer", _("Keep the later"), icon="arrow-right", permission=Permission.REVIEW),
        Action("both", _("Keep both"), icon="checks", permission=Permission.REVIEW),
    )
    action_form_class = NoteForm
    empty = Empty(
        _("No conflict is waiting"),
        _("Statements that contradict each other show here, unless the policy settles them."),
        icon="circle-check",
    )

    def rows(self) -> QuerySet[Conflict]:
        return with_sides(open_conflicts(self.actor))

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        decided = 0
        for conflict in conflicts_of(self.actor).filter(pk__in=ids).order_by("id"):
            sides = {"older": conflict.older_id, "newer": conflict.newer_id}
            keep = [side for name, side in sides.items() if action in (name, "both")]
            # One decision can close another conflict, by superseding a side of it.
            if open_conflicts(self.actor).filter(pk=conflict.pk).exists():
                resolve_conflict(actor=self.actor, conflict_id=conflict.pk, keep=keep, **fields)
                decided += 1
        self.success(_("Conflicts decided: %(count)s.") % {"count": decided})
