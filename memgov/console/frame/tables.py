"""Tables and the columns that they share. A column's `value` is what a CSV export gets."""

from datetime import datetime
from typing import Any

import django_tables2 as tables
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from memgov.console.frame import markup
from memgov.memories.models import Memory, Subject

EXCERPT = 160
NUMERIC = {"cell": {"class": "numeric"}}


class Table(tables.Table):
    """`page` is taken by django-tables2, so the page that shows the table is its `view`."""

    def __init__(self, data: Any, *, view: Any, **options: Any) -> None:
        self.view = view
        super().__init__(data, template_name="console/frame/table.html", **options)


class TimeColumn(tables.Column):
    def render(self, value: datetime) -> str:
        return markup.moment(value)

    def value(self, value: datetime) -> str:
        return timezone.localtime(value).isoformat(timespec="seconds")


class NumberColumn(tables.Column):
    def __init__(self, verbose_name: Any = None, **options: Any) -> None:
        super().__init__(verbose_name, attrs=NUMERIC, **options)

    def render(self, value: float) -> str:
        return f"{value:,}" if isinstance(value, int) else f"{value:.2f}"

    def value(self, value: float) -> float:
        return round(value, 4)


class ValueColumn(NumberColumn):
    def render(self, value: float) -> str:
        return markup.meter(value)


class ActorColumn(tables.Column):
    def render(self, value: str, table: Table) -> str:
        return str(table.view.people.name(value))


class MemoryColumn(tables.Column):
    """An excerpt that links to the memory. `path` leads from the row to the memory."""

    def __init__(self, path: str = "", **options: Any) -> None:
        attrs = {"td": {"class": "excerpt"}}
        super().__init__(_("Memory"), empty_values=(), orderable=False, attrs=attrs, **options)
        self._path = tables.A(path)

    def render(self, record: Any, table: Table) -> str:
        memory: Memory = self._path.resolve(record)
        excerpt = table.view.disclosure.content(memory, EXCERPT)
        return format_html('<a href="{}">{}</a>', table.view.url("memory", memory.pk), excerpt)

    def value(self, record: Any, table: Table) -> str:
        return str(table.view.disclosure.content(self._path.resolve(record)))


class SubjectColumn(tables.Column):
    def __init__(self, **options: Any) -> None:
        attrs = {"td": {"class": "name"}}
        super().__init__(_("Subject"), empty_values=(), orderable=False, attrs=attrs, **options)

    def render(self, value: Subject | None, table: Table) -> str:
        return str(table.view.disclosure.subject(value))
