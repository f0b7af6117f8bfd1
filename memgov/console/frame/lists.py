"""The layout of every list: filters, sorting, bulk actions and CSV export."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect, StreamingHttpResponse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _
from django_filters import FilterSet
from django_stubs_ext import StrOrPromise

from memgov.audit.trail import record
from memgov.console.frame.components import Table
from memgov.console.frame.disclosure import Disclosure
from memgov.console.frame.views import Page, TenantPage
from memgov.core.errors import ConflictError, InvalidError, ServiceError
from memgov.core.formats import BYTE_ORDER_MARK, csv_text
from tenants.roles import Permission

PAGE_SIZES = (25, 50, 100, 250)
EXPORT_CHUNK = 1000
MAX_NAMED = 50


def csv_response(
    filename: str, chunks: Iterable[Iterable[Iterable[object]]]
) -> StreamingHttpResponse:
    """Stream a CSV file.

    `chunks` yields lists of rows, and is read after the view's transaction has ended.
    """

    def stream() -> Iterator[str]:
        yield BYTE_ORDER_MARK
        yield from map(csv_text, chunks)

    response = StreamingHttpResponse(stream(), content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = str(content_disposition_header(True, filename))
    return response


@dataclass(frozen=True)
class Action:
    """A bulk action on the selected rows. The page's `act` performs it."""

    name: str
    label: StrOrPromise
    icon: str
    permission: Permission | None = None
    # A question to confirm before the form is submitted.
    confirm: StrOrPromise = ""
    destructive: bool = False
    key: str = ""
    # Whether the question has a field for the note.
    asks_reason: bool = False


@dataclass(frozen=True)
class EmptyState:
    title: StrOrPromise
    text: StrOrPromise = ""
    icon: str = "inbox"


class NoteForm(forms.Form):
    note = forms.CharField(label=_("Note"), required=False, max_length=2000)


def each_possible(ids: list[Any], act: Callable[[list[Any]], object]) -> dict[Any, ServiceError]:
    """Act on all of the ids that allow it, and return the error of each one that does not."""
    try:
        with transaction.atomic():
            act(ids)
    except ServiceError as error:
        if len(ids) <= 1:
            return dict.fromkeys(ids, error)
        middle = len(ids) // 2
        return each_possible(ids[:middle], act) | each_possible(ids[middle:], act)
    return {}


def report_left(page: Page, causes: Mapping[Any, StrOrPromise], name: Callable[[Any], str]) -> None:
    """Name the rows that a bulk action left unchanged, under the cause of each."""
    by_cause = defaultdict(list)
    for key, cause in causes.items():
        by_cause[str(cause).rstrip(".。")].append(key)
    for cause, keys in by_cause.items():
        text = _("Left unchanged: %(count)s. %(cause)s.") % {"count": len(keys), "cause": cause}
        names = format_html_join(", ", "{}", zip(map(name, keys[:MAX_NAMED])))
        page.warn(format_html("{} {}{}", text, names, " …" if keys[MAX_NAMED:] else ""))


class _SelectAllForm(forms.Form):
    all = forms.IntegerField()
    shown_at = forms.DateTimeField()


class ListMixin(Page):
    """A list page. Subclasses set `table_class` and implement `rows`."""

    template_name = "console/frame/list.html"
    table_class: type[Table]
    filterset_class: type[FilterSet] | None = None
    # These filters are always visible. The others are collapsed.
    main_filters: Sequence[str] = ()
    # These filters would reveal content or names, so they need the permission to view content.
    content_filters: Sequence[str] = ("subject",)
    # A column's name, as in `?sort=`.
    ordering = ""
    # For many wide rows: sort only the primary keys, then load the rows of one page.
    sorts_keys_only = False
    actions: Sequence[Action] = ()
    # Fields that are sent along with an action.
    action_form_class: type[forms.Form] = forms.Form
    # The field with the time at which a row joined the list. It enables "select all", which takes
    # the rows that the page counted, up to `max_selection`, and none that came later.
    arrival_field = ""
    max_selection = 1000
    empty = EmptyState(_("Nothing here yet"))

    def rows(self) -> QuerySet[Any]:
        raise NotImplementedError

    def decorate(self, rows: list[Any]) -> None:
        """Load the extra data that the columns need, in a fixed number of queries."""

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> HttpResponseBase | None:
        """Perform a bulk action.

        `ids` are the rows that the user chose, not those that match the filter now.
        """
        raise NotImplementedError

    def action_form(self, data: Any = None) -> forms.Form:
        return self.action_form_class(data, auto_id="action_%s")

    def filtered(self) -> tuple[QuerySet[Any], Any]:
        """Return the matching rows and the filter form."""
        if self.filterset_class is None:
            return self.rows(), None
        filterset = self.filterset_class(self.request.GET, self.rows(), request=self.request)
        if Permission.VIEW_CONTENT not in self.permissions:
            for name in self.content_filters:
                filterset.filters.pop(name, None)
        return filterset.qs if filterset.is_valid() else self.rows().none(), filterset.form

    def sorted_table(self, rows: QuerySet[Any]) -> Table:
        table = self.table_class(rows, view=self)
        wanted = self.request.GET.get("sort", "")
        sortable = [column.name for column in table.columns if column.orderable]
        if order := wanted if wanted.removeprefix("-") in sortable else self.ordering:
            table.order_by = order
        # Break ties by primary key, so that the order is stable across pages.
        rows = table.data.data
        keys = rows.query.order_by
        table.data.data = rows.order_by(*keys, "-pk" if keys and str(keys[0])[0] == "-" else "pk")
        return table

    def _paginate(self, table: Table) -> None:
        requested = self.request.GET.get("per_page")
        size = next((size for size in PAGE_SIZES if str(size) == requested), PAGE_SIZES[0])
        table.paginate(per_page=size)
        table.page = table.paginator.get_page(self.request.GET.get("page"))
        page_rows = table.page.object_list
        if self.sorts_keys_only:
            keys = list(page_rows.data.values_list("pk", flat=True))
            found = self.rows().in_bulk(keys)
            page_rows.data = [found[key] for key in keys if key in found]
        self.decorate(list(page_rows.data))

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        shown_at, (rows, form) = timezone.now(), self.filtered()
        table = self.sorted_table(rows)
        self._paginate(table)
        fields = list(form or ())
        main = self.main_filters or [field.name for field in fields[:4]]
        collapsed = [field for field in fields if field.name not in main]
        actions = [a for a in self.actions if not a.permission or a.permission in self.permissions]
        table.selectable = bool(actions)
        return super().get_context_data(
            table=table,
            main_filters=[field for field in fields if field.name in main],
            collapsed_filters=collapsed,
            expanded=any(field.data for field in collapsed),
            is_filtered=any(field.data for field in fields),
            actions=actions,
            action_form=self.action_form() if actions else None,
            page_sizes=PAGE_SIZES,
            shown_at=shown_at.isoformat(),
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponseBase:
        action = next((a for a in self.actions if a.name == request.POST.get("action")), None)
        if action is None:
            return self.http_method_not_allowed(request)
        self.require(action.permission)
        form = self.action_form(request.POST)
        if not form.is_valid():
            raise InvalidError(" ".join(f"{f.label}: {f.errors[0]}" for f in form if f.errors))
        select_all = self.arrival_field and "all" in request.POST
        ids = self._all_matching_ids() if select_all else self._selected_ids()
        response = self.act(action.name, ids, form.cleaned_data)
        return response or HttpResponseRedirect(request.get_full_path())

    def _all_matching_ids(self) -> list[Any]:
        form = _SelectAllForm(self.request.POST)
        if form.is_valid():
            cutoff = {f"{self.arrival_field}__lte": form.cleaned_data["shown_at"]}
            rows = self.filtered()[0].filter(**cutoff)
            ids = list(rows.values_list("pk", flat=True)[: self.max_selection + 1])
            if len(ids) <= min(form.cleaned_data["all"], self.max_selection):
                return ids
        raise ConflictError(str(_("The list has changed since it was shown. Look at it again.")))

    def _selected_ids(self) -> list[Any]:
        key, selected = self.rows().model._meta.pk, self.request.POST.getlist("id")
        if not 0 < len(selected) <= PAGE_SIZES[-1]:
            raise InvalidError(str(_("Tick the rows that this is for.")))
        try:
            return [key.to_python(text) for text in dict.fromkeys(selected)]
        except ValidationError:
            raise InvalidError(str(_("Tick the rows that this is for."))) from None


class ListPage(ListMixin, TenantPage):
    """A tenant's list. `?export=csv` gives every row that matches."""

    exportable = True

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if not self.exportable or request.GET.get("export") != "csv":
            return super().get(request)
        rows = self.sorted_table(self.filtered()[0]).data.data
        keys = list(rows.values_list("pk", flat=True))
        record(self.actor, "list.exported", page=self.route, rows=len(keys))
        name = f"{self.tenant.slug}-{self.route}-{timezone.localdate()}.csv"
        return csv_response(name, self._export(rows, keys))

    def _export(self, rows: QuerySet[Any], keys: list[Any]) -> Iterator[list[list[Any]]]:
        for start in range(0, len(keys) or 1, EXPORT_CHUNK):
            self.disclosure = Disclosure(allowed=self.disclosure.allowed, markup=False)
            with self.scope():
                chunk = list(rows.filter(pk__in=keys[start : start + EXPORT_CHUNK]))
                self.decorate(chunk)
                # Hidden columns are exported too, and every chunk comes with a header.
                lines = list(self.table_class(chunk, view=self).as_values())
            yield lines[1:] if start else lines
