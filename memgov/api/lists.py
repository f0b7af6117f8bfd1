"""Lists: strict filters, and pages by a cursor that holds the last row's sort key."""

import base64
import json
from collections.abc import Collection, Sequence
from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet
from django_filters import FilterSet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from memgov.api.base import ApiView
from memgov.api.schema import DEFAULT_LIMIT, MAX_LIMIT
from tenants.errors import InvalidError

_LIMIT = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT)


def _after(rows: QuerySet[Any], ordering: Sequence[str], cursor: str) -> QuerySet[Any]:
    try:
        values = json.loads(base64.urlsafe_b64decode(cursor))
        later, equal = Q(), Q()
        for key, value in zip(ordering, values, strict=True):
            name, sign = key.lstrip("-"), "lt" if key.startswith("-") else "gt"
            if not isinstance(value, str) or not value.isprintable():
                raise ValueError(name)
            later |= equal & Q(**{f"{name}__{sign}": value})
            if not equal:
                # Redundant, but it lets an index scan start at the cursor.
                rows = rows.filter(**{f"{name}__{sign}e": value})
            equal &= Q(**{name: value})
        return rows.filter(later)
    except (ValueError, TypeError, OverflowError, RecursionError, ValidationError):
        raise InvalidError.of("cursor", "Use the `next` address of the page before.") from None


def _cursor(row: Model, ordering: Sequence[str]) -> str:
    values = [str(getattr(row, key.lstrip("-"))) for key in ordering]
    return base64.urlsafe_b64encode(json.dumps(values).encode()).decode()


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
            rows = _after(rows, self.ordering, query["cursor"])
        page, following = list(rows.order_by(*self.ordering)[: limit + 1]), None
        if len(page) > limit:
            cursor = _cursor(page[limit - 1], self.ordering)
            following = replace_query_param(request.build_absolute_uri(), "cursor", cursor)
        return Response({"results": self.show(page[:limit]), "next": following})
