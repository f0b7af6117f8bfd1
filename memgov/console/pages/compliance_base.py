"""The base views, fields and labels that the compliance pages share."""

from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import QuerySet
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter
from django_stubs_ext import StrOrPromise

from memgov.console.frame.components import SubjectColumn, Table
from memgov.console.frame.views import TenantPage
from memgov.core.inputs import NAME_LENGTH
from memgov.media.models import MediaLink
from memgov.memories.models import Subject
from tenants.keyring import subject_digest
from tenants.roles import Permission
from tenants.scope import current_tenant

# Display names for the stores that a preview and a receipt list.
STORE_LABELS = {
    "accesses": _("Records of access"),
    "aliases": _("Aliases"),
    "api_keys": _("API keys"),
    "backups": _("Backups"),
    "compact_index_entries": _("Entries of the archive's index"),
    "conflicts": _("Conflicts"),
    "consents": _("Consents"),
    "consultations": _("Questions to the language model"),
    "conversations": _("Conversations"),
    "derivations": _("Links to sources"),
    "export_releases": _("Items released for an export"),
    "facts": _("Facts and relations"),
    "flags": _("Flags for repair"),
    "frequencies": _("Sums of accesses"),
    "hold_items": _("Items of released holds"),
    "hold_reasons": _("Reasons of released holds"),
    "interests": _("Inferred interests"),
    "media_files": _("Files"),
    "media_thumbnails": _("Thumbnails of files"),
    "media_transcripts": _("Transcripts and texts of files"),
    "media_vectors": _("Visual vectors"),
    "memories": _("Memories"),
    "profiles": _("Profiles"),
    "mentions": _("Mentions"),
    "names_in_notes": _("Names masked in other notes"),
    "notes": _("Notes"),
    "patterns": _("Counts of patterns"),
    "strategy_feedback": _("Feedback on strategies"),
    "promotions": _("Proposals of knowledge"),
    "queue_items": _("Items of the review queue"),
    "recalls": _("Records of searches"),
    "regrets": _("Reports of missed memories"),
    "stored_responses": _("Stored API responses"),
    "imported_rows": _("Hashes of imported rows"),
    "sentence_vectors": _("Multilingual vectors"),
    "unread": _("Marks of unread memories"),
    "subjects": _("Subject records"),
    "sweep_plans": _("Entries of sweep plans"),
    "task_uses": _("Uses in tasks"),
    "tasks": _("Tasks"),
    "text_matches": _("Text matches"),
    "uploaded_lines": _("Lines of uploaded files"),
    "uploaded_rows": _("Copies of uploaded rows"),
    "vectors": _("Vectors and word index"),
    "versions": _("Earlier versions"),
}


def store_label(name: str) -> StrOrPromise:
    return STORE_LABELS.get(name) or name.replace("_", " ").capitalize()


class CompliancePage(TenantPage):
    permission = Permission.VIEW_COMPLIANCE
    change_permission: Permission | None = Permission.MANAGE_COMPLIANCE
    # Legal duties continue while the tenant is suspended or closing.
    changes_while_inactive = True


class AboutSubject(CompliancePage):
    """A page about one subject. The URL has the subject's id, so that no name reaches a log."""

    nav = "subjects"

    @cached_property
    def subject(self) -> Subject:
        return get_object_or_404(Subject.objects.filter(erased_at=None), pk=self.kwargs["pk"])

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        name = self.disclosure.subject(self.subject)
        return super().get_context_data(**{"subject": self.subject, "subtitle": name, **context})


class NoteField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        defaults = {"label": _("Note"), "required": False, "widget": forms.Textarea({"rows": 2})}
        super().__init__(**{**defaults, "max_length": 2000, **options})


class SubjectLinkColumn(SubjectColumn):
    def render(self, value: Subject | None, table: Table) -> str:
        name = table.view.disclosure.subject(value)
        if value is None or value.erased_at:
            return str(name)
        return format_html('<a href="{}">{}</a>', table.view.url("subject", value.pk), name)

    def value(self, value: Subject | None, table: Table) -> str:
        return str(table.view.disclosure.subject(value))


class NamesField(forms.CharField):
    """A list of names, one on each line, since a name may contain a comma."""

    widget = forms.Textarea({"rows": 3})

    def __init__(self, *, max_lines: int, **options: Any) -> None:
        super().__init__(required=False, **options)
        self._max_lines = max_lines

    def clean(self, value: Any) -> list[str]:
        names = list(filter(None, map(str.strip, super().clean(value).splitlines())))
        if len(names) > self._max_lines or any(len(name) > NAME_LENGTH for name in names):
            limits = {"lines": self._max_lines, "length": NAME_LENGTH}
            raise forms.ValidationError(
                _("At most %(lines)s lines of %(length)s characters.") % limits
            )
        return names


class AliasesField(NamesField):
    def __init__(self) -> None:
        super().__init__(
            max_lines=50,
            label=_("Aliases"),
            help_text=_("Other ids, names and addresses of this person, one on each line."),
        )


class SubjectFilter(CharFilter):
    """A filter by a subject's keyed hash, which also finds an erased subject.

    `field_name` is the path to the hash.
    """

    def __init__(self, field_name: str) -> None:
        super().__init__(field_name, label=_("Subject"))

    def filter(self, rows: QuerySet[Any], name: str) -> QuerySet[Any]:
        return super().filter(rows, name and subject_digest(current_tenant(), name))


def chosen_target(request: HttpRequest) -> tuple[Subject | None, list[UUID]]:
    """Return the subject and memories from `?subject=NUMBER`, any `?memory=ID`, and `?file=ID`."""
    try:
        memories = [UUID(text) for text in request.GET.getlist("memory")]
        links = MediaLink.objects.filter(file__in=list(map(UUID, request.GET.getlist("file"))))
        memories += links.values_list("memory", flat=True)
        number = int(request.GET.get("subject", 0))
    except ValueError:
        raise Http404 from None
    subjects = Subject.objects.filter(erased_at=None)
    return get_object_or_404(subjects, pk=number) if number else None, memories
