"""The register of requests, by deadline."""

from datetime import date, datetime, time, timedelta
from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import Count, Q, QuerySet
from django.http import HttpResponse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_filters import ChoiceFilter, FilterSet
from django_stubs_ext import StrOrPromise

from memgov.compliance.models import Erasure, Outcome, Regime, Stage
from memgov.compliance.requests import request_erasure
from memgov.compliance.tombstones import lift_external_id
from memgov.console.frame import markup
from memgov.console.frame.components import NumberColumn, Table, TimeColumn
from memgov.console.frame.disclosure import Disclosure
from memgov.console.frame.forms import Editing
from memgov.console.frame.lists import Empty, ListPage
from memgov.console.frame.pieces import DateInput, StatusColumn
from memgov.console.pages.compliance_base import (
    AliasesField,
    CompliancePage,
    NoteField,
    SubjectFilter,
)
from memgov.core.inputs import EARLIEST, NAME_LENGTH
from tenants.roles import Permission

SOON = timedelta(days=7)


def request_status(erasure: Erasure) -> tuple[StrOrPromise, str]:
    if erasure.stage == Stage.RECEIVED:
        return _("To be decided"), "yellow"
    if erasure.stage == Stage.WAITING:
        return Outcome.PARTLY_ERASED.label, "orange"
    if erasure.stage == Stage.CLOSED:
        return erasure.get_outcome_display(), "green" if erasure.outcome == Outcome.ERASED else ""
    return Stage.ERASING.label, "blue"


def urgency(erasure: Erasure) -> str:
    if erasure.closed_at:
        return markup.badge(_("Closed late"), "red") if erasure.closed_at > erasure.due_at else ""
    if erasure.overdue:
        return markup.badge(_("Overdue"), "red")
    if erasure.confirmation_overdue:
        return markup.badge(_("Confirmation overdue"), "red")
    left = erasure.due_at - timezone.now()
    label = _("Days left: %(count)s") % {"count": left.days}
    return markup.badge(label, "orange" if left <= SOON else "")


def whom(erasure: Erasure, disclosure: Disclosure) -> str:
    """A closed request has forgotten the name."""
    if not erasure.digests:
        count = erasure.found or len(erasure.memory_ids)
        return _("Memories: %(count)s") % {"count": count}
    if erasure.names and disclosure.allowed:
        return disclosure.text(erasure.names[0])
    return _("Subject %(id)s") % {"id": erasure.subject_digest[:8]}


def _standings() -> dict[str, Q]:
    now, unanswered = timezone.now(), Q(closed_at=None)
    return {
        "open": unanswered,
        "soon": unanswered & Q(due_at__range=(now, now + SOON)),
        "overdue": unanswered & Q(due_at__lt=now),
        "closed": ~unanswered,
    }


STANDINGS = [
    ("open", _("Not yet closed")),
    ("soon", _("Due within a week")),
    ("overdue", _("Overdue")),
    ("closed", _("Answered")),
]


class RequestFilters(FilterSet):
    subject = SubjectFilter("subject_digest")
    standing = ChoiceFilter(
        method="_in", choices=STANDINGS, label=_("Status"), empty_label=_("Any")
    )
    regime = ChoiceFilter(choices=Regime.choices, label=_("Regime"), empty_label=_("Any"))
    outcome = ChoiceFilter(choices=Outcome.choices, label=_("Outcome"), empty_label=_("Any"))

    def _in(self, requests: QuerySet[Erasure], field: str, standing: str) -> QuerySet[Erasure]:
        return requests.filter(_standings()[standing])


class RequestTable(Table):
    id = tables.Column(_("Id"), visible=False)
    whom = tables.Column(
        _("Request"), empty_values=(), orderable=False, attrs={"td": {"class": "headline"}}
    )
    reference = tables.Column(_("Reference"), visible=False, orderable=False)
    regime = tables.Column(_("Regime"))
    status = StatusColumn(_("Status"), request_status)
    received_at = TimeColumn(_("Received on"))
    due_at = TimeColumn(_("Deadline"))
    closed_at = TimeColumn(_("Closed on"), visible=False)
    found = NumberColumn(_("Memories"), visible=False)

    def render_whom(self, record: Erasure) -> str:
        return format_html(
            '<a href="{}">{}</a><span class="aside">{}</span>',
            self.view.url("request", record.pk),
            self.value_whom(record),
            self.view.disclosure.text(record.reference),
        )

    def value_whom(self, record: Erasure) -> str:
        return whom(record, self.view.disclosure)

    def value_reference(self, value: str) -> str:
        return str(self.view.disclosure.text(value))

    def value_due_at(self, value: datetime) -> str:
        return timezone.localtime(value).isoformat(timespec="seconds")

    def render_due_at(self, record: Erasure) -> str:
        return format_html("{} {}", markup.moment(record.due_at), urgency(record))


class Requests(ListPage):
    template_name = "console/compliance/requests.html"
    title = _("Requests")
    subtitle = _("Every request to erase, with the nearest deadline first.")
    permission = Permission.VIEW_COMPLIANCE
    table_class = RequestTable
    filterset_class = RequestFilters
    empty = Empty(
        _("No requests yet"),
        _("Record one when somebody asks to be forgotten. Those made through the API show too."),
        icon="eraser",
    )

    def rows(self) -> QuerySet[Erasure]:
        # Descending puts the open ones, which have no time of closing, first.
        return Erasure.objects.order_by("-closed_at", "due_at")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        counters = {name: Count("pk", filter=standing) for name, standing in _standings().items()}
        counts = Erasure.objects.aggregate(**counters)
        standings = [(name, label, counts[name]) for name, label in STANDINGS]
        return super().get_context_data(standings=standings, **context)


class RequestFacts(forms.Form):
    regime = forms.ChoiceField(
        label=_("Regime"),
        choices=Regime.choices,
        help_text=_("It sets the deadline. GDPR: a month. CCPA: 45 days. PIPL: 15 working days."),
    )
    received_at = forms.DateField(
        label=_("Received on"), initial=timezone.localdate, widget=DateInput()
    )
    reference = forms.CharField(
        label=_("Reference"),
        required=False,
        max_length=NAME_LENGTH,
        help_text=_("Optional. Your ticket or case number."),
    )

    def clean_received_at(self) -> datetime:
        day: date = self.cleaned_data["received_at"]
        if not EARLIEST.date() < day <= timezone.localdate():
            raise forms.ValidationError(_("Give today or an earlier day."))
        if day == timezone.localdate():
            return timezone.now()
        return timezone.make_aware(datetime.combine(day, time.min))


class RequestForm(RequestFacts):
    subject = forms.CharField(
        label=_("Subject"),
        max_length=NAME_LENGTH,
        help_text=_("The id under which agents write about this person."),
    )
    aliases = AliasesField()

    field_order = ("subject", "aliases")


class NewRequest(Editing, CompliancePage):
    title = _("Record a request")
    subtitle = _("Nothing is erased yet. You see a preview first, and can still refuse.")
    submit_label = _("Record the request")
    permission = Permission.MANAGE_COMPLIANCE
    nav = "requests"
    form_class = RequestForm

    def save(self, form: RequestForm) -> HttpResponse:
        erasure = request_erasure(actor=self.actor, start=False, **form.cleaned_data)
        return self.redirect("request", erasure.pk)


class ExternalIdForm(forms.Form):
    external_id = forms.CharField(label=_("External id"), max_length=NAME_LENGTH)
    note = NoteField()


class AllowExternalId(Editing, CompliancePage):
    title = submit_label = _("Allow an erased id")
    subtitle = _("An erased memory's external id is refused, so that no import brings it back.")
    permission = Permission.MANAGE_COMPLIANCE
    nav = "requests"
    form_class = ExternalIdForm

    def save(self, form: ExternalIdForm) -> HttpResponse:
        lift_external_id(actor=self.actor, **form.cleaned_data)
        self.success(_("That external id can be written again. What was erased stays gone."))
        return self.redirect("requests")
