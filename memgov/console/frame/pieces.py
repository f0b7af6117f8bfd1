"""Fields, columns and downloads for pages that are about records rather than memories."""

from collections.abc import Callable, Iterable
from typing import Any

import django_tables2 as tables
from django import forms
from django.http import StreamingHttpResponse
from django.utils.html import format_html, format_html_join
from django.utils.http import content_disposition_header
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from memgov.console.frame import markup
from memgov.console.frame.components import Table


def download(
    filename: str, chunks: Iterable[str | bytes], content_type: str = "application/x-ndjson"
) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return StreamingHttpResponse(chunks, content_type=content_type, headers=headers)


def explained(label: StrOrPromise, explanation: StrOrPromise) -> SafeString:
    """The label of a radio button or checkbox, with a line below it."""
    return format_html('<span>{}<span class="form-hint">{}</span></span>', label, explanation)


class Suggesting(forms.TextInput):
    """A text field that offers known values as one types."""

    def __init__(self, suggestions: Callable[[], Iterable[str]]) -> None:
        super().__init__({"autocomplete": "off"})
        self._suggestions = suggestions

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        list_id = f"{name}-suggestions"
        field = super().render(name, value, {**(attrs or {}), "list": list_id}, renderer)
        options = format_html_join("", '<option value="{}">', zip(self._suggestions()))
        return format_html('{}<datalist id="{}">{}</datalist>', field, list_id, options)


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
