from collections.abc import Mapping
from functools import cached_property
from typing import Any

import django_tables2 as tables
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext_lazy as _

from memgov.console.frame import markup
from memgov.console.frame.charts import spread_chart
from memgov.console.frame.components import MemoryColumn, SubjectColumn, Table, ValueColumn
from memgov.console.frame.lists import ListPage
from memgov.memories.guards import Guard
from memgov.memories.models import State
from memgov.memories.policy.models import Policy
from memgov.memories.visibility import unconcealed
from memgov.retention.models import PlannedChange, Sweep

_HELD_BACK = {
    **dict(Guard.choices),
    "awaiting_review": _("Waiting for review"),
    "archive_full": _("The archive is full"),
    "quarantined": _("Quarantined"),
}


def held_back(reasons: Mapping[str, int]) -> list[tuple[Any, int]]:
    """Why a target was missed, the largest cause first."""
    ordered = sorted(reasons.items(), key=lambda item: -item[1])
    return [(_HELD_BACK.get(cause, cause), count) for cause, count in ordered]


class ChangeTable(Table):
    id = tables.Column(_("Id"), accessor="memory_id", visible=False, orderable=False)
    memory = MemoryColumn("memory")
    subject = SubjectColumn(accessor="memory__subject")
    outcome = tables.Column(_("Outcome"), order_by=("dispose", "queue"))
    reason = tables.Column(_("Reason"))
    rule = tables.Column(_("Rule"))
    value = ValueColumn(_("Value"))

    def render_outcome(self, value: str) -> str:
        return markup.badge(State(value).label, value)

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
        changes = PlannedChange.objects.filter(sweep=self.sweep, memory__in=unconcealed())
        shown = changes if self.sweep.job.finished_at else changes.none()
        return shown.prefetch_related("memory__subject")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        sweep = self.sweep
        policy = Policy.objects.filter(version=sweep.policy_version or 0).first()
        return super().get_context_data(
            sweep=sweep,
            held_back=held_back(sweep.shortfall_reasons),
            spread=policy and spread_chart(sweep.value_spread, policy),
            **context,
        )
