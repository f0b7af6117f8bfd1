"""mem0's conventions: its header, errors, options, and the form of its memories and pages."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from http import HTTPStatus
from typing import Any, ClassVar

from rest_framework import serializers
from rest_framework.exceptions import AuthenticationFailed, NotAuthenticated
from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param

from memgov.accounts.keys import find_key
from memgov.api.errors import problem_for
from memgov.api.v1.serializers import serialize_memories
from memgov.api.views import ApiView, KeyAuthentication
from memgov.client.field_mapping import IMMUTABLE, app_of, categories_of, last_day
from memgov.core.errors import QuotaExceededError, ServiceError
from memgov.core.inputs import EARLIEST, LATEST, StrictSerializer
from memgov.memories.models import Memory
from memgov.memories.serialize import Document
from tenants.actors import Actor
from tenants.models import ApiKey

PAGING = ("page", "page_size")


class UnsupportedError(ServiceError):
    status = 501
    code = "not_implemented"


def unsupported_route_error() -> UnsupportedError:
    return UnsupportedError("memgov does not have this route of mem0's. /api/docs lists its own.")


class TokenAuthentication(KeyAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() not in ("token", "bearer") or not secret.strip():
            raise NotAuthenticated("Send the header `Authorization: Token KEY`.")
        if (key := find_key(secret.strip())) is None:
            raise AuthenticationFailed("memgov does not know this key, or it is no longer valid.")
        return None, key


class Options(StrictSerializer):
    """The base serializer for mem0's options.

    A null counts as an omitted option. One that memgov would not obey is rejected, never dropped.
    """

    # These choose how mem0 works, not what it keeps or returns.
    IGNORED = frozenset(
        {"async_mode", "keyword_search", "org_id", "output_format", "project_id", "rerank"}
        | {"api_version", "org_name", "project_name", "source", "timezone", "version"}
    )
    unsupported: ClassVar[frozenset[str]] = frozenset()

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            if used := [name for name in self.unsupported if data.get(name)]:
                raise UnsupportedError(f"memgov does not have mem0's option {min(used)}.")
            dropped = self.IGNORED.difference(self.fields) | self.unsupported
            data = {
                name: value
                for name, value in data.items()
                if name not in dropped and (value is not None or self._takes_null(name))
            }
        return super().to_internal_value(data)

    def _takes_null(self, name: str) -> bool:
        return name in self.fields and self.fields[name].allow_null


def mem0_error_response(error: Exception) -> Any:
    """Render an error for mem0's client.

    That client takes 413 for a full quota, and reads `detail` only from `application/json`.
    """
    response = problem_for(error)
    response["Content-Type"] = "application/json"
    if isinstance(error, QuotaExceededError):
        response.status_code = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
    elif response.status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        response.status_code = HTTPStatus.BAD_REQUEST
    return response


class Mem0View(ApiView):
    authentication_classes = (TokenAuthentication,)
    http_method_names = ["get", "post", "put", "delete"]
    schema = None  # type: ignore[assignment]
    ignored_in_query = Options.IGNORED

    def paging(self) -> dict[str, Any]:
        query = self.request.query_params
        return {name: query[name] for name in PAGING if name in query}

    def http_method_not_allowed(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        raise unsupported_route_error()

    def handle_exception(self, exc: Exception) -> Any:
        return mem0_error_response(exc)


class Day(serializers.DateField):
    def to_internal_value(self, value: Any) -> date:
        day = super().to_internal_value(value)
        if not EARLIEST.year <= day.year < LATEST.year - 1:
            raise serializers.ValidationError("Give a day between the years 1900 and 2998.")
        return day


def _document(memory: Memory, native: Document) -> Document:
    # An expiry that the policy derived is not a date that the caller set.
    until = memory.expires_at if memory.expiry_given else None
    return {
        "id": native["id"],
        "memory": native["content"],
        "user_id": native["subject"],
        "agent_id": native["agent"],
        "app_id": app_of(native["tags"]),
        "run_id": native["conversation"],
        "session_id": native["conversation"],
        "metadata": native["metadata"],
        "categories": categories_of(native["tags"]),
        "immutable": IMMUTABLE in memory.tags,
        "expiration_date": last_day(until) if until else None,
        "created_at": native["created_at"],
        "updated_at": native["updated_at"],
    }


def serialize_for_mem0(actor: Actor, memories: Sequence[Memory]) -> list[Document]:
    by_id = {str(memory.pk): memory for memory in memories}
    return [
        _document(by_id[each["id"]], each)
        for each in serialize_memories(actor, memories, accesses=False)
    ]


def select_fields(fields: Collection[str] | None, document: Document) -> Document:
    kept = {*(fields or document), "id", "score"}
    return {name: value for name, value in document.items() if name in kept}


def page_of(
    request: Request,
    asked: Mapping[str, Any],
    count: int,
    serialize: Callable[[slice], Any],
    *,
    size: int,
    max_size: int,
) -> Document:
    """Build a page in mem0's format. `serialize` returns the results for a slice."""

    class Paging(Options):
        page = serializers.IntegerField(min_value=1, max_value=1_000_000, default=1)
        page_size = serializers.IntegerField(min_value=1, max_value=max_size, default=size)

    paging = Paging().run_validation(asked)
    number, size = paging["page"], paging["page_size"]

    def link(page: int) -> str:
        return replace_query_param(request.build_absolute_uri(), "page", page)

    return {
        "count": count,
        "next": link(number + 1) if number * size < count else None,
        "previous": link(number - 1) if number > 1 else None,
        "results": serialize(slice((number - 1) * size, number * size)),
    }
