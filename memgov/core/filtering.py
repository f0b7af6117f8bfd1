"""Filters that refuse a value which they do not understand, where django-filter's ignore it."""

from datetime import datetime
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from django_filters import Filter
from rest_framework import serializers

from memgov.core.inputs import Time


class FlagField(forms.TypedChoiceField):
    def __init__(self, **options: Any) -> None:
        choices = [("", _("Any")), ("true", _("Yes")), ("false", _("No"))]
        super().__init__(choices=choices, coerce="true".__eq__, empty_value=None, **options)

    def to_python(self, value: Any) -> str:
        text = str("" if value is None else value).lower()
        return {"1": "true", "0": "false"}.get(text, text)


class TimeField(forms.DateTimeField):
    def to_python(self, value: Any) -> datetime | None:
        if value in self.empty_values:
            return None
        try:
            return Time().to_internal_value(value)
        except serializers.ValidationError as error:
            raise forms.ValidationError(list(map(str, error.detail))) from None


class FlagFilter(Filter):
    field_class = FlagField


class TimeFilter(Filter):
    field_class = TimeField
