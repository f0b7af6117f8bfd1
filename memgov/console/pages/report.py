"""A period's deletions and erasures, from the audit trail and the register, for printing."""

from collections import Counter
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.db.models import Count, F, Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.audit.models import Event
from memgov.compliance.models import Erasure
from memgov.console.frame.pieces import DateInput
from memgov.console.pages.compliance_base import CompliancePage
from memgov.console.pages.requests import request_status
from memgov.core.inputs import EARLIEST, LATEST
from memgov.core.sql import fetch
from memgov.memories.models import Reason

LISTED_REQUESTS = 200
TOTALS = {
    "memory.deleted": _("Deleted, with a backup"),
    "memory.restored": _("Restored from backup"),
    "memory.purged": _("Purged from backup"),
    "memory.erased": _("Erased on request"),
}

_COUNTS = """
SELECT action, data ->> 'reason', data ->> 'approved_by', count(*) FROM audit_event
WHERE tenant_id = %(tenant)s AND at >= %(start)s AND at < %(end)s AND action = ANY(%(actions)s)
    AND (action <> 'memory.restored' OR data ->> 'from' = 'deleted')
GROUP BY 1, 2, 3 ORDER BY 4 DESC, 2, 3
"""


class PeriodForm(forms.Form):
    first = forms.DateField(label=_("First day"), widget=DateInput())
    last = forms.DateField(label=_("Last day"), widget=DateInput())

    def clean(self) -> None:
        days = self.cleaned_data
        if not self.errors and not EARLIEST.date() <= days["first"] <= days["last"] < LATEST.date():
            self.add_error("last", _("Give a day that is not before the first."))


def _midnight(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time.min))


class Report(CompliancePage):
    template_name = "console/compliance/report.html"
    title = _("Deletion report")
    subtitle = _("It names no subject and holds no content, so it can be handed to a regulator.")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        today = timezone.localdate()
        form = PeriodForm(
            {"first": today - timedelta(29), "last": today, **self.request.GET.dict()}
        )
        if form.is_valid():
            first, last = form.cleaned_data["first"], form.cleaned_data["last"]
            start, end = _midnight(first), _midnight(last + timedelta(1))
            context |= {"start": start, "last": last, "end": end}
            context |= self._deletions(start, end) | self._requests(start, end)
        return super().get_context_data(form=form, made_at=timezone.now(), **context)

    def _deletions(self, start: datetime, end: datetime) -> dict[str, Any]:
        totals: Counter[str] = Counter()
        deletions = []
        period = {"start": start, "end": end, "actions": list(TOTALS)}
        for action, reason, approver, count in fetch(_COUNTS, period):
            totals[action] += count
            if action == "memory.deleted":
                deletions.append((dict(Reason.choices).get(reason, "—"), approver or "", count))
        oldest = Event.objects.order_by("sequence").first()
        return {
            "totals": [(label, totals[action]) for action, label in TOTALS.items()],
            "deletions": deletions,
            "expired_before": oldest.at
            if oldest and oldest.sequence > 1 and oldest.at > start
            else None,
        }

    def _requests(self, start: datetime, end: datetime) -> dict[str, Any]:
        """Those that were open at any time in the period."""
        requests = Erasure.objects.filter(received_at__lt=end).exclude(closed_at__lt=start)
        listed = requests.order_by("received_at", "pk")[:LISTED_REQUESTS]
        return {
            "requests": [(erasure, request_status(erasure)[0]) for erasure in listed],
            "answers": requests.aggregate(
                all=Count("pk"),
                in_time=Count("pk", filter=Q(closed_at__lte=F("due_at"))),
                late=Count("pk", filter=Q(closed_at__gt=F("due_at"))),
                open=Count("pk", filter=Q(closed_at=None)),
            ),
        }
