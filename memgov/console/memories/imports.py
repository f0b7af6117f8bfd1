from functools import cached_property
from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.forms import FormPage
from memgov.console.frame.lists import Empty, ListPage
from memgov.console.frame.tables import Table
from memgov.uploads.models import Upload, UploadLine
from memgov.uploads.receiving import start_import
from tenants.roles import Permission

UPLOADS_SHOWN = 10


class ImportForm(forms.Form):
    file = forms.FileField(
        label=_("JSON Lines file"),
        help_text=_("UTF-8, up to 20 MB. For more, use the command memgov import_memories."),
        # Django drops a file that is larger, so it arrives as none.
        error_messages={"required": _("Choose a file of at most 20 MB.")},
    )


class Imports(FormPage):
    template_name = "console/memories/imports.html"
    title = _("Import")
    subtitle = _("A bad line is reported and the rest go in. Importing twice adds nothing twice.")
    nav = "memories"
    permission = Permission.EDIT_MEMORIES
    form_class = ImportForm
    submit_label = _("Import")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        uploads = Upload.objects.select_related("job").order_by("-created_at")
        return super().get_context_data(uploads=uploads[:UPLOADS_SHOWN], **context)

    def save(self, form: ImportForm) -> HttpResponse:
        upload = start_import(actor=self.actor, file=form.cleaned_data["file"].file)
        return self.redirect("import", upload.pk)


class RefusalTable(Table):
    number = tables.Column(_("Line"))
    error = tables.Column(_("Why it was refused"), orderable=False)

    def render_error(self, value: str) -> str:
        return str(self.view.disclosure.text(value))


class ImportReport(ListPage):
    template_name = "console/memories/import.html"
    title = _("Import")
    nav = "memories"
    permission = Permission.EDIT_MEMORIES
    table_class = RefusalTable
    ordering = "number"
    empty = Empty(_("No refused lines"), _("Refusals are listed for a week."), icon="circle-check")

    @cached_property
    def upload(self) -> Upload:
        return get_object_or_404(Upload.objects.select_related("job"), pk=self.kwargs["pk"])

    def rows(self) -> QuerySet[UploadLine]:
        refused = UploadLine.objects.filter(upload=self.upload, error__isnull=False)
        return refused if self.upload.job.finished_at else refused.none()
