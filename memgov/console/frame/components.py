"""Tables and the columns that they share. A column's `value` is what a CSV export gets."""

from collections.abc import Callable, Iterator
from datetime import datetime
from inspect import signature
from typing import Any

import django_tables2 as tables
from django.utils import timezone
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import mark_safe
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

    def lines(self) -> Iterator[tuple[Any, str]]:
        """Each record on the page, with its cells as HTML."""
        drawers = [self._drawer(column) for column in self.columns]
        for record in self.paginated_rows.data:
            yield record, mark_safe("".join(draw(record) for draw in drawers))

    def _drawer(self, column: Any) -> Callable[[Any], str]:
        """The library works all this out again for each cell, which triples a long page's time."""
        start = format_html('<td {} data-label="{}">', column.attrs["td"].as_html(), column.header)
        path, wanted = tables.A(column.accessor), signature(column.render).parameters
        field = path.get_field(self.data.model)
        labels = {key: str(label) for key, label in getattr(field, "flatchoices", ())}

        def draw(record: Any) -> str:
            value = path.resolve(record, quiet=True)
            value = labels.get(value, value) if labels else value
            if value in column.column.empty_values:
                cell = column.default
            else:
                offered = {"value": value, "record": record, "table": self}
                cell = column.render(**{name: offered[name] for name in wanted})
            return f"{start}{conditional_escape(cell)}</td>"

        return draw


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
