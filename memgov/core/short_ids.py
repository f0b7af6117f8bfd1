"""Filters by the eight characters of an id that the console shows."""

import re
from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django_filters import UUIDFilter

_SHORT_ID = re.compile(r"…?([0-9a-f]{8})", re.IGNORECASE)


def with_short_id(path: str, text: str) -> Q | None:
    """Return a filter for the ids that end, as the console shows them, or start with the text."""
    if not (short := _SHORT_ID.fullmatch(text)):
        return None
    return Q(**{f"{path}__iendswith": short[1]}) | Q(**{f"{path}__istartswith": short[1]})


class IdField(forms.UUIDField):
    def to_python(self, value: Any) -> Any:
        text = (value or "").strip()
        return text if _SHORT_ID.fullmatch(text) else super().to_python(text)


class IdFilter(UUIDFilter):
    """A filter by a whole id, or by eight characters of it."""

    field_class = IdField

    def filter(self, rows: QuerySet[Any], value: Any) -> QuerySet[Any]:
        if not value:
            return rows
        path = str(self.field_name)
        return rows.filter(with_short_id(path, str(value)) or Q(**{path: value}))
