"""The base views of every route: authentication, rate limits, one transaction, and paging."""

import hashlib
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any, ClassVar, cast

from django.conf import settings
from django.core import signing
from django.db.models import Q, QuerySet
from django.http import HttpResponseBase
from django.utils import timezone
from django_filters import FilterSet
from limits import RateLimitItemPerMinute
from limits.errors import StorageError
from limits.storage import MemoryStorage, RedisStorage
from limits.strategies import MovingWindowRateLimiter, RateLimiter
from pydantic_core import to_json
from redis.backoff import NoBackoff
from redis.retry import Retry
from rest_framework import serializers
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, NotAuthenticated, Throttled
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from memgov.accounts.keys import find_key
from memgov.api.errors import problem_for
from memgov.api.middleware import parse_body
from memgov.api.schema import DEFAULT_LIMIT, MAX_LIMIT, RouteSchema
from memgov.core.errors import ForbiddenError, InvalidError
from memgov.core.fairness import wait_for_turn
from memgov.core.inputs import NAME_LENGTH, check_storable
from memgov.ingest.idempotency import Result, run_once
from memgov.memories.policy.models import current_policy
from tenants.actors import Actor
from tenants.models import ApiKey, Tenant
from tenants.roles import Scope
from tenants.scope import tenant_scope

REDIS_TIMEOUT_SECONDS = 0.25
# How long Redis is left alone after it failed.
REDIS_PAUSE_SECONDS = 5.0

Handler = Callable[..., HttpResponseBase]

_LIMIT = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT)


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise NotAuthenticated("Send the header `Authorization: Bearer KEY`.")
        key = self.find(secret.strip())
        if key is None:
            raise AuthenticationFailed("This key is unknown, expired or revoked.")
        return None, key

    def find(self, secret: str) -> ApiKey | None:
        return find_key(secret)

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class _Limiter:
    """A rate limiter that counts in Redis, or in each process while Redis is down."""

    def __init__(self, url: str) -> None:
        storage = RedisStorage(
            f"redis+{url}" if url.startswith("unix:") else url,
            wrap_exceptions=True,
            socket_timeout=REDIS_TIMEOUT_SECONDS,
            socket_connect_timeout=REDIS_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),  # type: ignore[arg-type]
        )
        self._shared = MovingWindowRateLimiter(storage)
        self._local = MovingWindowRateLimiter(MemoryStorage())
        # MemoryStorage's clean-up discards its locks, so they alone do not keep a count exact.
        self._local_lock = threading.Lock()
        # Zero while Redis answers.
        self._next_try = 0.0

    def wait(self, per_minute: int, name: str) -> float:
        """Count a request and return 0, or return how many seconds it has to wait."""
        if (now := time.monotonic()) >= self._next_try:
            if self._next_try:  # the other threads do not wait for this try
                self._next_try = now + REDIS_PAUSE_SECONDS
            try:
                wait = _wait(self._shared, per_minute, name)
            except StorageError:
                self._next_try = time.monotonic() + REDIS_PAUSE_SECONDS
            else:
                self._next_try = 0.0
                return wait
        with self._local_lock:
            return _wait(self._local, per_minute, name)


@cache
def _shared() -> _Limiter:
    return _Limiter(settings.REDIS_URL)


def _wait(limiter: RateLimiter, per_minute: int, name: str) -> float:
    limit = RateLimitItemPerMinute(per_minute)
    if limiter.hit(limit, name):
        return 0
    return max(1, limiter.get_window_stats(limit, name).reset_time - time.time())


def check_rate(key: ApiKey) -> None:
    """Raise Throttled if the key or its tenant's plan is over its rate limit.

    The key's limit comes first, so that a request it rejects uses none of the plan's.
    """
    for holder, per_minute, name in (
        ("This key", key.requests_per_minute, key.pk),
        ("The plan", key.tenant.plan.requests_per_minute, key.tenant.uid),
    ):
        if per_minute is not None and (wait := _shared().wait(per_minute, str(name))):
            raise Throttled(wait, f"{holder} allows {per_minute:,} requests a minute.")


class AlwaysJson(BaseContentNegotiation):
    """Ignores Content-Type and Accept, because `curl -d` labels JSON as a form."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class PlainJsonRenderer(JSONRenderer):
    """A much faster renderer, for responses that hold only JSON's own types."""

    def render(self, data: Any, *_: Any, **__: Any) -> bytes:
        return to_json(data)


class JsonBody(BaseParser):
    """Declares the media type for the schema. `ApiView.body` does the parsing."""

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
    ignored_in_query: ClassVar[Collection[str]] = ()

    actor: Actor

    def body(self, serializer: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        """Return the request's body, validated. An empty body counts as an empty object."""
        sent = self.request._request.body
        data = parse_body(sent) if sent.strip() else {}
        if not isinstance(data, dict):
            raise InvalidError("The body must be a JSON object.")
        return cast(dict[str, Any], _instance(serializer).run_validation(data))

    def query_names(self) -> Collection[str]:
        """Return the query parameters that this request may have."""
        return ()

    def is_read(self) -> bool:
        """Return whether this POST only reads, so that a retry may run it again."""
        return tuple(self.scopes["POST"]) == (Scope.READ,)

    def body_to_compare(self) -> bytes:
        """Return what a retry with the same Idempotency-Key must repeat."""
        return self.request._request.body

    def body_to_store(self, body: Any) -> Any:
        """Return the body to store for a retry with the same Idempotency-Key."""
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
        self._check_url(request, kwargs)
        is_read = method == "GET" or (method == "POST" and self.is_read())
        wait_for_turn(key.tenant, is_read=is_read)
        # DRF looks the handler up next. Wrapped, a failure to commit is handled like any other.
        setattr(self, method.lower(), partial(self._serve, getattr(self, method.lower())))

    def _check_url(self, request: Request, path_values: Mapping[str, Any]) -> None:
        query = {k: v for k, v in request.query_params.items() if k not in self.ignored_in_query}
        if unknown := query.keys() - set(self.query_names()):
            raise serializers.ValidationError({name: ["Unknown filter."] for name in unknown})
        # An unset variable in a client must not widen a list to every subject.
        if blank := [name for name, value in query.items() if not value]:
            raise serializers.ValidationError({name: ["This is empty."] for name in blank})
        for name, value in path_values.items():
            if isinstance(value, str):
                check_storable(value)
                if len(value) > NAME_LENGTH:
                    raise InvalidError.of(name, f"At most {NAME_LENGTH} characters.")

    def _serve(self, handler: Handler, request: Request, **kwargs: Any) -> HttpResponseBase:
        # Read before the transaction opens, so that a slow client holds nothing in the database.
        sent, key = self.body_to_compare(), request.META.get("HTTP_IDEMPOTENCY_KEY")
        scope = tenant_scope(self.actor.tenant, durable=self.durable)
        with scope, timezone.override(current_policy().zone):
            if not key or request.method != "POST":
                return handler(request, **kwargs)
            if len(key) > NAME_LENGTH:
                raise InvalidError.of("Idempotency-Key", f"At most {NAME_LENGTH} characters.")
            fresh: list[Response] = []

            def work() -> Result:
                fresh.append(cast(Response, handler(request, **kwargs)))
                return Result(fresh[0].status_code, self.body_to_store(fresh[0].data))

            request_summary = f"{request.path_info} {hashlib.sha256(sent).hexdigest()}"
            result = run_once(
                actor=self.actor,
                key=key,
                request=request_summary,
                work=work,
                is_read=self.is_read(),
            )
            replay = Response(result.body, result.status, headers={"Idempotent-Replayed": "true"})
            return fresh[0] if fresh else replay

    def handle_exception(self, exc: Exception) -> Any:
        return problem_for(exc)


@cache
def _instance(serializer: type[serializers.Serializer[Any]]) -> serializers.Serializer[Any]:
    """Return a shared serializer. Building its fields is slower than using them."""
    return serializer()


def _signer(view: "ListView") -> signing.Signer:
    return signing.Signer(salt=f"cursor of {type(view).__name__}")


def _after(rows: QuerySet[Any], ordering: Sequence[str], values: Sequence[str]) -> QuerySet[Any]:
    """Return the rows after a cursor, which is the sort key of the previous page's last row."""
    later, equal = Q(), Q()
    for key, value in zip(ordering, values, strict=True):
        name, lookup = key.lstrip("-"), "lt" if key.startswith("-") else "gt"
        later |= equal & Q(**{f"{name}__{lookup}": value})
        if not equal:
            # Redundant, but it lets an index scan start at the cursor.
            rows = rows.filter(**{f"{name}__{lookup}e": value})
        equal &= Q(**{name: value})
    return rows.filter(later)


def filtered(filterset: type[FilterSet], data: Any, rows: QuerySet[Any]) -> QuerySet[Any]:
    """Apply a filter set, raising ValidationError if its input is invalid."""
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

    def serialize_page(self, page: list[Any]) -> Any:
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
        page, next_url = list(rows.order_by(*self.ordering)[: limit + 1]), None
        if len(page) > limit:
            last = [str(getattr(page[limit - 1], key.lstrip("-"))) for key in self.ordering]
            cursor = _signer(self).sign_object(last)
            next_url = replace_query_param(request.build_absolute_uri(), "cursor", cursor)
        return Response({"results": self.serialize_page(page[:limit]), "next": next_url})
