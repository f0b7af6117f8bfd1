"""Renders every error as an RFC 9457 problem document with a stable `code`."""

import logging
import math
from http import HTTPStatus
from typing import Any

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions, serializers

from memgov.core.errors import (
    BusyError,
    InvalidError,
    NotFoundError,
    ServiceError,
    TooLargeError,
    UnavailableError,
)
from memgov.core.inputs import to_service_error
from tenants.scope import is_timeout

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
RETRY_SECONDS = 5


class ProblemSerializer(serializers.Serializer[Any]):
    type = serializers.CharField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    code = serializers.CharField(help_text="Stable: programs may rely on it.")
    detail = serializers.CharField()
    errors = serializers.DictField(  # type: ignore[assignment]
        child=serializers.ListField(child=serializers.CharField()),
        help_text="By field. A nested field's path is joined with dots.",
    )


def problem(status: int, code: str, detail: str, errors: Any = None) -> JsonResponse:
    document = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    document |= {"code": code, "detail": detail, "errors": errors or {}}
    return JsonResponse(document, status=status, content_type=MEDIA_TYPE)


def _as_service_error(error: Exception) -> ServiceError | None:
    if isinstance(error, serializers.ValidationError):
        return to_service_error(error)
    if isinstance(error, RequestDataTooBig):
        return TooLargeError("A request's body is limited to 20 MB.")
    if isinstance(error, TooManyFieldsSent):
        return InvalidError("The query has too many parameters.")
    if is_timeout(error):
        logger.warning("A request reached a time limit.", exc_info=error)
        return BusyError("This took too long, and nothing was changed. Try again shortly.")
    if isinstance(error, OperationalError | InterfaceError):
        logger.error("The database did not serve a request.", exc_info=error)
        return UnavailableError("The database is not available. Try again shortly.")
    return error if isinstance(error, ServiceError) else None


def problem_for(error: Exception) -> JsonResponse:
    if service_error := _as_service_error(error):
        response = problem(
            service_error.status, service_error.code, service_error.detail, service_error.errors
        )
        if service_error.status == HTTPStatus.SERVICE_UNAVAILABLE:
            response["Retry-After"] = RETRY_SECONDS
        return response
    if not isinstance(error, exceptions.APIException):
        logger.error("A request failed.", exc_info=error)
        return problem(500, "server_error", "Something went wrong, and nothing was changed.")
    response = problem(error.status_code, str(error.get_codes()), str(error.detail))
    if error.status_code == HTTPStatus.UNAUTHORIZED:
        response["WWW-Authenticate"] = "Bearer"
    if wait := getattr(error, "wait", None):
        response["Retry-After"] = math.ceil(wait)
    return response


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    return problem_for(NotFoundError("There is no such route or id. /api/docs lists the routes."))
