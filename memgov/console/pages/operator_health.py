from datetime import timedelta
from typing import Any

import django_tables2 as tables
from django.db.models import Count, Min, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, ChoiceFilter, FilterSet

from memgov.console.frame.components import NumberColumn, Table, TimeColumn
from memgov.console.frame.lists import Empty, Listing
from memgov.console.frame.pieces import StatusColumn
from memgov.console.frame.views import OperatorPage
from memgov.core.jobs import status
from memgov.core.jobs.models import UNFINISHED, Job, JobState


class Health(OperatorPage):
    template_name = "console/operator/health.html"
    title = _("Health")
    subtitle = _("Workers, queues and schedules. Times are in UTC.")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        lengths, now = status.queue_lengths(), timezone.now()
        workers = context.get("workers", {})
        failed = Job.objects.filter(state=JobState.FAILED, finished_at__gt=now - timedelta(days=1))
        return super().get_context_data(
            broker_is_up=lengths is not None,
            scheduler_is_alive=status.scheduler_is_alive(),
            queues=[(name, (lengths or {}).get(name), workers.get(name)) for name in status.QUEUES],
            schedules=status.schedules(),
            jobs=Job.objects.filter(state__in=UNFINISHED).aggregate(
                unfinished=Count("pk"),
                retrying=Count("pk", filter=~Q(error="")),
                oldest=Min("created_at"),
            ),
            failed=failed.count(),
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        workers = status.workers_by_queue() if status.queue_lengths() else {}
        return self.render_to_response(self.get_context_data(workers=workers, asked=True))


class JobFilters(FilterSet):
    tenant = CharFilter("tenant__slug", label=_("Tenant"))
    kind = CharFilter(label=_("Kind"))
    state = ChoiceFilter(choices=JobState.choices, label=_("State"), empty_label=_("Any"))


class JobTable(Table):
    kind = tables.Column(_("Kind"), attrs={"td": {"class": "headline"}})
    tenant = tables.Column(_("Tenant"), accessor="tenant__slug")
    state = StatusColumn(_("State"), lambda job: (job.get_state_display(), job.state))
    error = tables.Column(_("Error"))
    attempts = NumberColumn(_("Attempts"))
    created_at = TimeColumn(_("Started"))
    finished_at = TimeColumn(_("Finished"))


class Jobs(Listing, OperatorPage):
    title = _("Jobs")
    subtitle = _("Background work of every tenant. Times are in UTC.")
    table_class = JobTable
    filterset_class = JobFilters
    ordering = "-created_at"
    empty = Empty(_("No jobs yet"), _("Sweeps, imports and erasures show here."), icon="checklist")

    def rows(self) -> QuerySet[Job]:
        return Job.objects.select_related("tenant")
