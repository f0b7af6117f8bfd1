"""Pages that list, record, extend and refuse erasure requests."""

from datetime import date, datetime, time, timedelta
from functools import cached_property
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

from memgov.compliance.models import Erasure, Outcome, Regime, Stage, TextMatch, Verdict
from memgov.compliance.receipts import latest_receipt
from memgov.compliance.requests import (
    confirm_request,
    deadline,
    extend_deadline,
    get_erasure,
    refuse_erasure,
    request_erasure,
    why_not_extendable,
)
from memgov.compliance.text_matches import decide_matches, matches_of
from memgov.compliance.tombstones import lift_external_id
from memgov.console.frame import components
from memgov.console.frame.components import (
    DateInput,
    MemoryColumn,
    NumberColumn,
    StatusColumn,
    SubjectColumn,
    Table,
    TimeColumn,
)
from memgov.console.frame.disclosure import Disclosure
from memgov.console.frame.forms import FormMixin
from memgov.console.frame.lists import Action, EmptyState, ListPage, NoteForm
from memgov.console.pages.compliance_base import (
    AliasesField,
    CompliancePage,
    NoteField,
    SubjectFilter,
)
from memgov.core.inputs import EARLIEST, NAME_LENGTH
from tenants.roles import Permission

SOON = timedelta(days=7)

STATUSES = [
    ("open", _("Not yet closed")),
    ("soon", _("Due within a week")),
    ("overdue", _("Overdue")),
    ("closed", _("Answered")),
]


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
        return (
            components.badge(_("Closed late"), "red") if erasure.closed_at > erasure.due_at else ""
        )
    if erasure.overdue:
        return components.badge(_("Overdue"), "red")
    if erasure.confirmation_overdue:
        return components.badge(_("Confirmation overdue"), "red")
    left = erasure.due_at - timezone.now()
    label = _("Days left: %(count)s") % {"count": left.days}
    return components.badge(label, "orange" if left <= SOON else "")


def target_label(erasure: Erasure, disclosure: Disclosure) -> str:
    """Return the request's display name. A closed request no longer has the subject's name."""
    if not erasure.digests:
        count = erasure.found or len(erasure.memory_ids)
        return _("Memories: %(count)s") % {"count": count}
    if erasure.names and disclosure.allowed:
        return disclosure.text(erasure.names[0])
    return _("Subject %(id)s") % {"id": erasure.subject_digest[:8]}


def _status_filters() -> dict[str, Q]:
    now, unanswered = timezone.now(), Q(closed_at=None)
    return {
        "open": unanswered,
        "soon": unanswered & Q(due_at__range=(now, now + SOON)),
        "overdue": unanswered & Q(due_at__lt=now),
        "closed": ~unanswered,
    }


class RequestFilters(FilterSet):
    subject = SubjectFilter("subject_digest")
    standing = ChoiceFilter(method="_in", choices=STATUSES, label=_("Status"), empty_label=_("Any"))
    regime = ChoiceFilter(choices=Regime.choices, label=_("Regime"), empty_label=_("Any"))
    outcome = ChoiceFilter(choices=Outcome.choices, label=_("Outcome"), empty_label=_("Any"))

    def _in(self, requests: QuerySet[Erasure], field: str, standing: str) -> QuerySet[Erasure]:
        return requests.filter(_status_filters()[standing])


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
        return target_label(record, self.view.disclosure)

    def value_reference(self, value: str) -> str:
        return str(self.view.disclosure.text(value))

    def value_due_at(self, value: datetime) -> str:
        return timezone.localtime(value).isoformat(timespec="seconds")

    def render_due_at(self, record: Erasure) -> str:
        return format_html("{} {}", components.moment(record.due_at), urgency(record))


class Requests(ListPage):
    template_name = "console/compliance/requests.html"
    title = _("Requests")
    subtitle = _("Every request to erase, with the nearest deadline first.")
    permission = Permission.VIEW_COMPLIANCE
    table_class = RequestTable
    filterset_class = RequestFilters
    empty = EmptyState(
        _("No requests yet"),
        _("Record one when somebody asks to be forgotten. Those made through the API show too."),
        icon="eraser",
    )

    def rows(self) -> QuerySet[Erasure]:
        # Descending order puts the open requests, whose `closed_at` is NULL, first.
        return Erasure.objects.order_by("-closed_at", "due_at")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        counters = {
            name: Count("pk", filter=standing) for name, standing in _status_filters().items()
        }
        counts = Erasure.objects.aggregate(**counters)
        statuses = [(name, label, counts[name]) for name, label in STATUSES]
        return super().get_context_data(statuses=statuses, **context)


class RequestDetailsForm(forms.Form):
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


class RequestForm(RequestDetailsForm):
    subject = forms.CharField(
        label=_("Subject"),
        max_length=NAME_LENGTH,
        help_text=_("The id under which agents write about this person."),
    )
    aliases = AliasesField()

    field_order = ("subject", "aliases")


class NewRequest(FormMixin, CompliancePage):
    title = _("Record a request")
    subtitle = _("Nothing is erased yet. You see a preview first, and can still refuse.")
    submit_label = _("Record the request")
    permission = Permission.MANAGE_COMPLIANCE
    nav = "requests"
    form_class = RequestForm
    repeat_warning = _("You have already recorded this request.")

    def save(self, form: RequestForm) -> HttpResponse:
        erasure = request_erasure(actor=self.actor, start=False, **form.cleaned_data)
        return self.redirect("request", erasure.pk)


class ExternalIdForm(forms.Form):
    external_id = forms.CharField(label=_("External id"), max_length=NAME_LENGTH)
    note = NoteField()


class AllowExternalId(FormMixin, CompliancePage):
    title = submit_label = _("Allow an erased id")
    subtitle = _("An erased memory's external id is refused, so that no import brings it back.")
    permission = Permission.MANAGE_COMPLIANCE
    nav = "requests"
    form_class = ExternalIdForm

    def save(self, form: ExternalIdForm) -> HttpResponse:
        lift_external_id(actor=self.actor, **form.cleaned_data)
        self.success(_("That external id can be written again. What was erased stays gone."))
        return self.redirect("requests")


# Pages about one request


class AboutRequest(CompliancePage):
    nav = "requests"

    @cached_property
    def erasure(self) -> Erasure:
        return get_erasure(self.actor, self.kwargs["pk"])


def _decision_status(match: TextMatch) -> tuple[StrOrPromise, str]:
    return (_("Kept"), "") if match.decision else (_("To be decided"), "yellow")


class MatchTable(Table):
    memory = MemoryColumn("memory")
    subject = SubjectColumn(accessor="memory__subject")
    place = tables.Column(_("Found in"), orderable=False)
    decision = StatusColumn(_("Decision"), _decision_status)


class RequestDetail(AboutRequest, ListPage):
    template_name = "console/compliance/request.html"
    title = _("Request")
    table_class = MatchTable
    exportable = False
    action_form_class = NoteForm
    actions = (
        Action(
            Verdict.ERASE,
            _("Erase"),
            icon="eraser",
            permission=Permission.MANAGE_COMPLIANCE,
            confirm=_("Erase these memories? There is no backup, and no way back."),
            destructive=True,
        ),
        Action(Verdict.KEEP, _("Keep"), icon="check", permission=Permission.MANAGE_COMPLIANCE),
    )

    def rows(self) -> QuerySet[TextMatch]:
        return matches_of(self.erasure).select_related("memory__subject").order_by("decision")

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        count = decide_matches(
            actor=self.actor, erasure_id=self.erasure.pk, matches=ids, decision=action, **fields
        )
        self.success(_("Decisions recorded: %(count)s.") % {"count": count})

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        erasure = self.erasure
        running = erasure.stage in (Stage.ERASING, Stage.SCANNING)
        return super().get_context_data(
            erasure=erasure,
            running=running,
            # A running request's page is polled, and each display of a name is audited.
            whom=_("Request") if running else target_label(erasure, self.disclosure),
            status=request_status(erasure),
            urgency=urgency(erasure),
            extendable=not why_not_extendable(erasure),
            receipt=latest_receipt(erasure),
            **context,
        )


class ReasonForm(forms.Form):
    reason = NoteField(
        label=_("Reason"),
        required=True,
        help_text=_("It stays in the register. memgov does not tell the subject: you have to."),
    )


class RequestFormPage(FormMixin, AboutRequest):
    permission = Permission.MANAGE_COMPLIANCE

    def cancel_url(self) -> str:
        return self.url("request", self.erasure.pk)


class Extend(RequestFormPage):
    title = submit_label = _("Extend the deadline")
    form_class = ReasonForm

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        later = deadline(self.erasure.regime, self.erasure.received_at, extended=True)
        subtitle = _("To %(day)s. A deadline can be extended once.") % {"day": later.date()}
        return super().get_context_data(subtitle=subtitle, **context)

    def save(self, form: ReasonForm) -> HttpResponse:
        extend_deadline(actor=self.actor, erasure_id=self.erasure.pk, **form.cleaned_data)
        self.success(_("The deadline was extended."))
        return self.redirect("request", self.erasure.pk)


class Confirm(RequestFormPage):
    title = submit_label = _("Record the confirmation")
    subtitle = _("First tell the subject that you received the request. memgov does not tell them.")
    form_class = forms.Form

    def save(self, form: forms.Form) -> HttpResponse:
        confirm_request(actor=self.actor, erasure_id=self.erasure.pk)
        return self.redirect("request", self.erasure.pk)


class Refuse(RequestFormPage):
    title = submit_label = _("Refuse the request")
    subtitle = _("Nothing is erased. The request is closed, with a signed receipt that says so.")
    destructive = True
    form_class = ReasonForm

    def save(self, form: ReasonForm) -> HttpResponse:
        refuse_erasure(actor=self.actor, erasure_id=self.erasure.pk, **form.cleaned_data)
        return self.redirect("request", self.erasure.pk)
