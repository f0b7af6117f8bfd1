from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, FilterSet

from memgov.console.frame.components import ActorColumn, Table, TimeColumn
from memgov.console.frame.lists import Action, Empty, ListPage, NoteForm
from memgov.console.frame.pieces import Suggesting
from memgov.console.pages.compliance_base import (
    CompliancePage,
    NoteField,
    SubjectFilter,
    SubjectLinkColumn,
)
from memgov.console.pages.subject import SubjectForm
from memgov.core.inputs import NAME_LENGTH
from memgov.memories.models import Agent
from memgov.memories.sharing.consents import all_consents, give_consent, revoke_consent
from memgov.memories.sharing.models import Consent
from tenants.roles import Permission


class ConsentFilters(FilterSet):
    subject = SubjectFilter("content_object__digest")
    from_agent = CharFilter("from_agent__name", label=_("Remembered by"))
    to_agent = CharFilter("to_agent__name", label=_("Shared with"))


class ConsentTable(Table):
    subject = SubjectLinkColumn(accessor="content_object")
    from_agent = tables.Column(_("Remembered by"), accessor="from_agent__name")
    to_agent = tables.Column(_("Shared with"), accessor="to_agent__name")
    given_by = ActorColumn(_("Recorded by"), orderable=False)
    given_at = TimeColumn(_("Given"))


class Consents(CompliancePage, ListPage):
    title = _("Consents")
    subtitle = _("An agent reads what another remembers of a subject only with their consent.")
    table_class = ConsentTable
    filterset_class: type[FilterSet] | None = ConsentFilters
    ordering = "-given_at"
    empty = Empty(_("No consents"), _("Record one on a subject's page."), icon="user-check")
    action_form_class = NoteForm
    actions = (
        Action(
            "revoke",
            _("Revoke"),
            icon="ban",
            permission=Permission.MANAGE_COMPLIANCE,
            confirm=_("The sharing ends at once. Revoke these consents?"),
            destructive=True,
        ),
    )

    def rows(self) -> QuerySet[Consent]:
        return all_consents()

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> HttpResponse:
        for consent_id in ids:
            revoke_consent(actor=self.actor, consent_id=consent_id, **fields)
        self.success(_("Consents revoked: %(count)s.") % {"count": len(ids)})
        return self.back()


def agent_names() -> list[str]:
    return list(Agent.objects.order_by("name").values_list("name", flat=True)[:500])


class ConsentForm(forms.Form):
    from_agent = forms.CharField(
        label=_("Remembered by"),
        max_length=NAME_LENGTH,
        widget=Suggesting(agent_names),
        help_text=_("The agent that wrote the memories."),
    )
    to_agent = forms.CharField(
        label=_("Shared with"),
        max_length=NAME_LENGTH,
        widget=Suggesting(agent_names),
        help_text=_("The agent that may read them. It cannot change them."),
    )
    note = NoteField(help_text=_("Optional. How and when the subject agreed."))


class GiveConsent(SubjectForm):
    title = submit_label = _("Record a consent")
    form_class = ConsentForm

    def save(self, form: ConsentForm) -> HttpResponse:
        give_consent(actor=self.actor, subject=self.subject, **form.cleaned_data)
        return self.done(_("The consent was recorded."))
