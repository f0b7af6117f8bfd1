"""The parts that pages share: badges, tables, columns, form widgets and charts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.resources import files
from inspect import signature
from typing import Any

import django_tables2 as tables
from django import forms
from django.http import StreamingHttpResponse
from django.utils import timezone
from django.utils.html import conditional_escape, format_html, format_html_join
from django.utils.http import content_disposition_header
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from memgov.memories.models import Memory, Subject
from memgov.memories.policy.models import Policy

# The colour of each state of a memory or a job.
TONES = {
    "active": "green",
    "demoted": "yellow",
    "queued": "orange",
    "archived": "blue",
    "quarantined": "purple",
    "deleted": "red",
    "running": "blue",
    "done": "green",
    "failed": "red",
}

EXCERPT_LENGTH = 160
NUMERIC = {"cell": {"class": "numeric"}}


@cache
def icon(name: str) -> SafeString:
    svg = files("memgov.console").joinpath("icons", f"{name}.svg").read_text()
    return mark_safe(" ".join(svg.split()).replace("<svg", '<svg aria-hidden="true"', 1))


def badge(label: StrOrPromise, tone: str = "") -> SafeString:
    """Render a badge.

    `tone` is a colour (green, yellow, orange, red, blue, purple) or a state that has one.
    """
    return format_html('<span class="pill pill-{}">{}</span>', TONES.get(tone, tone), label)


def moment(at: datetime) -> SafeString:
    """Render a time in the active time zone."""
    local = timezone.localtime(at)
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        local.isoformat(timespec="seconds"),
        f"{local:%Y-%m-%d %H:%M:%S %Z}",
        f"{local:%Y-%m-%d %H:%M}",
    )


def meter(share: float) -> SafeString:
    """Render a number from 0 to 1 as a progress bar."""
    return format_html(
        '<span class="gauge"><progress aria-hidden="true" value="{0}"></progress>{0}</span>',
        f"{share:.2f}",
    )


# Tables and columns. A column's `value` is what a CSV export gets.


class Table(tables.Table):
    """A table that knows its page as `view`. django-tables2 already uses the name `page`."""

    def __init__(self, data: Any, *, view: Any, **options: Any) -> None:
        self.view = view
        super().__init__(data, template_name="console/frame/table.html", **options)

    def lines(self) -> Iterator[tuple[Any, str]]:
        """Yield each record on the page, with its cells as HTML."""
        renderers = [self._cell_renderer(column) for column in self.columns]
        for record in self.paginated_rows.data:
            yield record, mark_safe("".join(render_cell(record) for render_cell in renderers))

    def _cell_renderer(self, column: Any) -> Callable[[Any], str]:
        """Return a function that renders this column's cells. django-tables2 repeats this setup for
        each cell, which triples a long page's time.
        """
        start = format_html('<td {} data-label="{}">', column.attrs["td"].as_html(), column.header)
        path, parameters = tables.A(column.accessor), signature(column.render).parameters
        field = path.get_field(self.data.model)
        labels = {key: str(label) for key, label in getattr(field, "flatchoices", ())}

        def render_cell(record: Any) -> str:
            value = path.resolve(record, quiet=True)
            value = labels.get(value, value) if labels else value
            if value in column.column.empty_values:
                cell = column.default
            else:
                arguments = {"value": value, "record": record, "table": self}
                cell = column.render(**{name: arguments[name] for name in parameters})
            return f"{start}{conditional_escape(cell)}</td>"

        return render_cell


class TimeColumn(tables.Column):
    def render(self, value: datetime) -> str:
        return moment(value)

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
        return meter(value)


class ActorColumn(tables.Column):
    def render(self, value: str, table: Table) -> str:
        return str(table.view.people.name(value))


class MemoryColumn(tables.Column):
    """A column with an excerpt that links to the memory.

    `path` is the accessor from the row to the memory.
    """

    def __init__(self, path: str = "", **options: Any) -> None:
        attrs = {"td": {"class": "excerpt"}}
        super().__init__(_("Memory"), empty_values=(), orderable=False, attrs=attrs, **options)
        self._path = tables.A(path)

    def render(self, record: Any, table: Table) -> str:
        memory: Memory = self._path.resolve(record)
        excerpt = table.view.disclosure.content(memory, EXCERPT_LENGTH)
        return format_html('<a href="{}">{}</a>', table.view.url("memory", memory.pk), excerpt)

    def value(self, record: Any, table: Table) -> str:
        return str(table.view.disclosure.content(self._path.resolve(record)))


class SubjectColumn(tables.Column):
    def __init__(self, **options: Any) -> None:
        attrs = {"td": {"class": "name"}}
        super().__init__(_("Subject"), empty_values=(), orderable=False, attrs=attrs, **options)

    def render(self, value: Subject | None, table: Table) -> str:
        return str(table.view.disclosure.subject(value))


# Downloads, form fields and general columns


def download(
    filename: str, chunks: Iterable[str | bytes], content_type: str = "application/x-ndjson"
) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return StreamingHttpResponse(chunks, content_type=content_type, headers=headers)


def label_with_hint(label: StrOrPromise, explanation: StrOrPromise) -> SafeString:
    """Render the label of a radio button or checkbox, with a hint below it."""
    return format_html('<span>{}<span class="form-hint">{}</span></span>', label, explanation)


class AutocompleteInput(forms.TextInput):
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
    """A field in which the user types a given word, to confirm what cannot be undone."""

    def __init__(self, expected: str) -> None:
        super().__init__(
            label=gettext("Type %(word)s to confirm") % {"word": expected},
            widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"}),
        )
        self._expected = expected

    def validate(self, value: str) -> None:
        if value != self._expected:
            raise forms.ValidationError(gettext("That does not match. Nothing was changed."))


class LinkColumn(tables.Column):
    """A column that links to the row's page."""

    def __init__(self, verbose_name: StrOrPromise, route: str, **options: Any) -> None:
        super().__init__(verbose_name, attrs={"td": {"class": "headline"}}, **options)
        self._route = route

    def render(self, value: str, record: Any, table: Table) -> str:
        return format_html('<a href="{}">{}</a>', table.view.url(self._route, record.pk), value)

    def value(self, value: str) -> str:
        return value


class StatusColumn(tables.Column):
    """A column with a badge. `status` takes a row and returns a label and a tone."""

    def __init__(self, verbose_name: StrOrPromise, status: Any, **options: Any) -> None:
        super().__init__(verbose_name, empty_values=(), **{"orderable": False, **options})
        self._status = status

    def render(self, record: Any) -> str:
        return badge(*self._status(record))

    def value(self, record: Any) -> str:
        return str(self._status(record)[0])


# Chart data, which `charts.js` draws


@dataclass(frozen=True)
class Series:
    label: str
    values: Sequence[float | None]
    tone: str = "blue"
    dashed: bool = False
    # The page that each value leads to.
    links: Sequence[str] = ()


@dataclass(frozen=True)
class Threshold:
    label: str
    # A y value on a line chart; a share of the width on a bar chart.
    at: float
    tone: str


@dataclass(frozen=True)
class Chart:
    # line, bar (a histogram from 0 to 1) or stack (stacked bars).
    kind: str
    # The text alternative, for screen readers.
    description: str
    labels: Sequence[str]
    series: Sequence[Series]
    thresholds: Sequence[Threshold] = ()
    top: float | None = None


def value_thresholds(policy: Policy) -> list[Threshold]:
    named = [
        (gettext("Archived below %(value).2f"), policy.archive_below, "purple"),
        (gettext("No review below %(value).2f"), policy.auto_approve_below, "orange"),
        (gettext("Always kept from %(value).2f"), policy.keep_above, "green"),
    ]
    return [Threshold(label % {"value": at}, at, tone) for label, at, tone in named if at]


def spread_chart(counts: Sequence[int], policy: Policy) -> Chart:
    return Chart(
        "bar",
        gettext("How many memories have each value, from 0 to 1"),
        [f"{n / len(counts):.2f}–{(n + 1) / len(counts):.2f}" for n in range(len(counts))],
        [Series(gettext("Memories"), counts)],
        value_thresholds(policy),
    )
