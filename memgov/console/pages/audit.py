import json
from collections.abc import Iterator
from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter

from memgov.audit.chain import canonical
from memgov.audit.checking import check_chain
from memgov.audit.export import export_events, in_chunks
from memgov.audit.filters import EventFilter
from memgov.audit.models import Event, Note
from memgov.audit.trail import record
from memgov.console.frame.components import ActorColumn, Table, TimeColumn
from memgov.console.frame.filters import Labelled
from memgov.console.frame.lists import ListPage
from memgov.console.frame.pieces import Suggesting, download
from memgov.console.frame.spreadsheets import csv_response
from memgov.console.pages.compliance_base import CompliancePage
from memgov.core.errors import InvalidError
from memgov.memories.models import Subject
from memgov.memories.visibility import reachable_by
from tenants.roles import Permission

# Suggested in the filter, which takes any action or family of actions.
FAMILIES = (
    "audit consent content.viewed erasure hold invitation key member memory memory.deleted "
    "memory.restored policy review subject sweep tenant"
)
# A longer value is an id or a hash, which its end tells apart.
BRIEF = 32
CSV_COLUMNS = ("sequence", "at", "action", "actor", "memory", "subject", "data", "previous", "hash")


class Filters(Labelled, EventFilter):
    action = CharFilter(method="by_action", widget=Suggesting(FAMILIES.split))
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


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return str(value["value"]) if "value" in value else ", ".join(value)
    if isinstance(value, list):
        return str(len(value)) if len(str(value)) > BRIEF else ", ".join(map(str, value))
    return f"…{str(value)[-8:]}" if len(str(value)) > BRIEF else str(value)


class EventTable(Table):
    sequence = tables.Column(_("No."))
    action = tables.Column(_("Action"), orderable=False, attrs={"td": {"class": "headline wide"}})
    about = tables.Column(_("About"), orderable=False, empty_values=())
    actor = ActorColumn(_("Who"), orderable=False, attrs={"td": {"class": "name"}})
    at = TimeColumn(_("Time"), orderable=False)

    def render_action(self, record: Event) -> str:
        shown = {name: _brief(value) for name, value in record.data.items() if value}
        if "user" in shown:
            shown["user"] = self.view.people.name(f"user:{shown['user']}")
        facts = (f"{name} {value}" for name, value in shown.items())
        return format_html(
            '<a href="{}">{}</a><span class="aside">{}</span>',
            self.view.url("audit-event", record.sequence),
            record.action,
            Truncator(" · ".join(facts)).chars(110),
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
            memory=reachable_by(self.actor).filter(pk__in=[event.memory]).first(),
            subject=subjects.first(),
            **context,
        )


class _CheckForm(forms.Form):
    after = forms.IntegerField(required=False, min_value=0, max_value=2**62)


class ChainCheck(CompliancePage):
    """A POST, though it changes nothing, because it reads the whole trail."""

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
