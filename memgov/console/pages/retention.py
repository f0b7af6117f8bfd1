"""Pages that list sweeps and backups, and report on a sweep."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import django_tables2 as tables
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html
from django.utils.timesince import timeuntil
from django.utils.translation import gettext_lazy as _
from django_filters import ChoiceFilter

from memgov.console.frame import components
from memgov.console.frame.components import (
    ActorColumn,
    MemoryColumn,
    NumberColumn,
    SubjectColumn,
    Table,
    TimeColumn,
    ValueColumn,
    spread_chart,
)
from memgov.console.frame.forms import LabelledFilterSet, WordsFilter
from memgov.console.frame.lists import EmptyState, ListPage, NoteForm
from memgov.console.pages import memories as do
from memgov.core.inputs import FlagFilter
from memgov.core.jobs.models import JobState
from memgov.memories.guards import Guard
from memgov.memories.models import State
from memgov.memories.policy.models import Policy, current_policy
from memgov.memories.visibility import not_hidden
from memgov.retention.disposal import purge_at
from memgov.retention.filters import BackupFilter
from memgov.retention.models import Backup, PlannedChange, Sweep, Trigger
from memgov.retention.restore import is_too_old
from memgov.retention.sweep.schedule import next_sweep_after, start_sweep
from tenants.roles import Permission

_SHORTFALL_CAUSES = {
    **dict(Guard.choices),
    "awaiting_review": _("Waiting for review"),
    "archive_full": _("The archive is full"),
    "quarantined": _("Quarantined"),
}


class SweepFilters(LabelledFilterSet):
    trigger = ChoiceFilter(choices=Trigger.choices)
    state = ChoiceFilter("job__state", choices=JobState.choices)
    dry_run = FlagFilter()
    labels = {"trigger": _("Cause"), "state": _("State"), "dry_run": _("Dry run")}


def _count_column(name: str, label: Any) -> NumberColumn:
    return NumberColumn(label, accessor=f"counts__{name}")


class SweepTable(Table):
    created_at = TimeColumn(_("Started"))
    state = tables.Column(_("State"), accessor="job__state")
    dry_run = tables.Column(_("Dry run"), visible=False)
    trigger = tables.Column(_("Cause"))
    demoted = _count_column("demoted", _("Demoted"))
    queued = _count_column("queued", _("Queued"))
    deleted = _count_column("deleted", _("Deleted"))
    archived = _count_column("archived", _("Archived"))
    purged = _count_column("purged", _("Purged"))
    usage_after = NumberColumn(_("Usage after"))

    def render_created_at(self, record: Sweep) -> str:
        address = self.view.url("sweep", record.pk)
        return format_html('<a href="{}">{}</a>', address, components.moment(record.created_at))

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
    empty = EmptyState(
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


def shortfall_reasons(reasons: Mapping[str, int]) -> list[tuple[Any, int]]:
    """Return the labelled reasons why a target was missed, the largest first."""
    ordered = sorted(reasons.items(), key=lambda item: -item[1])
    return [(_SHORTFALL_CAUSES.get(cause, cause), count) for cause, count in ordered]


class ChangeTable(Table):
    id = tables.Column(_("Id"), accessor="memory_id", visible=False, orderable=False)
    memory = MemoryColumn("memory")
    subject = SubjectColumn(accessor="memory__subject")
    outcome = tables.Column(_("Outcome"), order_by=("dispose", "queue"))
    reason = tables.Column(_("Reason"))
    rule = tables.Column(_("Rule"))
    value = ValueColumn(_("Value"))

    def render_outcome(self, value: str) -> str:
        return components.badge(State(value).label, value)

    def value_outcome(self, value: str) -> str:
        return value


class SweepReport(ListPage):
    template_name = "console/retention/sweep.html"
    title = _("Sweep")
    nav = "sweeps"
    table_class = ChangeTable
    ordering = "-value"

    @cached_property
    def sweep(self) -> Sweep:
        return get_object_or_404(Sweep.objects.select_related("job"), pk=self.kwargs["pk"])

    def rows(self) -> QuerySet[PlannedChange]:
        changes = PlannedChange.objects.filter(sweep=self.sweep, memory__in=not_hidden())
        listed = changes if self.sweep.job.finished_at else changes.none()
        return listed.prefetch_related("memory__subject")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        sweep = self.sweep
        policy = Policy.objects.filter(version=sweep.policy_version or 0).first()
        return super().get_context_data(
            sweep=sweep,
            shortfall_causes=shortfall_reasons(sweep.shortfall_reasons),
            spread=policy and spread_chart(sweep.value_spread, policy),
            **context,
        )


class BackupFilters(LabelledFilterSet, BackupFilter):
    q = WordsFilter("memory_id")
    labels = {
        "q": _("Search"),
        "subject": _("Subject"),
        "reason": _("Reason"),
        "deleted_after": _("Deleted from"),
        "deleted_before": _("Deleted before"),
        "sweep": _("Sweep"),
    }


class BackupTable(Table):
    id = tables.Column(_("Id"), accessor="memory_id", visible=False, orderable=False)
    memory = MemoryColumn("memory")
    subject = SubjectColumn(accessor="memory__subject")
    reason = tables.Column(_("Reason"), accessor="memory__reason")
    value = ValueColumn(_("Value"))
    approved_by = ActorColumn(_("Approved by"), visible=False)
    deleted_at = TimeColumn(_("Deleted"))
    left = tables.Column(_("Time left"), empty_values=(), orderable=False)

    def render_left(self, record: Backup) -> str:
        if record.memory.frozen:
            return components.badge(_("Kept while on hold"), "purple")
        if is_too_old(record.memory, current_policy(), timezone.now()):
            return components.badge(_("Cannot be restored"), "red")
        until = purge_at(record, current_policy())
        if until <= timezone.now():
            return components.badge(_("Until the next sweep"), "red")
        left = components.badge(timeuntil(until, depth=1), "" if record.important else "yellow")
        return format_html('<span title="{}">{}</span>', self.value_left(record), left)

    def value_left(self, record: Backup) -> str:
        return timezone.localtime(purge_at(record, current_policy())).isoformat(timespec="seconds")


class Backups(ListPage):
    title = _("Backups")
    subtitle = _("Deleted memories. A restore brings one back whole, with its history and usage.")
    table_class = BackupTable
    filterset_class = BackupFilters
    main_filters = ("q", "subject", "reason")
    content_filters = ("q", "subject")
    ordering = "-deleted_at"
    arrival_field = "deleted_at"
    actions = (do.RESTORE,)
    action_form_class = NoteForm
    empty = EmptyState(
        _("Nothing is in backup"),
        _("What a sweep or a person deletes waits here before it is purged."),
        icon="restore",
    )

    def rows(self) -> QuerySet[Backup]:
        return Backup.objects.filter(memory__concealment=None).prefetch_related("memory__subject")

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        do.apply_action(self, action, ids, fields["note"])
