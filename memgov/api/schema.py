"""Customises the OpenAPI schema that drf-spectacular generates."""

from functools import cache
from typing import Any

from django_filters import ChoiceFilter, MultipleChoiceFilter, NumberFilter, UUIDFilter
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema_serializer, inline_serializer
from rest_framework import serializers

from memgov.api.errors import MEDIA_TYPE, ProblemSerializer
from memgov.core.inputs import FlagFilter, StrictSerializer, TimeFilter

DEFAULT_LIMIT, MAX_LIMIT = 100, 500

_FILTER_TYPES: dict[type, OpenApiTypes] = {
    FlagFilter: OpenApiTypes.BOOL,
    TimeFilter: OpenApiTypes.DATETIME,
    NumberFilter: OpenApiTypes.NUMBER,
    UUIDFilter: OpenApiTypes.UUID,
}
_PAGING = [
    OpenApiParameter("limit", {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT}),
    OpenApiParameter("cursor", description="From the `next` address of the page before."),
]
_IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    location="header",
    description="A retry with the same key gets the first answer and has no second effect.",
)


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "memgov.api.views.KeyAuthentication"
    name = "apiKey"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


@cache
def _page_of(item: type[serializers.Serializer[Any]]) -> Any:
    name = f"{item.__name__.removesuffix('Serializer')}Page"
    fields = {"results": item(many=True), "next": serializers.URLField(allow_null=True)}
    return extend_schema_serializer(many=False)(type(inline_serializer(name, fields)))


def _filter_parameter(name: str, rule: Any) -> OpenApiParameter:
    kind = next((t for cls, t in _FILTER_TYPES.items() if isinstance(rule, cls)), OpenApiTypes.STR)
    chooses = isinstance(rule, ChoiceFilter | MultipleChoiceFilter)
    choices = [value for value, _ in rule.extra["choices"]] if chooses else None
    return OpenApiParameter(name, kind, enum=choices, description=rule.extra.get("help_text", ""))


class RouteSchema(AutoSchema):
    view: Any

    def _lists(self) -> bool:
        return self.method == "GET" and hasattr(self.view, "item_serializer")

    def _is_list_view(self, serializer: Any = None) -> bool:
        return False

    def get_operation_id(self) -> str:
        return "_".join(
            [self.method.lower(), *self.path.removeprefix("/api/v1/").split("/")]
        ).translate(str.maketrans("", "", "{}"))

    def get_description(self) -> str:  # type: ignore[override]
        needs = f"Scope: {' or '.join(f'`{scope}`' for scope in self.view.scopes[self.method])}."
        return f"{super().get_description()}\n\n{needs}".strip()

    def get_override_parameters(self) -> list[Any]:
        if not self._lists():
            return [_IDEMPOTENCY_KEY] if self.method == "POST" else []
        filters = self.view.filterset_class.base_filters if self.view.filterset_class else {}
        return [*_PAGING, *(_filter_parameter(*named) for named in filters.items())]

    def get_response_serializers(self) -> Any:
        return _page_of(self.view.item_serializer) if self._lists() else None

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        problem = self.resolve_serializer(ProblemSerializer, "response").ref
        error = {"description": "What went wrong.", "content": {MEDIA_TYPE: {"schema": problem}}}
        return {**super()._get_response_bodies(direction), "4XX": error, "503": error}

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> Any:
        mapped = super()._map_basic_serializer(serializer, direction)  # type: ignore[no-untyped-call]
        if direction == "request" and isinstance(serializer, StrictSerializer):
            mapped["additionalProperties"] = False
        return mapped
