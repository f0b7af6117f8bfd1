"""Pages with a form, whose service's refusals show beside the fields."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from memgov.console.frame.views import Page, TenantPage
from memgov.core.errors import ServiceError


@contextmanager
def refusals_on(form: forms.BaseForm) -> Iterator[None]:
    """If a service refuses in this block, undo the block and give the form the errors."""
    try:
        with transaction.atomic():
            yield
    except ServiceError as error:
        for path, said in (error.errors or {"": [error.detail]}).items():
            field = path.partition(".")[0]
            form.add_error(field if field in form.fields else None, said)


class Editing(Page):
    """Give it a `form_class` and a `save`."""

    template_name = "console/frame/form.html"
    form_class: type[forms.BaseForm]
    submit_label: StrOrPromise = _("Save")
    # Draws the button as a warning.
    destructive = False

    def form_options(self) -> dict[str, Any]:
        """Further arguments of the form, such as `initial`."""
        return {}

    def save(self, form: Any) -> HttpResponseBase:
        raise NotImplementedError

    def cancel_url(self) -> str:
        return self.url(self.nav) if self.nav else ""

    def show(self, form: forms.BaseForm, **context: Any) -> HttpResponse:
        return self.render_to_response(self.get_context_data(form=form, **context))

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.show(self.form_class(**self.form_options()))

    def post(self, request: HttpRequest) -> HttpResponseBase:
        form = self.form_class(request.POST, request.FILES, **self.form_options())
        if form.is_valid():
            with refusals_on(form):
                return self.save(form)
        return self.show(form)


class FormPage(Editing, TenantPage):
    pass
