"""Where mem0's conventions differ from memgov's own: the header, the errors and the options."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, ClassVar

from rest_framework.exceptions import AuthenticationFailed, NotAuthenticated
from rest_framework.request import Request

from memgov.accounts.keys import find_key
from memgov.api.access import KeyAuthentication
from memgov.api.errors import problem_for
from memgov.api.views import ApiView
from memgov.core.errors import QuotaExceededError, ServiceError
from memgov.core.inputs import StrictSerializer
from tenants.models import ApiKey


class LackingError(ServiceError):
    status = 501
    code = "not_implemented"


def lacking_route() -> LackingError:
    return LackingError("memgov does not have this route of mem0's. /api/docs lists its own.")


class TokenAuthentication(KeyAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() not in ("token", "bearer") or not secret.strip():
            raise NotAuthenticated("Send the header `Authorization: Token KEY`.")
        if (key := find_key(secret.strip())) is None:
            raise AuthenticationFailed("memgov does not know this key, or it is no longer valid.")
        return None, key


class Options(StrictSerializer):
    """A null is an option left out. One that memgov would not obey is refused, never dropped."""

    # These choose how mem0 works, not what it keeps or returns.
    IGNORED = frozenset(
        {"async_mode", "keyword_search", "org_id", "output_format", "project_id", "rerank"}
        | {"api_version", "version"}
    )
    lacking: ClassVar[frozenset[str]] = frozenset()

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            if asked := [name for name in self.lacking if data.get(name)]:
                raise LackingError(f"memgov does not have mem0's option {min(asked)}.")
            dropped = self.IGNORED | self.lacking
            data = {
                name: value
                for name, value in data.items()
                if name not in dropped and (value is not None or self._takes_null(name))
            }
        return super().to_internal_value(data)

    def _takes_null(self, name: str) -> bool:
        return name in self.fields and self.fields[name].allow_null


def as_mem0_reads(error: Exception) -> Any:
    """Its client takes 413 for a full quota, and finds `detail` only in `application/json`."""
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

    def http_method_not_allowed(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        raise lacking_route()

    def handle_exception(self, exc: Exception) -> Any:
        return as_mem0_reads(exc)
