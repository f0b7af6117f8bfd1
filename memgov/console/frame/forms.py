"""Pages with a form, and filters shown as forms."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django import forms
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, ChoiceFilter, FilterSet
from django_stubs_ext import StrOrPromise

from memgov.console.frame.views import Page, TenantPage
from memgov.core.errors import ServiceError
from memgov.core.inputs import TimeFilter
from memgov.search.index.keywords import containing_words


class WordsFilter(CharFilter):
    """A filter by words or by a memory's id. `field_name` is the path to that id."""

    def __init__(self, field_name: str) -> None:
        widget = forms.SearchInput({"placeholder": _("Words, or a memory's id")})
        super().__init__(field_name, label=_("Search"), max_length=500, widget=widget)

    def filter(self, rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        if not text:
            return rows
        try:
            return rows.filter(**{str(self.field_name): UUID(text)})
        except ValueError:
            return rows.filter(containing_words(text, str(self.field_name)))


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
    """A page with a form. Subclasses set `form_class` and implement `save`."""

    template_name = "console/frame/form.html"
    form_class: type[forms.BaseForm]
    submit_label: StrOrPromise = _("Save")
    # Styles the button as a warning.
    destructive = False

    def form_options(self) -> dict[str, Any]:
        """Return extra arguments for the form, such as `initial`."""
        return {}

    def save(self, form: Any) -> HttpResponseBase:
        raise NotImplementedError

    def cancel_url(self) -> str:
        return self.url(self.nav) if self.nav else ""

    def render_form(self, form: forms.BaseForm, **context: Any) -> HttpResponse:
        return self.render_to_response(self.get_context_data(form=form, **context))

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.render_form(self.form_class(**self.form_options()))

    def post(self, request: HttpRequest) -> HttpResponseBase:
        form = self.form_class(request.POST, request.FILES, **self.form_options())
        if form.is_valid():
            with service_errors_on(form):
                return self.save(form)
        return self.render_form(form)


class FormPage(FormMixin, TenantPage):
    pass
