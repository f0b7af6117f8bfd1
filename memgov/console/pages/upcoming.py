"""The pages that show what the next 30 sweeps will do, and to which memories."""

from collections import Counter
from functools import cached_property
from typing import Any
from uuid import UUID

import django_tables2 as tables
from django import forms
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.html import format_html_join
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from memgov.console.frame import components
from memgov.console.frame.components import Chart, MemoryColumn, Series, SubjectColumn, Table
from memgov.console.frame.lists import EmptyState, ListPage, NoteForm
from memgov.console.frame.views import TenantPage
from memgov.console.pages import memories as do
from memgov.core.personal_data import among
from memgov.memories.models import Memory, Reason
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import accessible_to
from memgov.retention.forecast.outlook import current_outlook, days_ahead
from memgov.retention.models import Outcome, Outlook, UpcomingChange

INKS = {
    Outcome.DEMOTED: "yellow",
    Outcome.QUEUED: "orange",
    Outcome.ARCHIVED: "blue",
    Outcome.DELETED: "red",
    Outcome.PURGED: "purple",
}
MEANINGS = {
    Outcome.DEMOTED: _("Still found, but ranked lower"),
    Outcome.QUEUED: _("Waits for a reviewer"),
    Outcome.ARCHIVED: _("Can be restored"),
    Outcome.DELETED: _("Can be restored until it is purged"),
    Outcome.PURGED: _("Cannot be undone"),
}


class OutlookPage(TenantPage):
    nav = "upcoming"
    subtitle = _("What the daily sweeps will do if nothing is written, used or reviewed.")

    @cached_property
    def outlook(self) -> Outlook:
        return current_outlook()


class ComingUp(OutlookPage):
    template_name = "console/retention/upcoming.html"
    title = _("Coming up")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        outlook, days = self.outlook, days_ahead(current_policy(), timezone.now())
        counts, totals, for_good = Counter[tuple[Any, str]](), Counter[str](), 0
        changes = UpcomingChange.objects.filter(day__in=days)
        for day, outcome, reason, count in changes.values_list("day", "outcome", "reason", "count"):
            counts[day, outcome] += count
            totals[outcome] += count
            for_good += count * (outcome == Outcome.DELETED and reason == Reason.MAX_AGE)
        series = [
            Series(
                str(outcome.label),
                [counts[day, outcome] for day in days],
                INKS[outcome],
                links=[self.url("upcoming-list", day=day, outcome=outcome.value) for day in days],
            )
            for outcome in Outcome
        ]
        labels = [date_format(day, "MONTH_DAY_FORMAT") for day in days]
        by_day = [(day, [(outcome, counts[day, outcome]) for outcome in Outcome]) for day in days]
        return super().get_context_data(
            outlook=outlook,
            chart=Chart("stack", gettext("Changes on each of the next 30 days"), labels, series),
            totals=[(outcome, totals[outcome], MEANINGS[outcome]) for outcome in Outcome],
            days=[(day, cells) for day, cells in by_day if any(count for _outcome, count in cells)],
            for_good=for_good,
        )


class UpcomingTable(Table):
    id = tables.Column(_("Id"), visible=False, orderable=False)
    memory = MemoryColumn()
    subject = SubjectColumn()
    changes = tables.Column(_("What happens"), orderable=False)
    importance = components.ValueColumn(_("Importance"))

    def render_changes(self, value: list[UpcomingChange]) -> str:
        return format_html_join(
            "",
            '<div class="text-nowrap">{} {} <span class="text-secondary">{}</span></div>',
            (
                (
                    c.day.isoformat(),
                    components.badge(_label(c), INKS[Outcome(c.outcome)]),
                    c.get_reason_display(),
                )
                for c in value
            ),
        )

    def value_changes(self, value: list[UpcomingChange]) -> str:
        return "; ".join(f"{change.day} {change.outcome} ({change.reason})" for change in value)


def _label(change: UpcomingChange) -> str:
    is_final = (change.outcome, change.reason) == (Outcome.DELETED, Reason.MAX_AGE)
    return gettext("Deleted for good") if is_final else change.get_outcome_display()


class SelectionForm(forms.Form):
    day = forms.DateField(label=_("Day"), required=False, widget=components.DateInput())
    outcome = forms.ChoiceField(
        label=_("Outcome"), required=False, choices=[("", _("Any")), *Outcome.choices]
    )


class UpcomingList(OutlookPage, ListPage):
    template_name = "console/retention/upcoming_list.html"
    title = _("Coming up")
    table_class = UpcomingTable
    ordering = "-importance"
    sorts_keys_only = True
    arrival_field = "written_at"
    actions = (do.KEEP, do.PROTECT)
    action_form_class = NoteForm
    empty = EmptyState(_("No sweep will change anything in the next 30 days"), icon="circle-check")

    @cached_property
    def changes(self) -> list[UpcomingChange]:
        # A bulk action applies to the forecast that was shown.
        if self.request.method == "GET":
            self.outlook = current_outlook()
        return list(UpcomingChange.objects.order_by("day", "pk"))

    def rows(self) -> QuerySet[Memory]:
        return accessible_to(self.actor).prefetch_related("subject")

    def filtered(self) -> tuple[QuerySet[Memory], Any]:
        form = SelectionForm(self.request.GET)
        if not form.is_valid():
            return self.rows().none(), form
        wanted = [(name, value) for name, value in form.cleaned_data.items() if value]
        chosen = [c for c in self.changes if all(getattr(c, n) == value for n, value in wanted)]
        return self.rows().filter(pk__in=among([pk for c in chosen for pk in c.memories])), form

    def decorate(self, rows: list[Any]) -> None:
        changes: dict[UUID, list[UpcomingChange]] = {memory.pk: [] for memory in rows}
        for change in self.changes:
            for pk in changes.keys() & change.memories:
                changes[pk].append(change)
        for memory in rows:
            memory.changes = changes[memory.pk]

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        do.apply_action(self, action, ids, fields["note"])
        current_outlook(refresh=True)
