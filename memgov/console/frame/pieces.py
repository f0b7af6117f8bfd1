"""Form fields and table columns for pages that are about records rather than memories."""

from typing import Any

import django_tables2 as tables
from django import forms
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from memgov.console.frame import markup
from memgov.console.frame.tables import Table


def explained(label: StrOrPromise, explanation: StrOrPromise) -> SafeString:
    """The label of a radio button or checkbox, with a line below it."""
    return format_html('<span>{}<span class="form-hint">{}</span></span>', label, explanation)


class DateInput(forms.DateInput):
    input_type = "date"

    def __init__(self) -> None:
        super().__init__(format="%Y-%m-%d")


class TypedConfirmation(forms.CharField):
    """For what cannot be undone."""

    def __init__(self, expected: str) -> None:
        super().__init__(
            label=_("Type %(word)s to confirm") % {"word": expected},
            widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"}),
        )
        self._expected = expected

    def validate(self, value: str) -> None:
        if value != self._expected:
            raise forms.ValidationError(_("That does not match. Nothing was changed."))


class LinkColumn(tables.Column):
    """The row's name, which leads to its page."""

    def __init__(self, verbose_name: StrOrPromise, route: str, **options: Any) -> None:
        super().__init__(verbose_name, attrs={"td": {"class": "headline"}}, **options)
        self._route = route

    def render(self, value: str, record: Any, table: Table) -> str:
        return format_html('<a href="{}">{}</a>', table.view.url(self._route, record.pk), value)

    def value(self, value: str) -> str:
        return value


class StatusColumn(tables.Column):
    """`status` gives a row's label and its tone."""

    def __init__(self, verbose_name: StrOrPromise, status: Any, **options: Any) -> None:
        super().__init__(verbose_name, empty_values=(), **{"orderable": False, **options})
        self._status = status

    def render(self, record: Any) -> str:
        return markup.badge(*self._status(record))

    def value(self, record: Any) -> str:
        return str(self._status(record)[0])
