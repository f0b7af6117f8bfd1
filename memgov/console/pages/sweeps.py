from typing import Any

import django_tables2 as tables
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_filters import ChoiceFilter

from memgov.console.frame import markup
from memgov.console.frame.components import NumberColumn, Table, TimeColumn
from memgov.console.frame.filters import Labelled
from memgov.console.frame.lists import Empty, ListPage
from memgov.core.filtering import FlagFilter
from memgov.core.jobs.models import JobState
from memgov.memories.policy.current import current_policy
from memgov.retention.models import Sweep, Trigger
from memgov.retention.sweep.calendar import next_sweep_after
from memgov.retention.sweep.schedule import start_sweep
from tenants.roles import Permission


class SweepFilters(Labelled):
    trigger = ChoiceFilter(choices=Trigger.choices)
    state = ChoiceFilter("job__state", choices=JobState.choices)
    dry_run = FlagFilter()
    labels = {"trigger": _("Cause"), "state": _("State"), "dry_run": _("Dry run")}


def _counted(name: str, label: Any) -> NumberColumn:
    return NumberColumn(label, accessor=f"counts__{name}")


class SweepTable(Table):
    created_at = TimeColumn(_("Started"))
    state = tables.Column(_("State"), accessor="job__state")
    dry_run = tables.Column(_("Dry run"), visible=False)
    trigger = tables.Column(_("Cause"))
    demoted = _counted("demoted", _("Demoted"))
    queued = _counted("queued", _("Queued"))
    deleted = _counted("deleted", _("Deleted"))
    archived = _counted("archived", _("Archived"))
    purged = _counted("purged", _("Purged"))
    usage_after = NumberColumn(_("Usage after"))

    def render_created_at(self, record: Sweep) -> str:
        address = self.view.url("sweep", record.pk)
        return format_html('<a href="{}">{}</a>', address, markup.moment(record.created_at))

    def value_created_at(self, record: Sweep) -> str:
        return timezone.localtime(record.created_at).isoformat(timespec="seconds")

    def render_state(self, record: Sweep) -> str:
        return render_to_string("console/retention/sweep_state.html", {"sweep": record})

    def value_state(self, record: Sweep) -> str:
        return record.job.state


class Sweeps(ListPage):
    template_name = "console/retention/sweeps.html"
    title = _("Sweeps")
    change_permission = Permission.MANAGE_POLICY
    table_class = SweepTable
    filterset_class = SweepFilters
    ordering = "-created_at"
    empty = Empty(
        _("No sweep has run yet"),
        _("A dry run shows what one would do, and changes nothing."),
        icon="wind",
    )

    def rows(self) -> QuerySet[Sweep]:
        return Sweep.objects.select_related("job")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        upcoming = next_sweep_after(current_policy(), timezone.now())
        return super().get_context_data(next_sweep=upcoming, **context)

    def post(self, request: HttpRequest) -> HttpResponse:
        sweep = start_sweep(actor=self.actor, dry_run=request.POST.get("run") != "real")
        return self.redirect("sweep", sweep.pk)
