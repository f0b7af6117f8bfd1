"""Dressing the API's filters for a form."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, ChoiceFilter, FilterSet
from django_stubs_ext import StrOrPromise

from memgov.core.filtering import TimeFilter
from memgov.search.index.keywords import containing_words


class WordsFilter(CharFilter):
    """`field_name` leads to the memory's id, which may be typed instead of words."""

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


class Labelled(FilterSet):
    """Offers the filters that `labels` names, in that order."""

    labels: Mapping[str, StrOrPromise]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.filters = OrderedDict((name, self.filters[name]) for name in self.labels)
        for name, offered in self.filters.items():
            offered.label = self.labels[name]
            if isinstance(offered, ChoiceFilter):
                offered.extra["empty_label"] = _("Any")
            elif isinstance(offered, TimeFilter):
                offered.extra["widget"] = forms.TextInput({"type": "date"})
