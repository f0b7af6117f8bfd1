"""One request: where it stands, its text matches, and extending or refusing it."""

from functools import cached_property
from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from memgov.compliance.deadlines import deadline
from memgov.compliance.models import Erasure, Stage, TextMatch, Verdict
from memgov.compliance.receipts import latest_receipt
from memgov.compliance.requests import (
    confirm_request,
    extend_deadline,
    get_erasure,
    refuse_erasure,
    why_not_extendable,
)
from memgov.compliance.text_matches import decide_matches, matches_of
from memgov.console.frame.components import MemoryColumn, SubjectColumn, Table
from memgov.console.frame.forms import Editing
from memgov.console.frame.lists import Action, ListPage, NoteForm
from memgov.console.frame.pieces import StatusColumn
from memgov.console.pages.compliance_base import CompliancePage, NoteField
from memgov.console.pages.requests import request_status, urgency, whom
from tenants.roles import Permission


class AboutRequest(CompliancePage):
    nav = "requests"

    @cached_property
    def erasure(self) -> Erasure:
        return get_erasure(self.actor, self.kwargs["pk"])


def _verdict(match: TextMatch) -> tuple[StrOrPromise, str]:
    return (_("Kept"), "") if match.decision else (_("To be decided"), "yellow")


class MatchTable(Table):
    memory = MemoryColumn("memory")
    subject = SubjectColumn(accessor="memory__subject")
    place = tables.Column(_("Found in"), orderable=False)
    decision = StatusColumn(_("Decision"), _verdict)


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
            # A running request's page is polled, and each showing of a name is audited.
            whom=_("Request") if running else whom(erasure, self.disclosure),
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


class RequestFormPage(Editing, AboutRequest):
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
