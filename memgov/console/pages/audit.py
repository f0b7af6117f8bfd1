"""The audit log and the deletion report."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import Count, F, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter

from memgov.audit.chain import canonical
from memgov.audit.checkpoints import check_chain
from memgov.audit.export import export_events, in_chunks
from memgov.audit.filters import EventFilter
from memgov.audit.models import Event, Note
from memgov.audit.trail import record
from memgov.compliance.models import Erasure
from memgov.console.frame.components import (
    ActorColumn,
    AutocompleteInput,
    DateInput,
    Table,
    TimeColumn,
    download,
)
from memgov.console.frame.forms import LabelledFilterSet
from memgov.console.frame.lists import ListPage, csv_response
from memgov.console.pages.compliance_base import CompliancePage
from memgov.console.pages.requests import request_status
from memgov.core.errors import InvalidError
from memgov.core.inputs import EARLIEST, LATEST
from memgov.core.sql import fetch
from memgov.memories.models import Reason, Subject
from memgov.memories.visibility import accessible_to
from tenants.roles import Permission

# Suggested in the filter, which takes any action or family of actions.
FAMILIES = (
    "audit consent content.viewed erasure hold invitation key member memory memory.deleted "
    "memory.restored policy review subject sweep tenant"
)
# A longer value is an id or a hash, so only its end is displayed.
MAX_VALUE_LENGTH = 32
CSV_COLUMNS = ("sequence", "at", "action", "actor", "memory", "subject", "data", "previous", "hash")

MAX_LISTED_REQUESTS = 200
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


class Filters(LabelledFilterSet, EventFilter):
    action = CharFilter(method="by_action", widget=AutocompleteInput(FAMILIES.split))
    actor = CharFilter(widget=forms.Select)
    labels = {
        "action": _("Action"),
        "actor": _("Who"),
        "since": _("From"),
        "until": _("Before"),
        "subject": _("Subject"),
        "subject_hash": _("Subject's hash"),
        "memory": _("Memory's id"),
    }


def _abbreviate(value: Any) -> str:
    if isinstance(value, dict):
        return str(value["value"]) if "value" in value else ", ".join(value)
    if isinstance(value, list):
        return str(len(value)) if len(str(value)) > MAX_VALUE_LENGTH else ", ".join(map(str, value))
    return f"…{str(value)[-8:]}" if len(str(value)) > MAX_VALUE_LENGTH else str(value)


class EventTable(Table):
    sequence = tables.Column(_("No."))
    action = tables.Column(_("Action"), orderable=False, attrs={"td": {"class": "headline wide"}})
    about = tables.Column(_("About"), orderable=False, empty_values=())
    actor = ActorColumn(_("Who"), orderable=False, attrs={"td": {"class": "name"}})
    at = TimeColumn(_("Time"), orderable=False)

    def render_action(self, record: Event) -> str:
        values = {name: _abbreviate(value) for name, value in record.data.items() if value}
        if "user" in values:
            values["user"] = self.view.people.name(f"user:{values['user']}")
        details = (f"{name} {value}" for name, value in values.items())
        return format_html(
            '<a href="{}">{}</a><span class="aside">{}</span>',
            self.view.url("audit-event", record.sequence),
            record.action,
            Truncator(" · ".join(details)).chars(110),
        )

    def render_about(self, record: Event) -> str:
        links = []
        if record.memory:
            label = _("Memory %(id)s") % {"id": record.memory.hex[-8:]}
            links.append((self.view.url("audit", memory=record.memory), label))
        if digest := record.subject_digest:
            label = _("Subject %(id)s") % {"id": digest[:8]}
            links.append((self.view.url("audit", subject_hash=digest), label))
        return format_html_join("", '<a class="d-block small text-nowrap" href="{}">{}</a>', links)


class AuditLog(ListPage):
    template_name = "console/compliance/audit.html"
    title = _("Audit log")
    subtitle = _("Every action, in a chain of hashes. It holds no content and no names.")
    permission = Permission.VIEW_COMPLIANCE
    table_class = EventTable
    filterset_class = Filters
    ordering = "-sequence"

    def rows(self) -> QuerySet[Event]:
        return Event.objects.all()

    def filtered(self) -> tuple[QuerySet[Event], Any]:
        events, form = super().filtered()
        members = self.tenant.memberships.values_list("user_id", flat=True)
        keys = self.tenant.api_keys.values_list("pk", flat=True)
        actors = {*(f"user:{pk}" for pk in members), *(f"key:{pk}" for pk in keys)}
        actors.update(filter(None, [form.cleaned_data.get("actor")]))
        named = sorted(((actor, self.people.name(actor)) for actor in actors), key=lambda a: a[1])
        form.fields["actor"].widget.choices = [("", _("Any")), *named]
        return events, form

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        wanted = request.GET.get("export")
        return self._download(wanted) if wanted in ("csv", "jsonl") else super().get(request)

    def _download(self, kind: str) -> HttpResponseBase:
        events, form = self.filtered()
        if form.errors:
            raise InvalidError(" ".join(f"{f.label}: {f.errors[0]}" for f in form if f.errors))
        filters = {field.name: field.data for field in form if field.data}
        name = f"{self.tenant.slug}-audit-{timezone.localdate()}.{kind}"
        if kind == "jsonl":
            return download(name, export_events(actor=self.actor, filters=filters))
        record(self.actor, "audit.exported", filters=sorted(filters), format=kind)
        return csv_response(
            name, self._lines(events.filter(sequence__lte=self.tenant.audit_sequence))
        )

    def _lines(self, events: QuerySet[Event]) -> Iterator[list[list[Any]]]:
        yield [[*CSV_COLUMNS, "actor_name"]]
        for chunk in in_chunks(self.tenant, events):
            documents = ({**e.document(), "data": canonical(e.data)} for e in chunk)
            yield [[*map(d.get, CSV_COLUMNS), self.people.name(d["actor"])] for d in documents]


class EventDetail(CompliancePage):
    template_name = "console/compliance/event.html"
    nav = "audit"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        event = get_object_or_404(Event.objects.all(), sequence=self.kwargs["sequence"])
        subjects = Subject.objects.filter(digest=event.subject_digest, erased_at=None)
        return super().get_context_data(
            title=event.action,
            event=event,
            member=event.data.get("user") and self.people.name(f"user:{event.data['user']}"),
            data=json.dumps(event.data, indent=2, ensure_ascii=False),
            note=Note.objects.filter(pk__in=[event.note]).first(),
            memory=accessible_to(self.actor).filter(pk__in=[event.memory]).first(),
            subject=subjects.first(),
            **context,
        )


class _CheckForm(forms.Form):
    after = forms.IntegerField(required=False, min_value=0, max_value=2**62)


class ChainCheck(CompliancePage):
    """Verifies the chain. It changes nothing, but is a POST because it reads the whole trail."""

    template_name = "console/compliance/chain.html"
    title = _("Check the chain")
    subtitle = _("Each event holds the hash of the one before, so any change to the past shows.")
    change_permission = None
    nav = "audit"

    def post(self, request: HttpRequest) -> HttpResponse:
        form = _CheckForm(request.POST)
        after = form.cleaned_data["after"] if form.is_valid() else None
        result = check_chain(self.tenant, after=after or 0)
        return self.render_to_response(self.get_context_data(result=result))


# The deletion report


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
    """A printable report of a period's deletions and erasures."""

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
        """Return the context for the requests that were open at any time in the period."""
        requests = Erasure.objects.filter(received_at__lt=end).exclude(closed_at__lt=start)
        listed = requests.order_by("received_at", "pk")[:MAX_LISTED_REQUESTS]
        return {
            "requests": [(erasure, request_status(erasure)[0]) for erasure in listed],
            "answers": requests.aggregate(
                all=Count("pk"),
                in_time=Count("pk", filter=Q(closed_at__lte=F("due_at"))),
                late=Count("pk", filter=Q(closed_at__gt=F("due_at"))),
                open=Count("pk", filter=Q(closed_at=None)),
            ),
        }
