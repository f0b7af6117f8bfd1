"""Lists: strict filters, and pages by a signed cursor that holds the last row's sort key."""

from collections.abc import Collection, Sequence
from typing import Any, ClassVar

from django.core import signing
from django.db.models import Q, QuerySet
from django_filters import FilterSet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from memgov.api.schema import DEFAULT_LIMIT, MAX_LIMIT
from memgov.api.views import ApiView
from memgov.core.errors import InvalidError

_LIMIT = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT)


def _signer(view: "ListView") -> signing.Signer:
    return signing.Signer(salt=f"cursor of {type(view).__name__}")


def _after(rows: QuerySet[Any], ordering: Sequence[str], values: Sequence[str]) -> QuerySet[Any]:
    later, equal = Q(), Q()
    for key, value in zip(ordering, values, strict=True):
        name, sign = key.lstrip("-"), "lt" if key.startswith("-") else "gt"
        later |= equal & Q(**{f"{name}__{sign}": value})
        if not equal:
            # Redundant, but it lets an index scan start at the cursor.
            rows = rows.filter(**{f"{name}__{sign}e": value})
        equal &= Q(**{name: value})
    return rows.filter(later)


def filtered(filterset: type[FilterSet], data: Any, rows: QuerySet[Any]) -> QuerySet[Any]:
    filters = filterset(data, rows)
    if not filters.is_valid():
        raise serializers.ValidationError({name: list(e) for name, e in filters.errors.items()})
    narrowed: QuerySet[Any] = filters.qs
    return narrowed


class ListView(ApiView):
    # Ends with a unique column, so that no row is skipped or shown twice.
    ordering: ClassVar[Sequence[str]]
    item_serializer: ClassVar[type[serializers.Serializer[Any]]]
    filterset_class: ClassVar[type[FilterSet] | None] = None

    def rows(self) -> QuerySet[Any]:
        raise NotImplementedError

    def show(self, page: list[Any]) -> Any:
        return self.item_serializer(page, many=True).data

    def query_names(self) -> Collection[str]:
        filters = self.filterset_class.base_filters if self.filterset_class else ()
        return ("limit", "cursor", *filters) if self.request.method == "GET" else ()

    def get(self, request: Request, **path_values: Any) -> Response:
        query, rows = request.query_params, self.rows()
        try:
            limit = _LIMIT.run_validation(query.get("limit", DEFAULT_LIMIT))
        except serializers.ValidationError as error:
            raise serializers.ValidationError({"limit": error.detail}) from None
        if self.filterset_class:
            rows = filtered(self.filterset_class, query, rows)
        if "cursor" in query:
            try:
                rows = _after(rows, self.ordering, _signer(self).unsign_object(query["cursor"]))
            except signing.BadSignature:
                raise InvalidError.of("cursor", "Use the page before's `next` address.") from None
        page, following = list(rows.order_by(*self.ordering)[: limit + 1]), None
        if len(page) > limit:
            last = [str(getattr(page[limit - 1], key.lstrip("-"))) for key in self.ordering]
            cursor = _signer(self).sign_object(last)
            following = replace_query_param(request.build_absolute_uri(), "cursor", cursor)
        return Response({"results": self.show(page[:limit]), "next": following})
