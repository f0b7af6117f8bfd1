from typing import Any

import django_tables2 as tables
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, FilterSet

from memgov.compliance.models import Alias
from memgov.console.frame import markup
from memgov.console.frame.components import NumberColumn, Table, TimeColumn
from memgov.console.frame.lists import Empty, ListPage
from memgov.core.filtering import FlagFilter
from memgov.memories.models import Mention, Subject
from memgov.memories.visibility import unconcealed
from tenants.keyring import subject_digest
from tenants.roles import Permission
from tenants.scope import current_tenant

# Names are encrypted, so finding a part of one means decrypting them all.
MOST_DECRYPTED = 10_000


def subject_badges(subject: Subject) -> str:
    flags = [(subject.restricted, _("Restricted")), (subject.held, _("On hold"))]
    return format_html_join(
        " ", "{}", [[markup.badge(label, "purple")] for on, label in flags if on]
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
        if Subject.objects.count() <= MOST_DECRYPTED:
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
    empty = Empty(
        _("No subjects yet"), _("A subject shows here once a memory names one."), icon="user-search"
    )

    def rows(self) -> QuerySet[Subject]:
        return Subject.objects.filter(erased_at=None).annotate(
            memory_count=_count(unconcealed()),
            mention_count=_count(Mention.objects.filter(memory__concealment=None)),
        )

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        if self.request.GET.get("subject") and Subject.objects.count() > MOST_DECRYPTED:
            self.warn(_("There are too many subjects to search by a part: give the whole name."))
        return super().get_context_data(**context)
