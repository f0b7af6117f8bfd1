"""What every route shares: its key, one transaction in the tenant's scope, and retries."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any, ClassVar, cast

from django.http import HttpResponseBase
from django.utils import timezone
from pydantic_core import to_json
from rest_framework import serializers
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from memgov.api.access import KeyAuthentication, check_rate
from memgov.api.bodies import parse_body
from memgov.api.errors import problem_for
from memgov.api.schema import RouteSchema
from memgov.core.errors import ForbiddenError, InvalidError
from memgov.core.inputs import NAME_LENGTH, check_storable
from memgov.ingest.idempotency import Answer, once
from memgov.memories.policy.current import current_policy
from tenants.actors import Actor
from tenants.models import ApiKey, Tenant
from tenants.roles import Scope
from tenants.scope import tenant_scope

Handler = Callable[..., HttpResponseBase]


class AlwaysJson(BaseContentNegotiation):
    """`curl -d` labels JSON as a form, so neither Content-Type nor Accept decides anything."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class PlainJsonRenderer(JSONRenderer):
    """Several times quicker, for an answer that holds only JSON's own types."""

    def render(self, data: Any, *_: Any, **__: Any) -> bytes:
        return to_json(data)


class JsonBody(BaseParser):
    """Names the media type for the schema. `ApiView.body` reads."""

    media_type = "application/json"


class ApiView(APIView):
    authentication_classes = (KeyAuthentication,)
    permission_classes = ()
    parser_classes = (JsonBody,)
    renderer_classes: Sequence[type[JSONRenderer]] = (JSONRenderer,)
    content_negotiation_class = AlwaysJson
    metadata_class = None
    http_method_names = ["get", "post", "patch", "delete"]
    schema = RouteSchema()

    # For each method, the scopes of which a key needs one.
    scopes: ClassVar[Mapping[str, Collection[str]]]
    tenant_statuses: ClassVar[Collection[str]] = (Tenant.Status.ACTIVE,)
    # False where nothing but the record of a recall is written.
    durable: ClassVar[bool] = True

    actor: Actor

    def body(self, serializer: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        """The request's body, validated. An empty one is an empty object."""
        sent = self.request._request.body
        data = parse_body(sent) if sent.strip() else {}
        if not isinstance(data, dict):
            raise InvalidError("The body must be a JSON object.")
        return cast(dict[str, Any], _instance(serializer).run_validation(data))

    def query_names(self) -> Collection[str]:
        """The query parameters that this request may have."""
        return ()

    def is_read(self) -> bool:
        """Whether this POST only reads, so that a retry may be answered afresh."""
        return tuple(self.scopes["POST"]) == (Scope.READ,)

    def remembered(self, body: Any) -> Any:
        """What a retry with the same Idempotency-Key is shown."""
        return body

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        key, method = cast(ApiKey, request.auth), str(request.method)
        self.actor = Actor.of_key(key)
        if method not in self.scopes:
            return
        if key.tenant.status not in self.tenant_statuses:
            status = key.tenant.status
            raise ForbiddenError(f"This tenant is {status}.", code=f"tenant_{status}")
        if not set(key.scopes).intersection(self.scopes[method]):
            needed = " or ".join(self.scopes[method])
            raise ForbiddenError(f"This needs a key with the scope {needed}.", code="missing_scope")
        check_rate(key)
        self._check_address(request, kwargs)
        # DRF looks the handler up next. Wrapped, a failure to commit is handled like any other.
        setattr(self, method.lower(), partial(self._serve, getattr(self, method.lower())))

    def _check_address(self, request: Request, path_values: Mapping[str, Any]) -> None:
        if unknown := request.query_params.keys() - set(self.query_names()):
            raise serializers.ValidationError({name: ["Unknown filter."] for name in unknown})
        # An unset variable in a client must not widen a list to every subject.
        if blank := [name for name, value in request.query_params.items() if not value]:
            raise serializers.ValidationError({name: ["This is empty."] for name in blank})
        for name, value in path_values.items():
            if isinstance(value, str):
                check_storable(value)
                if len(value) > NAME_LENGTH:
                    raise InvalidError.of(name, f"At most {NAME_LENGTH} characters.")

    def _serve(self, handler: Handler, request: Request, **kwargs: Any) -> HttpResponseBase:
        # Read before the transaction opens, so that a slow client holds nothing in the database.
        sent, key = request._request.body, request.META.get("HTTP_IDEMPOTENCY_KEY")
        scope = tenant_scope(self.actor.tenant, durable=self.durable)
        with scope, timezone.override(current_policy().zone):
            if not key or request.method != "POST":
                return handler(request, **kwargs)
            if len(key) > NAME_LENGTH:
                raise InvalidError.of("Idempotency-Key", f"At most {NAME_LENGTH} characters.")
            fresh: list[Response] = []

            def work() -> Answer:
                fresh.append(cast(Response, handler(request, **kwargs)))
                return Answer(fresh[0].status_code, self.remembered(fresh[0].data))

            asked = f"{request.path_info} {hashlib.sha256(sent).hexdigest()}"
            answer = once(
                actor=self.actor, key=key, request=asked, work=work, is_read=self.is_read()
            )
            replay = Response(answer.body, answer.status, headers={"Idempotent-Replayed": "true"})
            return fresh[0] if fresh else replay

    def handle_exception(self, exc: Exception) -> Any:
        return problem_for(exc)


@cache
def _instance(serializer: type[serializers.Serializer[Any]]) -> serializers.Serializer[Any]:
    """Building a serializer's fields takes longer than using them, and they keep no state."""
    return serializer()
