"""Pages with a form, and filters shown as forms."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import UUID, uuid4

from django import forms
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.template.response import TemplateResponse
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, ChoiceFilter, FilterSet
from django_stubs_ext import StrOrPromise

from memgov.console.frame import submissions
from memgov.console.frame.submissions import AGAIN, SHOWN, Change
from memgov.console.frame.views import Page, TenantPage
from memgov.core.errors import ServiceError
from memgov.core.inputs import TimeFilter
from memgov.core.short_ids import with_short_id
from memgov.search.index.keywords import containing_words


class WordsFilter(CharFilter):
    """A filter by words or by a memory's id. `field_name` is the path to that id."""

    def __init__(self, field_name: str) -> None:
        widget = forms.SearchInput({"placeholder": _("Words, or a memory's id")})
        super().__init__(field_name, label=_("Search"), max_length=500, widget=widget)

    def filter(self, rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        if not text:
            return rows
        path = str(self.field_name)
        try:
            return rows.filter(**{path: UUID(text)})
        except ValueError:
            words, short = containing_words(text, path), with_short_id(path, text)
            return rows.filter(short | words if short else words)


class LabelledFilterSet(FilterSet):
    """A filter set that offers only the filters in `labels`, in that order."""

    labels: Mapping[str, StrOrPromise]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.filters = OrderedDict((name, self.filters[name]) for name in self.labels)
        for name, each in self.filters.items():
            each.label = self.labels[name]
            if isinstance(each, ChoiceFilter):
                each.extra["empty_label"] = _("Any")
            elif isinstance(each, TimeFilter):
                each.extra["widget"] = forms.TextInput({"type": "date"})


# Form pages


@contextmanager
def service_errors_on(form: forms.BaseForm) -> Iterator[None]:
    """Roll back the block if it raises a ServiceError, and add the errors to the form."""
    try:
        with transaction.atomic():
            yield
    except ServiceError as error:
        for path, messages in (error.errors or {"": [error.detail]}).items():
            field = path.partition(".")[0]
            form.add_error(field if field in form.fields else None, messages)


class FormMixin(Page):
    """A page with a form. Subclasses set `form_class` and implement `save`.

    What was typed survives every error. `edits` and `repeat_warning` guard against a stale form
    and a repeated one.
    """

    template_name = "console/frame/form.html"
    form_class: type[forms.BaseForm]
    submit_label: StrOrPromise = _("Save")
    # Styles the button as a warning.
    destructive = False
    # Whether its initial values are stored ones, which somebody else may change meanwhile.
    edits = False
    # For a form that creates something: what to say instead of creating it a second time.
    repeat_warning: StrOrPromise = ""
    # The names of the fields that the user changed, if it `edits`.
    edited: Sequence[str] = ()

    def form_options(self) -> dict[str, Any]:
        """Return extra arguments for the form, such as `initial`."""
        return {}

    def save(self, form: Any) -> HttpResponseBase:
        raise NotImplementedError

    def cancel_url(self) -> str:
        return self.url(self.nav) if self.nav else ""

    def render_form(self, form: forms.BaseForm, **context: Any) -> HttpResponse:
        return self.render_to_response(self.get_context_data(form=form, **context))

    def must_review(self, changes: Sequence[Change]) -> bool:
        """Return whether the user has to see what others changed before saving on top of it."""
        return any(change.mine is not None for change in changes)

    def _form(self, data: QueryDict | None = None) -> forms.BaseForm:
        files = None if data is None else self.request.FILES
        return self.form_class(data, files, **self.form_options())

    def with_hidden(self, form: forms.BaseForm, **values: str) -> forms.BaseForm:
        """Add hidden fields, which `cleaned_data` does not get."""
        form.full_clean()
        data = form.data.copy() if isinstance(form.data, QueryDict) else QueryDict(mutable=True)
        for name, value in values.items():
            form.fields[name] = forms.CharField(
                widget=forms.HiddenInput, initial=value, required=False
            )
            data[name] = value
        form.data = data
        return form

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = self._form()
        if self.edits:
            self.with_hidden(form, **{SHOWN: submissions.snapshot(form)})
        return self.render_form(form)

    def submitted(self) -> QueryDict:
        return self.request.POST

    def post(self, request: HttpRequest) -> HttpResponseBase:
        try:
            with transaction.atomic():
                return self._submit(self.submitted())
        except Http404:
            return self._keep_typing(str(_("What this form was for no longer exists.")), 404)
        except ServiceError as error:
            return self._keep_typing(error.detail, error.status)

    def _submit(self, data: QueryDict) -> HttpResponseBase:
        form, changes = self._form(data), list[Change]()
        if self.edits:
            data, self.edited, changes = submissions.merge(form, self._form(), data)
            form = self._form(data)
        self.with_hidden(form, **{name: str(data[name]) for name in (SHOWN, AGAIN) if name in data})
        if self.must_review(changes) or not form.is_valid():
            return self.render_form(form, changed_meanwhile=changes)
        with service_errors_on(form):
            if self.repeat_warning and submissions.is_repeat(self.request):
                return self.render_form(
                    self.with_hidden(form, **{AGAIN: uuid4().hex}), is_repeat=True
                )
            response = self.save(form)
            if changes:
                labels = ", ".join(change.label for change in changes)
                self.warn(_("Somebody else's changes were kept: %(fields)s.") % {"fields": labels})
            return response
        return self.render_form(form, changed_meanwhile=changes)

    def _keep_typing(self, cause: str, status: int) -> HttpResponse:
        """Show what was typed into a form that can no longer be shown."""
        typed = [
            (field.label, self.request.POST[name])
            for name, field in getattr(self.form_class, "base_fields", {}).items()
            if isinstance(field, forms.CharField) and self.request.POST.get(name)
        ]
        if not typed:
            raise Http404 if status == 404 else ServiceError(cause)
        context = {**self.frame(), "title": self.title, "cause": cause, "typed": typed}
        return TemplateResponse(self.request, "console/frame/unsaved.html", context, status=status)


class FormPage(FormMixin, TenantPage):
    pass
