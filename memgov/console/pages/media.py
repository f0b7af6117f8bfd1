"""Pages that list, add and show files."""

from collections import defaultdict
from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.components import StatusColumn, Table, TimeColumn
from memgov.console.frame.forms import FormPage
from memgov.console.frame.lists import EmptyState, ListPage
from memgov.console.frame.views import TenantPage
from memgov.core.jobs.models import UNFINISHED
from memgov.home import has_media_extra
from memgov.ingest.drafts import parse_draft
from memgov.media.files import bytes_used, files_or_failures_of, get_file, memories_of, open_file
from memgov.media.models import MediaFile, MediaLink, Preview
from memgov.media.serving import file_response
from memgov.media.upload import add_file
from memgov.memories.visibility import with_names
from tenants.roles import Permission


class FileTable(Table):
    name = tables.Column(
        _("File"), orderable=False, empty_values=(), attrs={"td": {"class": "headline"}}
    )
    subject = tables.Column(_("Subject"), orderable=False, empty_values=())
    kind = tables.Column(_("Kind"))
    bytes = tables.Column(_("Size"))
    state = StatusColumn(_("State"), lambda file: (file.get_state_display(), file.state))
    created_at = TimeColumn(_("Added"))

    def value_name(self, record: Any) -> str:
        name = record.name or str(record.get_kind_display())
        shown: str = self.view.disclosure.quote(record.memory, name) if record.memory else name
        return shown

    def render_name(self, record: Any) -> str:
        shown = self.value_name(record)
        if not self.view.disclosure.allowed:
            return shown
        thumbnail = record.thumbnail and format_html(
            '<img class="file-thumbnail" src="data:image/jpeg;base64,{}" alt="">', record.thumbnail
        )
        url = self.view.url("file", record.pk)
        return format_html('<a href="{}">{}{}</a>', url, thumbnail, shown)

    def render_subject(self, record: Any) -> str:
        return str(self.view.disclosure.subject(record.memory.subject)) if record.memory else ""

    def render_bytes(self, value: int) -> str:
        return str(filesizeformat(value))


class Files(ListPage):
    template_name = "console/media/list.html"
    title = _("Files")
    table_class = FileTable
    ordering = "-created_at"
    empty = EmptyState(
        _("No files yet"), _("Pictures, recordings and documents become memories."), icon="upload"
    )

    def rows(self) -> QuerySet[MediaFile]:
        return files_or_failures_of(self.actor)

    def decorate(self, rows: list[Any]) -> None:
        links = MediaLink.objects.filter(file__in=rows).select_related("memory__subject")
        first = {n.file_id: n.memory for n in links.order_by("file", "number").distinct("file")}
        previews = Preview.objects.filter(file__in=rows if self.disclosure.allowed else [])
        small = dict(previews.order_by("file", "pk").distinct("file").values_list("file", "jpeg"))
        for file in rows:
            file.memory, file.thumbnail = first.get(file.pk), small.get(file.pk, "")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(used=bytes_used(), **context)


class FileForm(forms.Form):
    file = forms.FileField(
        label=_("File"),
        allow_empty_file=True,
        # Django drops a file that is larger, so it arrives as none.
        error_messages={"required": _("Choose a file of at most 20 MB.")},
    )
    subject = forms.CharField(
        label=_("Subject"), required=False, help_text=_("Whom it is about. Empty for tenant-wide.")
    )
    content = forms.CharField(label=_("Caption"), required=False)


class AddFile(FormPage):
    template_name = "console/media/add.html"
    title = _("Add a file")
    nav = "files"
    permission = Permission.EDIT_MEMORIES
    form_class = FileForm

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(is_installed=has_media_extra(), **context)

    def save(self, form: FileForm) -> HttpResponse:
        sent = form.cleaned_data.pop("file")
        given = {name: value for name, value in form.cleaned_data.items() if value}
        draft = parse_draft({"content": "-", **given})
        fields = {name: value for name, value in draft.items() if name in given}
        file = add_file(actor=self.actor, data=sent.read(), name=sent.name, fields=fields)
        return self.redirect("file", file.pk)


def _clock(seconds: float | None) -> str:
    return "" if seconds is None else "{}:{:02}".format(*divmod(int(seconds), 60))


class FilePage(TenantPage):
    template_name = "console/media/file.html"
    title = _("File")
    nav = "files"
    permission = Permission.VIEW_CONTENT

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        file = get_file(self.actor, self.kwargs["pk"])
        if file.state in UNFINISHED:
            # The page polls meanwhile, and each showing of content would be audited.
            return super().get_context_data(file=file, is_reading=True, **context)
        memories = list(with_names(memories_of(self.actor, file)).select_related("media_link"))
        # A document has a section for each page. Any other file has one.
        sections: dict[int | None, dict[str, list[Any]]] = defaultdict(
            lambda: {"previews": [], "lines": []}
        )
        for preview in Preview.objects.filter(file=file).order_by("pk"):
            sections[preview.page]["previews"].append((preview, _clock(preview.start)))
        for memory in sorted(memories, key=lambda each: each.media_link.start or 0):
            link = memory.media_link
            sections[link.page]["lines"].append((memory, link.start, _clock(link.start)))
        return super().get_context_data(
            file=file,
            first=memories[0] if memories else None,
            parts=sorted(sections.items(), key=lambda item: item[0] or 0),
            **context,
        )


class Original(TenantPage):
    permission = Permission.VIEW_CONTENT

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return file_response(request, *open_file(actor=self.actor, file_id=self.kwargs["pk"]))
