"""Pages that preview and start an import, and report on it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.audit.trail import record
from memgov.console.frame.components import Table
from memgov.console.frame.forms import FormPage
from memgov.console.frame.lists import EXPORT_CHUNK, EmptyState, ListPage, csv_response
from memgov.console.frame.views import TenantPage
from memgov.core.errors import ServiceError
from memgov.core.inputs import NAME_LENGTH
from memgov.core.jobs.models import JobState
from memgov.ingest.imports.importer import Preview
from memgov.ingest.imports.records import FORMAT_NAMES, Format, Options
from memgov.ingest.imports.tables import ERROR_HEADER, EXTRA, IGNORE, TARGETS
from memgov.ingest.uploads.check import Check, check_upload, result_of, rows_checked
from memgov.ingest.uploads.job import preview_upload, start_import
from memgov.ingest.uploads.models import Upload, UploadLine
from tenants.roles import Permission

MAX_UPLOADS_SHOWN = 10
MAX_CAUSES_SHOWN = 50
MAX_LINES_SHOWN = 30
# The prefix of the form field that maps a column, followed by its heading.
COLUMN = "column:"

_TARGET_NAMES = {EXTRA: _("Keep in the metadata"), IGNORE: _("Leave out")}
_OPTIONS_OF = {
    Format.CSV: ("date_order", "tenant_wide"),
    Format.XLSX: ("date_order", "sheet", "tenant_wide"),
    Format.LANGGRAPH: ("subject_part", "text_field"),
}


class ImportForm(forms.Form):
    file = forms.FileField(
        label=_("File"),
        help_text=_("Up to 20 MB. For more, use the command memgov import_memories."),
        # Django drops a file that is larger, so it arrives as none.
        error_messages={"required": _("Choose a file of at most 20 MB.")},
    )
    subject = forms.CharField(
        label=_("Subject"),
        required=False,
        max_length=NAME_LENGTH,
        help_text=_("Optional. For the memories that name none."),
    )
    encoding = forms.ChoiceField(
        label=_("Encoding"),
        required=False,
        choices=[
            ("", "UTF-8"),
            *((name, name.upper()) for name in ("utf-16", "gb18030", "big5", "shift_jis")),
            *((f"cp{page}", f"Windows-{page}") for page in (1250, 1251, 1252)),
        ],
    )
    date_order = forms.ChoiceField(
        label=_("Dates"),
        required=False,
        choices=[
            ("", _("Tell from the file")),
            ("dmy", _("Day first (dmy)")),
            ("mdy", _("Month first (mdy)")),
            ("ymd", _("Year first (ymd)")),
        ],
    )
    sheet = forms.CharField(label=_("Sheet"), required=False, max_length=NAME_LENGTH)
    tenant_wide = forms.BooleanField(
        label=_("Allow tenant-wide rows"),
        required=False,
        help_text=_("A row whose subject is empty is then shown to every user."),
    )
    subject_part = forms.IntegerField(
        label=_("Subject's place in the namespace"), required=False, min_value=0, max_value=20
    )
    text_field = forms.CharField(
        label=_("Field with the text"), required=False, max_length=NAME_LENGTH
    )

    def import_arguments(self) -> dict[str, Any]:
        given = {
            name: value for name, value in self.cleaned_data.items() if value not in ("", None)
        }
        file = given.pop("file")
        columns = {
            name.removeprefix(COLUMN): target
            for name, target in self.data.items()
            if name.startswith(COLUMN) and target
        }
        return {"file": file.file, "name": file.name, "options": Options(**given, columns=columns)}


def _preview_context(preview: Preview, form: ImportForm) -> dict[str, Any]:
    source, failure = preview.source, preview.error
    errors = failure.errors if failure else {}
    names = {"subject", *errors, *(name for name in form.fields if form.data.get(name))}
    names |= {*_OPTIONS_OF.get(source.format, ())} if source else set()
    # Display an error about an option next to that field.
    for name in errors.keys() & form.fields.keys():
        form.add_error(name, errors[name])
    if failure and not errors.keys() & form.fields.keys():
        form.add_error(None, errors.get("column") or failure.detail)
    return {
        "preview": preview,
        "format": source and FORMAT_NAMES[source.format],
        "options": [field for field in form if field.name in names - {"file"}],
        "is_table": source and source.format in (Format.CSV, Format.XLSX),
        "targets": [(target, _TARGET_NAMES.get(target, target)) for target in TARGETS],
        "columns": [
            (heading, target, form.data.get(f"{COLUMN}{heading}", ""))
            for heading, target in (source.mapping if source else {}).items()
        ],
        "rows": [
            (line, None, row.detail) if isinstance(row, ServiceError) else (line, row, "")
            for line, row in preview.rows
        ],
    }


def _check_context(found: Check | Upload) -> dict[str, Any]:
    if isinstance(found, Upload) and found.job.state != JobState.DONE:
        return {"checking": found, "checked": rows_checked(found)}
    check = result_of(found) if isinstance(found, Upload) else found
    by_cause = defaultdict(list)
    for line, cause in check.errors:
        by_cause[cause].append(line)
    refusals = [(cause, len(lines), lines[:MAX_LINES_SHOWN]) for cause, lines in by_cause.items()]
    return {
        "check": check,
        "refusals": refusals[:MAX_CAUSES_SHOWN],
        "other_refusals": sum(count for _cause, count, _lines in refusals[MAX_CAUSES_SHOWN:]),
    }


class Imports(FormPage):
    """The import form.

    The browser sends the file again for each preview, so no choice has to be stored.
    """

    template_name = "console/memories/imports.html"
    title = _("Import")
    subtitle = _("A bad line is reported and the rest go in. Importing twice adds nothing twice.")
    nav = "memories"
    permission = Permission.EDIT_MEMORIES
    form_class = ImportForm

    def free_quota(self) -> int:
        return max(0, self.tenant.max_memories - self.tenant.memory_count)

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        uploads = Upload.objects.filter(dry_run=False).select_related("job").order_by("-created_at")
        return super().get_context_data(uploads=uploads[:MAX_UPLOADS_SHOWN], **context)

    def post(self, request: HttpRequest) -> HttpResponse:
        form, failure = ImportForm(request.POST, request.FILES), None
        if not form.is_valid():
            return self.render_form(
                form, options=[f for f in form if f.errors and f.name != "file"]
            )
        if "preview" not in request.POST:
            try:
                return self.redirect(
                    "import", start_import(actor=self.actor, **form.import_arguments()).pk
                )
            except ServiceError as error:
                failure = error
        preview = preview_upload(**form.import_arguments())
        preview.error = preview.error or failure
        check: dict[str, Any] = {"room": self.free_quota()}
        if not preview.error:
            try:
                check |= _check_context(check_upload(actor=self.actor, **form.import_arguments()))
            except ServiceError as error:
                preview.error = error
        return self.render_form(form, **_preview_context(preview, form), **check)


class ImportCheck(TenantPage):
    """The progress and the result of a check that runs as a job. The import form polls it."""

    template_name = "console/memories/import_check_page.html"
    title = _("Preview")
    nav = "memories"
    permission = Permission.EDIT_MEMORIES

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        checks = Upload.objects.filter(dry_run=True).select_related("job")
        upload = get_object_or_404(checks, pk=self.kwargs["pk"])
        return super().get_context_data(**_check_context(upload))


class ErrorTable(Table):
    number = tables.Column(_("Line"))
    error = tables.Column(_("Why it was refused"), orderable=False)

    def render_error(self, value: str) -> str:
        return str(self.view.disclosure.text(value))


class ImportReport(ListPage):
    template_name = "console/memories/import.html"
    title = _("Import")
    nav = "memories"
    permission = Permission.EDIT_MEMORIES
    table_class = ErrorTable
    ordering = "number"
    empty = EmptyState(
        _("No refused lines"), _("Refusals are listed for a week."), icon="circle-check"
    )

    @cached_property
    def upload(self) -> Upload:
        return get_object_or_404(
            Upload.objects.select_related("job"), pk=self.kwargs["pk"], dry_run=False
        )

    def rows(self) -> QuerySet[UploadLine]:
        refused = UploadLine.objects.filter(upload=self.upload, error__isnull=False)
        return refused if self.upload.job.finished_at else refused.none()

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if request.GET.get("export") != "csv":
            return super().get(request)
        self.require(Permission.VIEW_CONTENT)
        keys = list(self.rows().order_by("number", "pk").values_list("pk", flat=True))
        record(self.actor, "list.exported", page=self.route, rows=len(keys))
        header = [*ERROR_HEADER, *self.upload.layout.get("header", ())]
        name = f"{self.tenant.slug}-refused-{timezone.localdate()}.csv"
        return csv_response(name, self._refused(header, keys))

    def _refused(self, header: list[str], keys: list[int]) -> Iterator[list[list[Any]]]:
        yield [header]
        for start in range(0, len(keys), EXPORT_CHUNK):
            with self.scope():
                lines = self.rows().filter(pk__in=keys[start : start + EXPORT_CHUNK])
                rows = [[n.number, n.error, *n.original] for n in lines.order_by("number", "pk")]
            yield rows
