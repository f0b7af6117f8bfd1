"""All that is held on one subject, and what an officer can do about it."""

from functools import cached_property
from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from memgov.compliance.belongings import Belongings, belongings_of
from memgov.compliance.export import export_subject
from memgov.compliance.hold_flags import holds_in_force
from memgov.compliance.identity import Identity, aliases_of, identify
from memgov.compliance.models import Erasure
from memgov.compliance.subjects import set_aliases, set_restriction
from memgov.console.frame.components import MemoryColumn, SubjectColumn, Table, TimeColumn
from memgov.console.frame.forms import Editing
from memgov.console.frame.lists import Empty, ListPage
from memgov.console.frame.pieces import StatusColumn, download
from memgov.console.pages.compliance_base import AboutSubject, AliasesField, NoteField
from memgov.console.pages.requests import request_status
from memgov.console.pages.subjects import subject_badges
from memgov.memories.models import Memory, Recall, State
from memgov.memories.sharing.consents import all_consents
from tenants.roles import Permission


class HeldTable(Table):
    memory = MemoryColumn()
    subject = SubjectColumn()
    state = StatusColumn(_("State"), lambda m: (m.get_state_display(), m.state), orderable=True)
    agent = tables.Column(_("Agent"), accessor="agent__name", orderable=False)
    created_at = TimeColumn(_("Stated"))


class SubjectDetail(AboutSubject, ListPage):
    template_name = "console/compliance/subject.html"
    table_class = HeldTable
    ordering = "-created_at"
    exportable = False
    empty = Empty(_("No memories"), icon="stack-2")

    @cached_property
    def identity(self) -> Identity:
        return identify(self.subject.name)

    @cached_property
    def belongings(self) -> Belongings:
        return belongings_of(self.identity.digests)

    def rows(self) -> QuerySet[Memory]:
        theirs = self.belongings.memories().filter(concealment=None)
        return theirs.select_related("subject", "agent")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        subject = self.subject
        counts = dict(self.rows().values_list("state").annotate(Count("pk")))
        requests = Erasure.objects.filter(subject_digest__in=self.identity.digests).order_by(
            "-created_at"
        )
        return super().get_context_data(
            title=_("Subject"),
            badges=subject_badges(subject),
            aliases=[name for name in self.identity.names if name != subject.name],
            notes=self.belongings.notes().count(),
            formerly_linked=len(self.belongings.formerly_linked),
            by_state=[(state, counts[state]) for state in State if state in counts],
            recalls=Recall.objects.filter(subject__in=self.belongings.subjects).count(),
            consents=all_consents().filter(content_object=subject),
            holds=holds_in_force().filter(digests__contains=[subject.digest]),
            requests=[(erasure, request_status(erasure)) for erasure in requests[:5]],
            **context,
        )


class Export(AboutSubject):
    permission = Permission.MANAGE_COMPLIANCE

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        lines = export_subject(actor=self.actor, name=self.subject.name)
        return download(f"subject-{self.subject.digest[:8]}.jsonl", lines)


class SubjectForm(Editing, AboutSubject):
    permission = Permission.MANAGE_COMPLIANCE

    def cancel_url(self) -> str:
        return self.url("subject", self.subject.pk)

    def done(self, message: StrOrPromise) -> HttpResponse:
        self.success(message)
        return self.redirect("subject", self.subject.pk)


class AliasesForm(forms.Form):
    aliases = AliasesField()


class EditAliases(SubjectForm):
    title = _("Aliases")
    form_class = AliasesForm

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"aliases": "\n".join(aliases_of(self.subject))}}

    def save(self, form: AliasesForm) -> HttpResponse:
        set_aliases(actor=self.actor, name=self.subject.name, **form.cleaned_data)
        return self.done(_("Erasures, holds and exports now follow these aliases."))


class RestrictionForm(forms.Form):
    restricted = forms.BooleanField(
        label=_("Restrict processing"),
        required=False,
        help_text=_("Agents no longer see the subject's memories, and no sweep changes them."),
    )
    note = NoteField()


class EditRestriction(SubjectForm):
    title = _("Restriction")
    form_class = RestrictionForm

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"restricted": self.subject.restricted}}

    def save(self, form: RestrictionForm) -> HttpResponse:
        subject = set_restriction(actor=self.actor, name=self.subject.name, **form.cleaned_data)
        if subject.restricted:
            return self.done(_("The subject is restricted."))
        return self.done(_("The subject is not restricted."))
