"""Pages for subjects: their data, their consents, and the review of their export."""

import json
from functools import cached_property
from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, FilterSet
from django_stubs_ext import StrOrPromise

from memgov.compliance.access_requests import access_request, release_item
from memgov.compliance.erasure_scope import ErasureScope, erasure_scope_of
from memgov.compliance.export import export_documents, export_subject
from memgov.compliance.hold_flags import holds_in_force
from memgov.compliance.identity import Identity, aliases_of, identify
from memgov.compliance.models import Alias, Erasure
from memgov.compliance.subjects import set_aliases, set_profiling, set_restriction
from memgov.console.frame import components
from memgov.console.frame.components import (
    ActorColumn,
    AutocompleteInput,
    MemoryColumn,
    NumberColumn,
    StatusColumn,
    SubjectColumn,
    Table,
    TimeColumn,
    download,
)
from memgov.console.frame.forms import FormMixin
from memgov.console.frame.lists import Action, EmptyState, ListPage, NoteForm
from memgov.console.pages.compliance_base import (
    AboutSubject,
    AliasesField,
    CompliancePage,
    NoteField,
    SubjectFilter,
    SubjectLinkColumn,
)
from memgov.console.pages.interests import WEEKS, Choice, interests_chart
from memgov.console.pages.requests import request_status
from memgov.core.errors import InvalidError
from memgov.core.inputs import NAME_LENGTH, FlagFilter
from memgov.core.personal_data import among
from memgov.ingest.drafts import MAX_CONTENT
from memgov.knowledge.profiles.profile import Profile, is_profiled, profile_of
from memgov.memories.models import Agent, Memory, Mention, Recall, State, Subject
from memgov.memories.sharing.consents import all_consents, give_consent, revoke_consent
from memgov.memories.sharing.models import Consent
from memgov.memories.visibility import not_hidden, with_names
from tenants.keyring import subject_digest
from tenants.roles import Permission
from tenants.scope import current_tenant

# Names are encrypted, so finding a part of one means decrypting them all.
MAX_DECRYPTED = 10_000

# Each item displays a whole record. Later ones appear as these are decided.
MAX_REVIEW_ITEMS = 50


def subject_badges(subject: Subject) -> str:
    flags = [(subject.restricted, _("Restricted")), (subject.held, _("On hold"))]
    return format_html_join(
        " ", "{}", [[components.badge(label, "purple")] for on, label in flags if on]
    )


def _count(rows: QuerySet[Any]) -> Coalesce:
    own = rows.filter(subject=OuterRef("pk")).values("subject")
    return Coalesce(Subquery(own.annotate(count=Count("*")).values("count")), 0)


class SubjectFilters(FilterSet):
    subject = CharFilter(method="_named", label=_("Name or alias"))
    restricted = FlagFilter(label=_("Restricted"))
    held = FlagFilter(label=_("On hold"))

    def _named(self, subjects: QuerySet[Subject], field: str, text: str) -> QuerySet[Subject]:
        digest = subject_digest(current_tenant(), text)
        wanted = Q(digest=digest) | Q(pk__in=Alias.objects.filter(digest=digest).values("subject"))
        if Subject.objects.count() <= MAX_DECRYPTED:
            names = [
                *subjects.values_list("pk", "name"),
                *Alias.objects.values_list("subject", "name"),
            ]
            wanted |= Q(pk__in=[pk for pk, name in names if text.casefold() in name.casefold()])
        return subjects.filter(wanted)


class SubjectTable(Table):
    name = tables.Column(_("Subject"), orderable=False, attrs={"td": {"class": "headline"}})
    digest = tables.Column(_("Subject's hash"), visible=False, orderable=False)
    restricted = tables.Column(_("Restricted"), visible=False)
    held = tables.Column(_("On hold"), visible=False)
    memory_count = NumberColumn(_("Memories"))
    mention_count = NumberColumn(_("Mentions"))
    created_at = TimeColumn(_("First seen"))

    def render_name(self, record: Subject) -> str:
        url, name = self.view.url("subject", record.pk), self.view.disclosure.subject(record)
        return format_html('<a href="{}">{}</a> {}', url, name, subject_badges(record))

    def value_name(self, record: Subject) -> str:
        return str(self.view.disclosure.subject(record))


class Subjects(ListPage):
    title = _("Subjects")
    subtitle = _("The people whom memories are about.")
    permission = Permission.VIEW_COMPLIANCE
    table_class = SubjectTable
    filterset_class = SubjectFilters
    ordering = "-created_at"
    empty = EmptyState(
        _("No subjects yet"), _("A subject shows here once a memory names one."), icon="user-search"
    )

    def rows(self) -> QuerySet[Subject]:
        return Subject.objects.filter(erased_at=None).annotate(
            memory_count=_count(not_hidden()),
            mention_count=_count(Mention.objects.filter(memory__concealment=None)),
        )

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        if self.request.GET.get("subject") and Subject.objects.count() > MAX_DECRYPTED:
            self.warn(_("There are too many subjects to search by a part: give the whole name."))
        return super().get_context_data(**context)


# Pages about one subject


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
    empty = EmptyState(_("No memories"), icon="stack-2")

    @cached_property
    def identity(self) -> Identity:
        return identify(self.subject.name)

    @cached_property
    def in_scope(self) -> ErasureScope:
        return erasure_scope_of(self.identity.digests)

    @cached_property
    def profile(self) -> Profile:
        return profile_of(self.actor, self.subject) if self.disclosure.allowed else Profile()

    @cached_property
    def choice(self) -> Choice | None:
        return Choice.of(self.profile, self.request.GET)

    def all_rows(self) -> QuerySet[Memory]:
        return self.in_scope.memories().filter(concealment=None)

    def rows(self) -> QuerySet[Memory]:
        theirs = self.all_rows().select_related("subject", "agent")
        return theirs.filter(pk__in=among(self.choice.memories)) if self.choice else theirs

    def _interests(self) -> dict[str, Any]:
        def link(**choice: Any) -> str:
            return self.url("subject", self.subject.pk, **choice) + "#memories"

        return {
            "is_profiled": is_profiled(self.subject),
            "interests": [(i, link(interest=n)) for n, i in enumerate(self.profile.interests)],
            "interests_chart": interests_chart(self.profile, link),
            "drifts": [day for day in self.profile.history(7 * WEEKS) if day.drifted],
            "choice": self.choice,
        }

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        subject = self.subject
        counts = dict(self.all_rows().values_list("state").annotate(Count("pk")))
        requests = Erasure.objects.filter(subject_digest__in=self.identity.digests).order_by(
            "-created_at"
        )
        return super().get_context_data(
            title=_("Subject"),
            badges=subject_badges(subject),
            aliases=[name for name in self.identity.names if name != subject.name],
            notes=self.in_scope.notes().count(),
            formerly_linked=len(self.in_scope.formerly_linked),
            by_state=[(state, counts[state]) for state in State if state in counts],
            recalls=Recall.objects.filter(subject__in=self.in_scope.subjects).count(),
            consents=all_consents().filter(content_object=subject),
            holds=holds_in_force().filter(digests__contains=[subject.digest]),
            requests=[(erasure, request_status(erasure)) for erasure in requests[:5]],
            **self._interests(),
            **context,
        )


class Export(AboutSubject):
    permission = Permission.MANAGE_COMPLIANCE

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        lines = export_subject(actor=self.actor, name=self.subject.name)
        return download(f"subject-{self.subject.digest[:8]}.jsonl", lines)


class SubjectForm(FormMixin, AboutSubject):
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
    edits = True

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
    edits = True

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"restricted": self.subject.restricted}}

    def save(self, form: RestrictionForm) -> HttpResponse:
        subject = set_restriction(actor=self.actor, name=self.subject.name, **form.cleaned_data)
        if subject.restricted:
            return self.done(_("The subject is restricted."))
        return self.done(_("The subject is not restricted."))


class ProfilingForm(forms.Form):
    profiling = forms.BooleanField(
        label=_("Infer this subject's interests"),
        required=False,
        help_text=_("Clear this if they object. What was inferred is deleted. Memories stay."),
    )
    note = NoteField()


class EditProfiling(SubjectForm):
    title = _("Profiling")
    form_class = ProfilingForm
    edits = True

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"profiling": self.subject.profiling}}

    def save(self, form: ProfilingForm) -> HttpResponse:
        if set_profiling(actor=self.actor, name=self.subject.name, **form.cleaned_data).profiling:
            return self.done(_("This subject has no objection to profiling."))
        return self.done(_("The objection was recorded."))


# Reviewing an access export


class ReleaseForm(forms.Form):
    item = forms.UUIDField()
    version = forms.IntegerField(required=False)
    content = forms.CharField(required=False, max_length=MAX_CONTENT)
    whole = forms.BooleanField(required=False)


class ReviewExport(AboutSubject):
    template_name = "console/compliance/withheld.html"
    title = _("Review the export")
    permission = Permission.MANAGE_COMPLIANCE

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        items = access_request(actor=self.actor, name=self.subject.name).to_review
        listed = sorted(items, key=lambda item: item.release is not None)[:MAX_REVIEW_ITEMS]
        memories = with_names(not_hidden()).filter(pk__in=[item.id for item in listed])
        records = {
            document["id"]: json.dumps(document, indent=2, ensure_ascii=False)
            for document in export_documents(self.actor, list(memories))
        }
        return super().get_context_data(
            items=[(item, records.get(str(item.id))) for item in listed],
            withheld=sum(item.release is None for item in items),
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        form = ReleaseForm(request.POST)
        sent = form.cleaned_data if form.is_valid() else {}
        if not (sent.get("whole") or sent.get("content")):
            raise InvalidError(str(_("Give the text to export, or release the original.")))
        release_item(
            actor=self.actor,
            name=self.subject.name,
            item_id=sent["item"],
            content="" if sent["whole"] else sent["content"],
            version=sent["version"],
        )
        self.success(_("It is now in the export."))
        return self.redirect("subject-review", self.subject.pk)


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
    empty = EmptyState(_("No consents"), _("Record one on a subject's page."), icon="user-check")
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
        widget=AutocompleteInput(agent_names),
        help_text=_("The agent that wrote the memories."),
    )
    to_agent = forms.CharField(
        label=_("Shared with"),
        max_length=NAME_LENGTH,
        widget=AutocompleteInput(agent_names),
        help_text=_("The agent that may read them. It cannot change them."),
    )
    note = NoteField(help_text=_("Optional. How and when the subject agreed."))


class GiveConsent(SubjectForm):
    title = submit_label = _("Record a consent")
    form_class = ConsentForm

    def save(self, form: ConsentForm) -> HttpResponse:
        give_consent(actor=self.actor, subject=self.subject, **form.cleaned_data)
        return self.done(_("The consent was recorded."))
